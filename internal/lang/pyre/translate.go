package pyre

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// translation is a Python pattern in the syntax of each engine.
type translation struct {
	forLinear, forBacktracking string
	groups                     int
	names                      map[string]int

	needsBacktracking bool
	hasDollar         bool // $ also matches before a final newline.
	hasUnicodeClass   bool // \w and its kin are ASCII in Go.
	mayBeEmpty        bool
}

// fragment is part of a pattern.
type fragment struct {
	linear, backtracking string
	mayBeEmpty           bool
	anchor               bool // It cannot be repeated.
}

func both(text string) fragment { return fragment{linear: text, backtracking: text} }

func (f fragment) wrap(before, after string) fragment {
	return fragment{linear: before + f.linear + after, backtracking: before + f.backtracking + after, mayBeEmpty: f.mayBeEmpty}
}

func join(parts []fragment, separator string) fragment {
	linear, backtracking := make([]string, len(parts)), make([]string, len(parts))
	all, some := true, false
	for i, p := range parts {
		linear[i], backtracking[i] = p.linear, p.backtracking
		all, some = all && p.mayBeEmpty, some || p.mayBeEmpty
	}
	return fragment{
		linear: strings.Join(linear, separator), backtracking: strings.Join(backtracking, separator),
		mayBeEmpty: all || some && separator == "|",
	}
}

type translator struct {
	translation
	rest  string
	flags Flags
	depth int
	err   error
}

func translate(pattern string, flags Flags) (translation, error) {
	t := translator{rest: pattern, flags: flags}
	f := t.alternatives()
	if t.rest != "" {
		t.fail("unbalanced parenthesis")
	}
	if t.flags&IgnoreCase != 0 {
		f = f.wrap("(?i:", ")")
	}
	t.forLinear, t.forBacktracking, t.mayBeEmpty = f.linear, f.backtracking, f.mayBeEmpty
	return t.translation, t.err
}

// fail keeps the first error and ends the input, so that every loop stops.
func (t *translator) fail(message string) fragment {
	if t.err == nil {
		t.err = errors.New(message)
	}
	t.rest = ""
	return fragment{}
}

func (t *translator) take(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

func (t *translator) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translator) until(end string) string {
	text, rest, ok := strings.Cut(t.rest, end)
	t.rest = rest
	if !ok {
		t.fail("missing " + end + ", unterminated name or comment")
	}
	return text
}

func (t *translator) alternatives() fragment {
	t.depth++
	if t.depth > maxNesting {
		return t.fail(fmt.Sprintf("groups are nested deeper than the limit of %d", maxNesting))
	}
	parts := []fragment{t.sequence()}
	for t.take("|") {
		parts = append(parts, t.sequence())
	}
	t.depth--
	return join(parts, "|")
}

func (t *translator) sequence() fragment {
	var parts []fragment
	for repeated := false; t.rest != "" && t.rest[0] != '|' && t.rest[0] != ')'; {
		if t.skipComment() {
			continue
		}
		count, optional := t.quantifier()
		switch {
		case count == "":
			parts, repeated = append(parts, t.atom()), false
		case len(parts) == 0 || parts[len(parts)-1].anchor:
			t.fail("nothing to repeat")
		case repeated:
			t.fail("multiple repeat")
		default:
			parts[len(parts)-1], repeated = t.repeat(parts[len(parts)-1], count, optional), true
		}
	}
	return join(parts, "")
}

func (t *translator) skipComment() bool {
	switch verbose := t.flags&Verbose != 0; {
	case t.take("(?#"):
		t.until(")")
	case verbose && t.take("#"):
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	case verbose && strings.IndexByte(" \t\n\r\v\f", t.rest[0]) >= 0:
		t.next()
	default:
		return false
	}
	return true
}

func (t *translator) quantifier() (count string, optional bool) {
	if c := t.rest[0]; c == '*' || c == '+' || c == '?' {
		return string(t.next()), c != '+'
	}
	if t.rest[0] != '{' {
		return "", false
	}
	after := strings.TrimLeft(t.rest[1:], "0123456789,")
	body := t.rest[1 : len(t.rest)-len(after)]
	if body == "" || !strings.HasPrefix(after, "}") || strings.Count(body, ",") > 1 {
		return "", false
	}
	t.rest = after[1:]
	lowText, highText, isRange := strings.Cut(body, ",")
	low, lowErr := strconv.ParseInt("0"+lowText, 10, 32)
	high, highErr := strconv.ParseInt("0"+highText, 10, 32)
	switch {
	case lowErr != nil || highErr != nil:
		t.fail("the repetition number is too large")
	case !isRange:
		return fmt.Sprintf("{%d}", low), low == 0
	case highText == "":
		return fmt.Sprintf("{%d,}", low), low == 0
	case high < low:
		t.fail("min repeat greater than max repeat")
	}
	return fmt.Sprintf("{%d,%d}", low, high), low == 0
}

