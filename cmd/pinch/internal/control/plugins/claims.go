package plugins

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"pinch/internal/proto/wire"
)

// patterns are compiled on first use, so that a job without Python does not wait for them.
var patterns = sync.OnceValue(func() (p struct{ word, literal, definition, assignment, decorator, verdict, imports *regexp.Regexp }) {
	p.word = regexp.MustCompile(`\w+`)
	p.literal = regexp.MustCompile(`["']([\w-]+)["']`)
	p.definition = regexp.MustCompile(`^(?:async +)?(def|class) +(\w+)`)
	p.assignment = regexp.MustCompile(`^(\w+(?: *, *\w+)*) *(?::[^=]+)?=((?: *\w+ *=)*)[^=]`)
	p.decorator = regexp.MustCompile(`^@[\w.]*jinja_(filter|test|global)\((?: *(?:name *= *)?["'](\w+)["'])?`)
	p.verdict = regexp.MustCompile(`(?:^|: *)return\b[ (]*([^,#]*)`)
	p.imports = regexp.MustCompile(`(?m)^(?:import ([\w.]+)|from ([\w.]+) import \(?([\w,\s]+?)(?:\)|$))`)
	return p
})

// A reading is the state of claimsOf between lines.
type reading struct {
	wire.Plugin
	// within is the def or class at the top level that the line belongs to, and depth its indentation.
	within string
	depth  int
	// constants are the names at the top level that are given a literal word.
	constants map[string][]string
	// verdicts are what __virtual__ returns.
	verdicts   []string
	decorators [][2]string
}

// claimsOf reads from a module's text which names it may have. It rather claims too many, since Python has the last word.
func claimsOf(name, text string) wire.Plugin {
	r := reading{Plugin: wire.Plugin{Name: name, Modules: []string{name}}, constants: map[string][]string{}}
	for _, statement := range statements(text) {
		r.read(statement)
	}
	for _, verdict := range r.verdicts {
		r.judge(strings.TrimSpace(verdict))
	}
	if len(r.verdicts) > 0 {
		r.Modules = append(r.Modules, r.constants["__virtualname__"]...)
	}
	r.Modules = append(r.Modules, r.constants["__virtual_aliases__"]...)
	r.Functions = append(r.Functions, r.constants["__func_alias__"]...)
	r.Functions = slices.DeleteFunc(r.Functions, func(name string) bool { return name[0] == '_' })
	r.Modules = slices.Compact(slices.Sorted(slices.Values(r.Modules)))
	r.Functions = slices.Compact(slices.Sorted(slices.Values(r.Functions)))
	return r.Plugin
}

func (r *reading) read(statement string) {
	p, code := patterns(), strings.TrimLeft(statement, " \t")
	depth := len(statement) - len(code)
	if depth <= r.depth {
		r.within = ""
	}
	r.Open = r.Open || strings.Contains(code, "globals()") || strings.Contains(code, "sys.modules[__name__]") || strings.HasSuffix(code, "import *")
	if names, isGlobal := strings.CutPrefix(code, "global "); isGlobal {
		r.Functions = append(r.Functions, p.word.FindAllString(names, -1)...)
	}
	if r.within == "" {
		r.readTopLevel(code, depth)
	}
	if r.within != "__virtual__" || !strings.Contains(code, "return") {
		return
	}
	if m := p.verdict.FindStringSubmatch(code); m != nil {
		r.verdicts = append(r.verdicts, m[1])
	}
}

func (r *reading) readTopLevel(code string, depth int) {
	p := patterns()
	if m := p.decorator.FindStringSubmatch(code); m != nil {
		r.decorators = append(r.decorators, [2]string{m[1], m[2]})
	} else if m := p.definition.FindStringSubmatch(code); m != nil {
		r.within, r.depth = m[2], depth
		if m[1] == "def" {
			r.Functions = append(r.Functions, m[2])
		}
		for _, d := range r.decorators {
			r.Jinja = append(r.Jinja, d[0]+" "+cmp.Or(d[1], m[2]))
		}
		r.decorators = nil
	} else if m := p.assignment.FindStringSubmatch(code); m != nil {
		for _, name := range p.word.FindAllString(m[1]+" "+m[2], -1) {
			r.Functions = append(r.Functions, name)
			r.constants[name] = append(r.constants[name], r.wordsOf(code[len(m[0])-1:])...)
		}
	}
}

// wordsOf returns the literal words in an expression, and those of the constants that it names.
func (r *reading) wordsOf(expression string) (words []string) {
	for _, m := range patterns().literal.FindAllStringSubmatch(expression, -1) {
		words = append(words, m[1])
	}
	for _, name := range patterns().word.FindAllString(expression, -1) {
		words = append(words, r.constants[name]...)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// judge takes an expression that __virtual__ returns.
func (r *reading) judge(verdict string) {
	names := r.wordsOf(verdict)
	r.Modules = append(r.Modules, names...)
	plain := slices.Contains([]string{"", "True", "False", "None"}, strings.TrimRight(verdict, ") "))
	r.Unnamed = r.Unnamed || len(names) == 0 && !plain
}

// statements splits a text into logical lines, without comments and without what stands in triple quotes.
func statements(text string) (all []string) {
	var current strings.Builder
	finish := func() {
		if statement := strings.TrimRight(current.String(), " \t"); statement != "" {
			all = append(all, statement)
		}
		current.Reset()
	}
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	brackets := 0
	for text = strings.TrimPrefix(text, "\ufeff"); text != ""; {
		n := 1
		switch c := text[0]; c {
		case '#':
			n = len(text)
			if end := strings.IndexByte(text, '\n'); end >= 0 {
				n = end
			}
		case '"', '\'':
			n = quotedLength(text)
			if !strings.HasPrefix(text, strings.Repeat(text[:1], 3)) {
				current.WriteString(text[:n])
			}
		case '\\':
			n += len(text[1:]) - len(strings.TrimPrefix(text[1:], "\n"))
		case '\n':
			if brackets <= 0 {
				finish()
			}
		case '(', '[', '{':
			brackets++
			current.WriteByte(c)
		case ')', ']', '}':
			brackets--
			current.WriteByte(c)
		default:
			current.WriteByte(c)
		}
		text = text[n:]
	}
	finish()
	return all
}

// quotedLength returns the length of the string literal that text starts with.
func quotedLength(text string) int {
	quote := text[:1]
	if triple := strings.Repeat(quote, 3); strings.HasPrefix(text, triple) {
		quote = triple
	}
	for i := len(quote); i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case text[i] == quote[0] && strings.HasPrefix(text[i:], quote):
			return i + len(quote)
		case text[i] == '\n' && len(quote) == 1:
			return i
		}
	}
	return len(text)
}
