package yaml

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"unicode/utf8"

	"pinch/internal/base/fault"

	yamlv3 "gopkg.in/yaml.v3"
)

func errorOnLine(line int, format string, args ...any) *fault.Fault {
	return fault.Data.Errorf(format, args...).At(fault.Place{Line: line})
}

func errorAt(n *yamlv3.Node, format string, args ...any) *fault.Fault {
	return errorOnLine(n.Line, format, args...)
}

// yaml.v3 refuses two things that Salt's libyaml takes: a "?" within a plain
// scalar in flow style, as in [http://x/?q], and JSON's escape "\/". A text that
// fails is parsed again with these noncharacters standing in for them.
const (
	hiddenQuestion = "\ufdd0"
	hiddenSlash    = "\ufdd1"
)

// parse returns the root of the only document in text, or nil when there is none.
func parse(text string) (root *yamlv3.Node, disguised bool, err *fault.Fault) {
	if err := checkCharacters(text); err != nil {
		return nil, false, err
	}
	if rest, ok := strings.CutPrefix(text, "%YAML 1.2"); ok {
		text = "%YAML 1.1" + rest
	}
	root, err = parseDocument(text)
	if err == nil || strings.ContainsAny(text, hiddenQuestion+hiddenSlash) {
		return root, false, err
	}
	if changed := maskForParser(text); changed != text {
		root, err = parseDocument(changed)
	}
	return root, true, err
}

func maskForParser(text string) string {
	var b strings.Builder
	startsToken := true
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '?' && !startsToken:
			b.WriteString(hiddenQuestion)
		case strings.HasPrefix(text[i:], `\/`):
			b.WriteString(hiddenSlash)
			i++
		case strings.HasPrefix(text[i:], `\\`):
			b.WriteString(`\\`)
			i++
		default:
			b.WriteByte(c)
		}
		if c != ' ' && c != '\t' {
			startsToken = strings.IndexByte("\r\n[{,", c) >= 0 || startsToken && c == '-'
		}
	}
	return b.String()
}

func unmask(n *yamlv3.Node) string {
	slash := `\/`
	if n.Style&yamlv3.DoubleQuotedStyle != 0 {
		slash = "/"
	}
	return strings.ReplaceAll(strings.ReplaceAll(n.Value, hiddenQuestion, "?"), hiddenSlash, slash)
}

// checkCharacters finds what the parser would refuse without telling where.
func checkCharacters(text string) *fault.Fault {
	for i, r := range text {
		problem := ""
		switch {
		case r >= ' ' && r < 0x7f, r == '\n', r == '\t', r == '\r', r == 0x85:
			continue
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			problem = fmt.Sprintf("byte 0x%02x is not valid UTF-8", text[i])
		case r == 0xfeff && i > 0 && text[i-1] == '\n':
			problem = "a byte order mark may stand only at the start of the text"
		case r < 0xa0, r == 0xfffe, r == 0xffff:
			problem = fmt.Sprintf("unacceptable character #x%04x: control characters are not allowed", r)
		default:
			continue
		}
		return errorOnLine(1+strings.Count(text[:i], "\n"), "%s", problem)
	}
	return nil
}

func parseDocument(text string) (root *yamlv3.Node, failure *fault.Fault) {
	decoder := yamlv3.NewDecoder(strings.NewReader(text))
	defer func() {
		// yaml.v3 has assertions that panic, and the text may come from anywhere.
		if r := recover(); r != nil {
			root, failure = nil, locate(decoder, fmt.Errorf("cannot be parsed: %v", r), text)
		}
	}()
	var first, second yamlv3.Node
	if err := decoder.Decode(&first); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil {
		return nil, locate(decoder, err, text)
	}
	if err := decoder.Decode(&second); err == nil {
		return nil, errorAt(&second, "expected a single document, but found another")
	} else if !errors.Is(err, io.EOF) {
		return nil, locate(decoder, err, text)
	}
	return first.Content[0], nil
}

// locate reads the place of a syntax error out of the decoder. The line in
// yaml.v3's message is that of the enclosing block, often far above the fault,
// and the true one is not exported. TestErrorLines notices if the fields move.
func locate(decoder *yamlv3.Decoder, err error, text string) *fault.Fault {
	field := func(path ...string) reflect.Value {
		v := reflect.ValueOf(decoder)
		for _, name := range path {
			if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
				return reflect.Value{}
			}
			v = v.FieldByName(name)
		}
		return v
	}
	mark := func(owner, name string) (line, column int) {
		l, c := field("parser", owner, name, "line"), field("parser", owner, name, "column")
		if !l.CanInt() || !c.CanInt() {
			return 1, 1
		}
		return int(l.Int()) + 1, int(c.Int()) + 1
	}
	// yaml.v3 has no type for a syntax error, only this text.
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(message, "line ") {
		_, message, _ = strings.Cut(message, ": ")
	}
	if strings.HasPrefix(message, "unknown anchor") {
		line, _ := mark("event", "start_mark")
		return errorOnLine(line, "%s", message)
	}
	line, column := mark("parser", "problem_mark")
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	startLine, _ := mark("parser", "context_mark")
	context := field("parser", "parser", "context")
	switch {
	case message == "could not find expected ':'", message == "found unexpected end of stream":
		// The scanner has read on past the key or the quote that is at fault.
		line = startLine
	case message == "found character that cannot start any token" && line <= len(lines):
		if chars := []rune(lines[line-1]); column <= len(chars) {
			message = fmt.Sprintf("found character %q that cannot start any token", chars[column-1])
		}
	case context.Kind() == reflect.String && context.Len() > 0 && startLine < line:
		message += fmt.Sprintf(" (%s that starts on line %d)", context.String(), startLine)
	}
	if !strings.Contains(text, "\r") {
		line = min(line, len(lines))
	}
	return errorOnLine(max(line, 1), "%s", message)
}
