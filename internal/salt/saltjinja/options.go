package saltjinja

import (
	"fmt"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/jinja"
	"pinch/internal/lang/pyjson"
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

const headerMark = "#jinja2:"

// prepare returns a template as Jinja takes it, and its syntax: that of jinja_sls_env for an
// SLS file and of jinja_env for anything else, under what the template's own header says.
func (g Globals) prepare(t Template, opts options, isSLS bool) (jinja.File, jinja.Syntax, error) {
	file, syntax := jinja.File{Name: t.Name, Text: t.Text}, jinja.DefaultSyntax()
	option, env := "jinja_env", opts.Env
	if isSLS {
		option, env = "jinja_sls_env", opts.SLSEnv
	}
	if err := g.setSyntax(&syntax, option, env); err != nil {
		return file, syntax, fault.InFile(t.Name, err)
	}
	syntax.TrimBlocks = syntax.TrimBlocks || opts.TrimBlocks
	syntax.LstripBlocks = syntax.LstripBlocks || opts.LstripBlocks

	header, line := headerOf(t.Text)
	if header == "" {
		return file, syntax, nil
	}
	place := fault.Place{File: t.Name, Line: line}
	parsed, _ := pyjson.Load(strings.TrimPrefix(header, headerMark))
	own, ok := parsed.(*value.Dict)
	if !ok {
		slip := place.Errorf("the %s header is not a JSON object, and stays text", headerMark)
		return file, syntax, g.Tolerate(slip.WithHint(`write it as #jinja2: {"trim_blocks": true}`))
	}
	file.Header = header
	if err := g.setSyntax(&syntax, "the "+headerMark+" header", own); err != nil {
		return file, syntax, place.Errorf("%w", err)
	}
	return file, syntax, nil
}

// headerOf finds a header, with its line break, on the first line or below a renderer's shebang.
func headerOf(text string) (header string, line int) {
	text, line = strings.TrimPrefix(text, "\ufeff"), 1
	if strings.HasPrefix(text, "#!") && !strings.HasPrefix(text, "#!/") {
		_, text, _ = strings.Cut(text, "\n")
		line = 2
	}
	if !strings.HasPrefix(text, headerMark) {
		return "", 0
	}
	return strings.SplitAfterN(text, "\n", 2)[0], line
}

// setSyntax applies the options in env, which messages call option.
func (g Globals) setSyntax(s *jinja.Syntax, option string, env *value.Dict) error {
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
				return err
			}
		case lacksText, badNewline:
			return fmt.Errorf("%s: %s cannot be %s", option, name, value.Repr(v))
		default:
			*setting = text
		}
	}
	if s.BlockStart == s.VariableStart || s.BlockStart == s.CommentStart || s.VariableStart == s.CommentStart {
		return fmt.Errorf("%s: the block, variable and comment start strings must differ", option)
	}
	return nil
}
