package match

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"pinch/internal/base/suggest"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
	"pinch/internal/salt/nested"
)

// ErrNoNodegroup is a name that is not among the nodegroups.
var ErrNoNodegroup = errors.New("there is no nodegroup")

// Limits on a compound expression, with its nodegroups spelled out.
const (
	maxWords = 100_000
	maxDepth = 200
)

// parser reads a compound expression. "not" binds tightest, then "and", then "or".
type parser struct {
	*compiler
	rest []string
}

func (c *compiler) compound(words []string) (test, error) {
	c.words += len(words) + 1
	if c.words > maxWords {
		return nil, fmt.Errorf("it is longer than the limit of %d words", maxWords)
	}
	p := parser{c, words}
	t, err := p.or()
	if err == nil && len(p.rest) > 0 {
		err = fmt.Errorf(`expected "and" or "or" before %q`, p.rest[0])
	}
	return t, err
}

func (p *parser) next(word string) bool { return len(p.rest) > 0 && p.rest[0] == word }

func (p *parser) take(word string) bool {
	found := p.next(word)
	if found {
		p.rest = p.rest[1:]
	}
	return found
}

// IsID reports whether an expression, as a glob and as a compound, fits only the ID that it spells.
func IsID(expression string) bool {
	isPlain := strings.Trim(expression, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-") == ""
	return isPlain && !slices.Contains([]string{"", "and", "or", "not"}, expression)
}

func (p *parser) or() (test, error) {
	return chain(p.alternative, func() bool { return p.take("or") }, true)
}

// alternative reads "a or b or c" as one list, which a host is looked up in.
func (p *parser) alternative() (test, error) {
	var ids []string
	for len(p.rest) > 2 && IsID(p.rest[0]) && p.rest[1] == "or" && p.depth < maxDepth {
		ids, p.rest = append(ids, p.rest[0]), p.rest[2:]
	}
	last, err := p.and()
	if len(ids) == 0 || err != nil {
		return last, err
	}
	listed, err := p.compile("list", strings.Join(ids, ","), "")
	return func(s Subject) (bool, error) {
		if found, _ := listed(s); found { // A list cannot fail.
			return true, nil
		}
		return last(s)
	}, err
}

// and also reads "a not b", which Salt takes for "a and not b".
func (p *parser) and() (test, error) {
	return chain(p.operand, func() bool { return p.take("and") || p.next("not") }, false)
}

// chain joins operands into a test that stops at the first whose result is decisive.
func chain(operand func() (test, error), more func() bool, decisive bool) (test, error) {
	var tests []test
	for len(tests) == 0 || more() {
		t, err := operand()
		if err != nil {
			return nil, err
		}
		tests = append(tests, t)
	}
	return func(s Subject) (bool, error) {
		for _, t := range tests {
			if result, err := t(s); err != nil || result == decisive {
				return result && err == nil, err
			}
		}
		return !decisive, nil
	}, nil
}

func (p *parser) operand() (test, error) {
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.depth > maxDepth:
		return nil, fmt.Errorf("it is nested past the limit of %d levels", maxDepth)
	case len(p.rest) == 0:
		return nil, errors.New("it ends where a target is expected")
	case p.next("and"), p.next("or"), p.next(")"):
		return nil, fmt.Errorf("expected a target before %q", p.rest[0])
	case p.take("not"):
		t, err := p.operand()
		return func(s Subject) (bool, error) {
			result, err := t(s)
			return !result && err == nil, err
		}, err
	case p.take("("):
		t, err := p.or()
		if err == nil && !p.take(")") {
			err = errors.New(`expected ")", with a space on each side`)
		}
		return t, err
	}
	word := p.rest[0]
	p.rest = p.rest[1:]
	return p.word(word)
}

// word compiles one target, such as web*, G@os:Debian or G;@url;http://x.
func (p *parser) word(word string) (test, error) {
	kinds := map[string]string{"G": "grain", "P": "grain_pcre", "I": "pillar", "J": "pillar_pcre",
		"L": "list", "N": "nodegroup", "S": "ipcidr", "E": "pcre"}
	prefix, pattern, found := strings.Cut(word, "@")
	if found && utf8.RuneCountInString(prefix) == 2 && strings.Contains("GPIJ", prefix[:1]) {
		return p.compile(kinds[prefix[:1]], pattern, prefix[1:])
	}
	isCapital := len(prefix) == 1 && prefix >= "A" && prefix <= "Z"
	switch {
	case found && isCapital && kinds[prefix] == "":
		return nil, fmt.Errorf("%s@ is not supported; use G@, P@, I@, J@, L@, N@, S@ or E@", prefix)
	case found && kinds[prefix] != "" && pattern == "":
		return nil, fmt.Errorf("nothing follows %s", word)
	case found && kinds[prefix] != "":
		return p.compile(kinds[prefix], pattern, nested.DefaultDelimiter)
	case strings.HasPrefix(word, "(") || strings.HasSuffix(word, ")"):
		return nil, fmt.Errorf("a parenthesis needs a space on each side, in %q", word)
	}
	return p.compile("glob", word, "")
}

func (c *compiler) nodegroup(name string) (test, error) {
	definition, ok := c.nodegroups.Get(name)
	if !ok {
		return nil, fmt.Errorf("%w %q%s", ErrNoNodegroup, name, suggest.Hint(name, slices.Values(value.Strings(c.nodegroups.Keys()))))
	}
	if slices.Contains(c.openGroups, name) {
		return nil, fmt.Errorf("nodegroup %q contains itself", name)
	}
	c.openGroups = append(c.openGroups, name)
	defer func() { c.openGroups = c.openGroups[:len(c.openGroups)-1] }()

	words := strings.Fields(strings.Join(value.Strings(value.OneOrMany(definition)), " "))
	isCompound := func(word string) bool {
		return strings.Contains(word, "@") || slices.Contains([]string{"and", "or", "not", "(", ")"}, word)
	}
	if slices.ContainsFunc(words, isCompound) {
		return c.compound(words)
	}
	// Without operators, the words are alternatives: IDs, globs, or as in Salt regular expressions.
	var ids, alternatives []string
	for _, word := range words {
		switch {
		case strings.ContainsAny(word, `(){}[]\?`) && !strings.Contains(word, "*"):
			alternatives = append(alternatives, "E@"+word, "or")
		case fnmatch.HasMagic(word):
			alternatives = append(alternatives, word, "or")
		default:
			ids = append(ids, word)
		}
	}
	return c.compound(append(alternatives, "L@,"+strings.Join(ids, ",")))
}
