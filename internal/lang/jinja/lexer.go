package jinja

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pinch/internal/base/sorting"
)

type tokenKind int

const (
	endOfTemplate tokenKind = iota
	textToken
	blockStart
	blockEnd
	variableStart
	variableEnd
	nameToken
	operatorToken
	stringToken
	numberToken
	commentStart
	lineStatement
	lineComment
)

type token struct {
	kind   tokenKind
	text   string
	number Value
	line   int
}

func (t token) String() string {
	switch t.kind {
	case endOfTemplate:
		return "the end of the template"
	case blockEnd:
		return "the end of the tag"
	case variableEnd:
		return "the end of the print statement"
	case stringToken:
		return "a string"
	}
	return "'" + t.text + "'"
}

type opener struct {
	kind tokenKind
	text string
	at   int // Where it next occurs, so that no text is searched twice.
}

type lexer struct {
	Syntax
	text    string
	at      int
	line    int
	openers []opener
	tokens  []token
}

func normalizeNewlines(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// lex returns the tokens up to the first fault, and that fault. The parser may find an earlier one:
// after a stray bracket the lexer stumbles many lines below the cause.
func lex(syntax Syntax, text string) (tokens []token, fault any) {
	if len(text) > MaxSourceBytes {
		Fail("the template is longer than the limit of %d bytes", MaxSourceBytes)
	}
	firstLine := 1
	if syntax.header != "" {
		text, firstLine = strings.Replace(text, syntax.header, "", 1), 2
	}
	l := lexer{Syntax: syntax, text: normalizeNewlines(text), line: firstLine, tokens: make([]token, 0, min(len(text)/8, 4096))}
	if !l.KeepTrailingNewline {
		l.text = strings.TrimSuffix(l.text, "\n")
	}
	l.openers = slices.DeleteFunc([]opener{
		{variableStart, l.VariableStart, -1}, {lineStatement, l.LineStatementPrefix, -1}, {lineComment, l.LineCommentPrefix, -1},
		{commentStart, l.CommentStart, -1}, {blockStart, l.BlockStart, -1},
	}, func(o opener) bool { return o.text == "" })
	sorting.Stable(l.openers, func(a, b opener) int { return cmp.Compare(len(b.text), len(a.text)) })
	defer func() { tokens, fault = l.tokens, recover() }()
	for l.at < len(l.text) {
		l.textAndTag()
	}
	l.emit(endOfTemplate, "")
	return l.tokens, nil
}

func (l *lexer) rest() string { return l.text[l.at:] }

func (l *lexer) emit(kind tokenKind, text string) {
	if len(l.tokens) > MaxItems {
		syntaxError(l.line, "the template is longer than the limit of %d tokens", MaxItems)
	}
	l.tokens = append(l.tokens, token{kind: kind, text: text, line: l.line})
}

func (l *lexer) moveTo(at int) {
	l.line += strings.Count(l.text[l.at:at], "\n")
	l.at = at
}

func (l *lexer) pastSpace(at int) int {
	return len(l.text) - len(strings.TrimLeftFunc(l.text[at:], isSpace))
}

// find returns where the opener next starts, with the blanks before a line prefix, or the end of the text.
func (l *lexer) find(o opener) int {
	for from := l.at; ; {
		i := strings.Index(l.text[from:], o.text)
		if i < 0 {
			return len(l.text)
		}
		if o.kind != lineStatement && o.kind != lineComment {
			return from + i
		}
		start := l.at + len(strings.TrimRight(l.text[l.at:from+i], " \t\v"))
		if o.kind == lineComment || start == 0 || l.text[start-1] == '\n' {
			return start
		}
		from += i + 1
	}
}

func (l *lexer) textAndTag() {
	first := opener{at: len(l.text)}
	for i, o := range l.openers {
		if o.at < l.at {
			l.openers[i].at = l.find(o)
		}
		if l.openers[i].at < first.at {
			first = l.openers[i]
		}
	}
	sign, inside := l.sign(first.at + strings.Index(l.text[first.at:], first.text) + len(first.text))
	l.emitText(first.at, sign, first.kind != variableStart && first.kind != endOfTemplate)
	l.moveTo(inside)
	switch first.kind {
	case commentStart:
		l.comment()
	case lineComment:
		line, _, _ := strings.Cut(l.rest(), "\n")
		l.moveTo(l.at + len(line))
	case variableStart:
		l.tag(variableStart, variableEnd, func() (int, bool) { return l.closer(l.at, l.VariableEnd, false, false) })
	case lineStatement:
		l.tag(blockStart, blockEnd, l.endOfLine)
	case blockStart:
		if end, ok := l.bareTag(l.at, "raw", false); ok {
			l.raw(end)
			return
		}
		l.tag(blockStart, blockEnd, func() (int, bool) { return l.closer(l.at, l.BlockEnd, true, l.TrimBlocks) })
	}
}

func (l *lexer) sign(at int) (sign byte, after int) {
	if at < len(l.text) && (l.text[at] == '-' || l.text[at] == '+') {
		return l.text[at], at + 1
	}
	return 0, at
}

func (l *lexer) emitText(end int, sign byte, beforeBlock bool) {
	text := l.text[l.at:end]
	if sign == '-' {
		text = strings.TrimRightFunc(text, isSpace)
	} else if sign == 0 && beforeBlock && l.LstripBlocks {
		start := strings.LastIndexByte(text, '\n') + 1
		startsLine := start > 0 || l.at == 0 || l.text[l.at-1] == '\n'
		if startsLine && strings.TrimFunc(text[start:], isSpace) == "" {
			text = text[:start]
		}
	}
	if text != "" {
		l.emit(textToken, strings.ReplaceAll(text, "\n", l.Newline))
	}
}

// closer matches a closing delimiter at an offset, with its sign and the whitespace that it eats.
func (l *lexer) closer(at int, delimiter string, allowPlus, trim bool) (end int, ok bool) {
	if sign, after := l.sign(at); sign != 0 && strings.HasPrefix(l.text[after:], delimiter) {
		if sign == '-' {
			return l.pastSpace(after + len(delimiter)), true
		}
		return after + len(delimiter), allowPlus
	}
	if !strings.HasPrefix(l.text[at:], delimiter) {
		return 0, false
	}
	if end = at + len(delimiter); trim && strings.HasPrefix(l.text[end:], "\n") {
		end++
	}
	return end, true
}

func (l *lexer) endOfLine() (int, bool) {
	end := l.pastSpace(l.at)
	if end == len(l.text) {
		return end, true
	}
	i := strings.LastIndexByte(l.text[l.at:end], '\n')
	return l.at + i + 1, i >= 0
}

func (l *lexer) comment() {
	i := strings.Index(l.rest(), l.CommentEnd)
	if i < 0 {
		syntaxError(l.line, "missing end of comment tag")
	}
	if sign, _ := l.sign(l.at + max(0, i-1)); sign != 0 && i > 0 {
		i--
	}
	end, _ := l.closer(l.at+i, l.CommentEnd, true, l.TrimBlocks)
	l.moveTo(end)
}

// bareTag matches the rest of a tag that holds one word.
func (l *lexer) bareTag(at int, word string, closing bool) (end int, ok bool) {
	if at = l.pastSpace(at); !strings.HasPrefix(l.text[at:], word) {
		return 0, false
	}
	return l.closer(l.pastSpace(at+len(word)), l.BlockEnd, closing, closing && l.TrimBlocks)
}

func (l *lexer) raw(start int) {
	line := l.line
	l.moveTo(start)
	for from := start; ; from++ {
		i := strings.Index(l.text[from:], l.BlockStart)
		if i < 0 {
			syntaxError(line, "missing end of raw directive")
		}
		from += i
		sign, inside := l.sign(from + len(l.BlockStart))
		if end, ok := l.bareTag(inside, "endraw", true); ok {
			l.emitText(from, sign, true)
			l.moveTo(end)
			return
		}
	}
}

func (l *lexer) tag(start, end tokenKind, closer func() (int, bool)) {
	l.emit(start, "")
	var open []byte
	for {
		if after, ok := closer(); ok && len(open) == 0 {
			l.emit(end, "")
			l.moveTo(after)
			return
		}
		switch r, _ := utf8.DecodeRuneInString(l.rest()); {
		case l.rest() == "":
			return
		case isSpace(r):
			l.moveTo(l.pastSpace(l.at))
		case r == '"' || r == '\'':
			l.quoted()
		case '0' <= r && r <= '9':
			l.number()
		case r == '_' || unicode.IsLetter(r):
			name := l.rest()[:len(l.rest())-len(strings.TrimLeftFunc(l.rest(), isWordChar))]
			l.emit(nameToken, name)
			l.at += len(name)
		default:
			open = l.operator(r, open)
		}
	}
}

func isWordChar(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsNumber(r) }

func (l *lexer) operator(r rune, open []byte) []byte {
	size := 1
	switch l.rest()[:min(2, len(l.rest()))] {
	case "//", "**", "==", "!=", ">=", "<=":
		size = 2
	default:
		if !strings.ContainsRune("+-/*%~[](){}><=.:|,;", r) {
			syntaxError(l.line, "unexpected character %q", r)
		}
	}
	if i := strings.IndexRune("([{", r); i >= 0 {
		open = append(open, ")]}"[i])
	} else if strings.ContainsRune(")]}", r) {
		if len(open) == 0 {
			syntaxError(l.line, "unexpected '%c'", r)
		}
		if want := open[len(open)-1]; rune(want) != r {
			syntaxError(l.line, "unexpected '%c', expected '%c'", r, want)
		}
		open = open[:len(open)-1]
	}
	l.emit(operatorToken, l.rest()[:size])
	l.at += size
	return open
}
