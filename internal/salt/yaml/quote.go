package yaml

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

func isBreak(r rune) bool { return r == '\n' || r == '\r' || r == 0x85 || r == 0x2028 || r == 0x2029 }

// needsEscape follows libyaml, to which all past the basic plane is unprintable.
func (e *emitter) needsEscape(r rune) bool {
	if r < utf8.RuneSelf {
		return r != '\n' && (r < ' ' || r == 0x7f)
	}
	return !e.AllowUnicode || r < 0xa0 || r > 0xfffd || r == 0xfeff
}

// allowedStyles tells which styles other than double quotes can hold text here.
func (e *emitter) allowedStyles(text []rune) (plain, single, block bool) {
	last := len(text) - 1
	if last < 0 {
		return false, true, false
	}
	isMarker := last >= 2 && (text[0] == '-' || text[0] == '.') && text[1] == text[0] && text[2] == text[0]
	plain = !isMarker && text[0] != ' ' && text[last] != ' ' &&
		!strings.ContainsRune("#,[]{}&*!|>'\"%@`", text[0])
	single, block = true, text[last] != ' '
	for i, r := range text {
		endsWord := i == last || text[i+1] == ' '
		afterSpace := i > 0 && text[i-1] == ' '
		switch {
		case e.needsEscape(r), isBreak(r) && afterSpace:
			return false, false, false
		case r == ' ' && i > 0 && isBreak(text[i-1]):
			single = false
		case isBreak(r), r == '#' && afterSpace, r == ':' && endsWord, i == 0 && (r == '-' || r == '?') && endsWord,
			e.flowLevel > 0 && strings.ContainsRune(",?[]{}:", r):
			plain = false
		}
	}
	return plain, single, block
}

func (e *emitter) scalar(n node, at place) {
	if n.style == 0 && isWord(n.text) && implicitTag(n.text) == n.tag {
		e.word(n.text)
		return
	}
	text := []rune(n.text)
	plain, single, block := e.allowedStyles(text)
	style := n.style
	if style == 0 && (!plain || implicitTag(n.text) != n.tag) {
		style = '\''
	}
	isBlock := style == '|' || style == '>'
	blockFits := block && e.flowLevel == 0 && at != asSimpleKey
	if style == '\'' && !single || isBlock && !blockFits {
		style = '"'
	}
	switch {
	case n.tag == tagBinary:
		e.word(n.tag)
	case style != 0 && n.tag != tagString:
		e.word("!")
	}
	mayFold := at != asSimpleKey
	switch style {
	case 0:
		e.word("")
		e.folded(text, mayFold, false)
	case '\'':
		e.word("'")
		e.folded(text, mayFold, true)
		e.attach("'")
	case '"':
		e.doubleQuoted(text, mayFold)
	default:
		e.blockScalar(text, style)
	}
}

func (e *emitter) canFoldAt(text []rune, i int) bool {
	return e.column > e.Width && i > 0 && i < len(text)-1 && text[i-1] != ' '
}

// folded writes a plain or single-quoted scalar, in which one line break reads as a space.
func (e *emitter) folded(text []rune, mayFold, quoted bool) {
	afterBreak := false
	for i, r := range text {
		switch {
		case r == ' ' && mayFold && e.canFoldAt(text, i) && text[i+1] != ' ':
			e.newLine()
		case isBreak(r):
			if !afterBreak && r == '\n' {
				e.lineBreak(r)
			}
			e.lineBreak(r)
			e.inIndent = true
		default:
			if afterBreak {
				e.newLine()
			}
			if quoted && r == '\'' {
				e.write("'")
			}
			e.writeRune(r)
			e.inIndent = false
		}
		afterBreak = isBreak(r)
	}
	if afterBreak {
		e.newLine()
	}
	e.attach("")
}

func (e *emitter) doubleQuoted(text []rune, mayFold bool) {
	e.word(`"`)
	for i, r := range text {
		switch {
		case e.needsEscape(r) || isBreak(r) || r == '"' || r == '\\':
			e.attach(escape(r))
		case r == ' ' && mayFold && e.canFoldAt(text, i):
			e.newLine()
			if text[i+1] == ' ' {
				e.attach(`\`)
			}
		default:
			e.attach(string(r))
		}
	}
	e.attach(`"`)
}

func escape(r rune) string {
	const letters = `0abtnvfre"\N_LP`
	for i, short := range []rune("\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u00a0\u2028\u2029") {
		if short == r {
			return `\` + letters[i:i+1]
		}
	}
	switch {
	case r <= 0xff:
		return fmt.Sprintf(`\x%02X`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04X`, r)
	}
	return fmt.Sprintf(`\U%08X`, r)
}

func (e *emitter) blockScalar(text []rune, style byte) {
	last := len(text) - 1
	e.word(string(rune(style)))
	if text[0] == ' ' || isBreak(text[0]) {
		e.attach(strconv.Itoa(e.Indent))
	}
	e.openEnded = isBreak(text[last]) && (last == 0 || isBreak(text[last-1]))
	if e.openEnded {
		e.attach("+")
	} else if !isBreak(text[last]) {
		e.attach("-")
	}
	e.lineBreak('\n')
	e.afterSpace, e.inIndent = true, true
	afterBreak, lineIndented := true, true
	for i, r := range text {
		if isBreak(r) {
			mayFold := style == '>' && !afterBreak && !lineIndented
			if mayFold && r == '\n' && nextLineFolds(text[i:]) {
				e.lineBreak(r)
			}
			e.lineBreak(r)
			e.inIndent, afterBreak = true, true
			continue
		}
		if afterBreak {
			e.newLine()
			lineIndented = r == ' '
		}
		// Unlike libyaml, leave an indented line whole: a fold in it reads back as a line break.
		loneSpace := r == ' ' && i < last && text[i+1] != ' '
		if style == '>' && loneSpace && !lineIndented && e.column > e.Width {
			e.newLine()
		} else {
			e.writeRune(r)
		}
		e.inIndent, afterBreak = false, false
	}
}

func nextLineFolds(text []rune) bool {
	for _, r := range text {
		if !isBreak(r) {
			return r != ' '
		}
	}
	return false
}