func (t *translator) repeat(f fragment, count string, optional bool) fragment {
	// The engines differ on a round of a loop that matches nothing.
	t.needsBacktracking = t.needsBacktracking || f.mayBeEmpty && count != "?"
	f = f.wrap("", count)
	f.mayBeEmpty = f.mayBeEmpty || optional
	if t.take("?") {
		return f.wrap("", "?")
	}
	if t.take("+") {
		t.needsBacktracking = true
		return f.wrap("(?>", ")")
	}
	return f
}

func anchor(linear, backtracking string) fragment { return fragment{linear, backtracking, true, true} }

func (t *translator) atom() fragment {
	switch r := t.next(); {
	case r == '(':
		return t.group()
	case r == '[':
		return t.class()
	case r == '\\':
		return t.escape()
	case r == '.' && t.flags&DotAll != 0:
		return both(`(?s:.)`)
	case r == '.':
		return both(`.`)
	case (r == '^' || r == '$') && t.flags&Multiline != 0:
		return anchor("(?m:"+string(r)+")", "(?m:"+string(r)+")")
	case r == '^':
		return anchor(`\A`, `\A`)
	case r == '$':
		t.hasDollar = true
		return anchor(`\z`, `(?=\n?\z)`)
	default:
		return both(literal(r))
	}
}

func literal(r rune) string {
	if r < utf8.RuneSelf && !isLetter(byte(r)) {
		return fmt.Sprintf(`\x%02x`, r)
	}
	return string(r)
}

func (t *translator) body(opening string) fragment {
	f := t.alternatives()
	if !t.take(")") {
		t.fail("missing ), unterminated subpattern")
	}
	return f.wrap(opening, ")")
}

func (t *translator) group() fragment {
	switch {
	case !t.take("?"):
		t.groups++
		return t.body("(")
	case t.take("P<"):
		t.groups++
		t.nameGroup(t.until(">"))
		return t.body("(")
	case t.take("P="):
		return t.reference(t.names[t.until(")")])
	case t.take("("):
		group, ok := t.groupNamed(t.until(")"))
		if !ok {
			return t.fail("unknown group name in a condition")
		}
		return t.assertion(fmt.Sprintf("(?(%d)", group))
	}
	for _, kind := range []string{"=", "!", "<=", "<!", ">"} {
		if t.take(kind) {
			return t.assertion("(?" + kind)
		}
	}
	return t.flagGroup()
}

func (t *translator) nameGroup(name string) {
	if name == "" || isDigit(name[0]) || strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}) {
		t.fail(fmt.Sprintf("bad character in group name '%s'", name))
	}
	if t.names[name] != 0 {
		t.fail(fmt.Sprintf("redefinition of group name '%s'", name))
	}
	if t.names == nil {
		t.names = map[string]int{}
	}
	t.names[name] = t.groups
}

func (t *translator) assertion(opening string) fragment {
	t.needsBacktracking = true
	f := t.body(opening)
	f.mayBeEmpty = true
	return f
}

func (t *translator) reference(group int) fragment {
	if group == 0 || group > t.groups {
		return t.fail("invalid group reference")
	}
	t.needsBacktracking = true
	return fragment{backtracking: fmt.Sprintf(`(?:\%d)`, group), mayBeEmpty: true}
}

func (t *translator) flagLetters() (flags Flags) {
	for t.rest != "" && flagLetters[t.rest[0]] != 0 {
		flags |= flagLetters[byte(t.next())]
	}
	return flags
}

func (t *translator) flagGroup() fragment {
	on, off := t.flagLetters(), Flags(0)
	if on != 0 && t.take(")") {
		// Python before 3.11 took these anywhere, and trees written for it put them after ^.
		t.flags |= on
		return anchor("", "")
	}
	if t.take("-") {
		off = t.flagLetters()
	}
	if !t.take(":") {
		return t.fail("unknown extension after (?")
	}
	outer := t.flags
	t.flags = (t.flags | on) &^ off
	defer func() { t.flags = outer }()
	switch {
	case on&IgnoreCase != 0:
		return t.body("(?i:")
	case off&IgnoreCase != 0:
		return t.body("(?-i:")
	}
	return t.body("(?:")
}

