package saltjinja

import (
	"fmt"
	"strings"

	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
)

// options are the settings that bear on Jinja.
type options struct {
	Env            *value.Dict `setting:"jinja_env"`
	SLSEnv         *value.Dict `setting:"jinja_sls_env"`
	TrimBlocks     bool        `setting:"jinja_trim_blocks"`
	LstripBlocks   bool        `setting:"jinja_lstrip_blocks"`
	AllowUndefined bool        `setting:"allow_undefined"`
}

// syntaxFor reads jinja_sls_env for an SLS file, and jinja_env for anything else.
func (g Globals) syntaxFor(opts options, isSLS bool) (jinja.Syntax, error) {
	s, option, env := jinja.DefaultSyntax(), "jinja_env", opts.Env
	if isSLS {
		option, env = "jinja_sls_env", opts.SLSEnv
	}
	for key, v := range env.All() {
		name := strings.ToLower(value.Str(key))
		flag := map[string]*bool{"trim_blocks": &s.TrimBlocks, "lstrip_blocks": &s.LstripBlocks, "keep_trailing_newline": &s.KeepTrailingNewline}[name]
		setting := map[string]*string{
			"block_start_string": &s.BlockStart, "block_end_string": &s.BlockEnd,
			"variable_start_string": &s.VariableStart, "variable_end_string": &s.VariableEnd,
			"comment_start_string": &s.CommentStart, "comment_end_string": &s.CommentEnd,
			"line_statement_prefix": &s.LineStatementPrefix, "line_comment_prefix": &s.LineCommentPrefix, "newline_sequence": &s.Newline,
		}[name]
		text, _ := v.(string)
		lacksText := text == "" && !strings.HasSuffix(name, "_prefix")
		badNewline := setting == &s.Newline && text != "\n" && text != "\r\n" && text != "\r"
		switch {
		case flag != nil:
			*flag = value.Truth(v)
		case setting == nil:
			if err := g.Tolerate(fmt.Errorf("%s: the option '%s' is not supported", option, name)); err != nil {
				return s, err
			}
		case lacksText, badNewline:
			return s, fmt.Errorf("%s: %s cannot be %s", option, name, value.Repr(v))
		default:
			*setting = text
		}
	}
	if s.BlockStart == s.VariableStart || s.BlockStart == s.CommentStart || s.VariableStart == s.CommentStart {
		return s, fmt.Errorf("%s: the block, variable and comment start strings must differ", option)
	}
	s.TrimBlocks = s.TrimBlocks || opts.TrimBlocks
	s.LstripBlocks = s.LstripBlocks || opts.LstripBlocks
	return s, nil
}