const unicodeWord = `\p{L}\p{N}_`

// shorthand reads the letter of \d and its kin, and gives it as the inside of a class.
func (t *translator) shorthand() (fragment, bool) {
	i := -1
	if t.rest != "" {
		i = strings.IndexByte("dDwWsS", t.rest[0])
	}
	if i < 0 {
		return fragment{}, false
	}
	t.next()
	const last = string(unicode.MaxRune)
	ascii := [...]string{
		`0-9`, `\x00-\x2f\x3a-` + last, `0-9A-Za-z_`, `\x00-\x2f\x3a-\x40\x5b-\x5e\x60\x7b-` + last,
		`\x09-\x0d\x20`, `\x00-\x08\x0e-\x1f\x21-` + last,
	}
	if t.flags&ASCII != 0 {
		return both(ascii[i]), true
	}
	t.hasUnicodeClass = true
	return fragment{
		linear:       [...]string{`\d`, `\D`, `\w`, `\W`, `\x09-\x0d\x1c-\x20`, `\x00-\x08\x0e-\x1b\x21-\x7f`}[i],
		backtracking: [...]string{`\d`, `\D`, unicodeWord, `\W`, `\s\x1c-\x1f`, `\S`}[i],
	}, true
}

func (t *translator) boundary(letter string) fragment {
	word := `[0-9A-Za-z_]`
	if t.flags&ASCII == 0 {
		word, t.hasUnicodeClass = "["+unicodeWord+"]", true
	}
	form := `(?:(?<=W)(?!W)|(?<!W)(?=W))`
	if letter == "B" {
		form = `(?:(?<=W)(?=W)|(?<!W)(?!W))`
	}
	return anchor(`\`+letter, strings.ReplaceAll(form, "W", word))
}

func (t *translator) escape() fragment {
	if f, ok := t.shorthand(); ok {
		return f.wrap("[", "]")
	}
	switch {
	case t.take("A"):
		return anchor(`\A`, `\A`)
	case t.take("Z"):
		return anchor(`\z`, `\z`)
	case t.take("b"):
		return t.boundary("b")
	case t.take("B"):
		return t.boundary("B")
	case t.rest != "" && isDigit(t.rest[0]):
		if group, size, octal := numericEscape(t.rest); !octal {
			t.rest = t.rest[size:]
			return t.reference(group)
		}
	}
	return both(literal(t.escapedRune()))
}

func (t *translator) escapedRune() rune {
	if t.rest == "" {
		t.fail("bad escape (end of pattern)")
		return 0
	}
	if n, size := octalPrefix(t.rest); size > 0 {
		t.rest = t.rest[size:]
		return rune(n)
	}
	r := t.next()
	if i := strings.IndexRune("abfnrtv", r); i >= 0 {
		return rune("\a\b\f\n\r\t\v"[i])
	}
	if i := strings.IndexRune("xuU", r); i >= 0 && len(t.rest) >= 2<<i {
		if n, err := strconv.ParseUint(t.rest[:2<<i], 16, 21); err == nil {
			t.rest = t.rest[2<<i:]
			return rune(n)
		}
	}
	if r < utf8.RuneSelf && (isLetter(byte(r)) || isDigit(byte(r))) {
		t.fail(`bad escape \` + string(r))
	}
	return r
}

func (t *translator) class() fragment {
	opening := "["
	if t.take("^") {
		opening = "[^"
	}
	var parts []fragment
	for len(parts) == 0 || !t.take("]") {
		if t.rest == "" {
			return t.fail("unterminated character set")
		}
		f, low := t.classMember()
		if !strings.HasPrefix(t.rest, "-]") && t.take("-") {
			g, high := t.classMember()
			if low < 0 || high < low {
				return t.fail("bad character range")
			}
			f = both(f.linear + "-" + g.linear)
		}
		parts = append(parts, f)
	}
	return join(parts, "").wrap(opening, "]")
}

// classMember also returns the character, or -1 for a shorthand.
func (t *translator) classMember() (fragment, rune) {
	r := t.next()
	if r == '\\' {
		if f, ok := t.shorthand(); ok {
			return f, -1
		}
		r = t.escapedRune()
	}
	return both(literal(r)), r
}
