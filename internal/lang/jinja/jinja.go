// Package jinja is the template language of Jinja2 3.1, sandboxed, with the do and loop control extensions,
// over the values of package value. It reads only through the Loader that it is given.
//
// Inside a render a failure unwinds the stack as Python's exceptions do: Fail
// and Raise panic, and Render and Inspect turn that into a fault of the kind Template.
package jinja

import (
	"context"
	"maps"
	"sort"
	"strings"
	"sync"

	"pinch/internal/lang/value"
)

// Value is a Python value.
type Value = value.Value

// Syntax holds the options of a Jinja environment that change how text is read.
type Syntax struct {
	BlockStart, BlockEnd                   string
	VariableStart, VariableEnd             string
	CommentStart, CommentEnd               string
	LineStatementPrefix, LineCommentPrefix string
	Newline                                string
	TrimBlocks, LstripBlocks               bool
	KeepTrailingNewline                    bool

	header string // See File.
}

func (s Syntax) without(header string) Syntax {
	s.header = header
	return s
}

// DefaultSyntax returns Jinja's defaults.
func DefaultSyntax() Syntax {
	return Syntax{
		BlockStart: "{%", BlockEnd: "%}", VariableStart: "{{", VariableEnd: "}}",
		CommentStart: "{#", CommentEnd: "#}", Newline: "\n",
	}
}

// TagKind is the form of an added tag.
type TagKind int

// The forms.
const (
	ImportTag  TagKind = iota // {% tag "file" as name %} sets name to the filtered output of the file.
	CaptureTag                // {% tag as name %}...{% end %} sets name to the filtered body.
	LabelTag                  // {% tag as label %}...{% end %} only runs its body.
)

// Tag is a tag that a Language adds to Jinja's own.
type Tag struct {
	Kind        TagKind
	End, Filter string
}

// Language is the set of names that templates can use. It must not change once it is in use.
type Language struct {
	Filters, Tests Funcs
	Globals        map[string]Value
	Tags           map[string]Tag
	// PrintDictsPlainly makes {{ d }} write an OrderedDict as {...}.
	PrintDictsPlainly bool

	mu          sync.Mutex
	parsed      map[parseKey]*template
	parsedBytes int
}

type parseKey struct {
	syntax Syntax
	text   string
}

// NewLanguage returns Jinja's built-in names, for the caller to add to.
func NewLanguage() *Language {
	l := &Language{Filters: textFilters(), Tests: tests(), Globals: globals()}
	maps.Copy(l.Filters, sequenceFilters())
	maps.Copy(l.Filters, valueFilters())
	maps.Copy(l.Filters, htmlFilters())
	return l
}

func (l *Language) parse(syntax Syntax, text string) *template {
	key := parseKey{syntax, text}
	l.mu.Lock()
	t := l.parsed[key]
	l.mu.Unlock()
	if t != nil {
		return t
	}
	t = parse(l, syntax, text, nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.parsedBytes += len(text) + 256
	if l.parsed == nil || l.parsedBytes > maxCachedSource {
		l.parsed, l.parsedBytes = map[parseKey]*template{}, len(text)
	}
	l.parsed[key] = t
	return t
}

// File is a template's text, under the name that errors give it.
type File struct {
	Name, Text string
	// Header is one of the first lines of Text, with its line break, that is no part of the template. A Loader's is not heeded.
	Header string
	// Globals, from a Loader, overlay the render's variables for what is imported without context from then on.
	Globals map[string]Value
}

// Loader finds a template, once in a render for each name. Its error wraps
// fs.ErrNotExist when there is none.
type Loader func(name string) (File, error)

// Environment is what a render needs beside its template.
type Environment struct {
	Language *Language
	Syntax   Syntax
	Loader   Loader
	// Vars are global: files imported without context see them too.
	Vars map[string]Value
	// AllowUndefined makes an undefined value empty and false instead of an error.
	AllowUndefined bool
	// PrintLinesAsYAML makes {{ d }} put a dict's texts of several lines in double quotes, where YAML reads \n as a line break.
	PrintLinesAsYAML bool
}

// Output is a rendered template.
type Output struct {
	Text  string
	marks []mark
}

// mark says that output from offset on came from a line of the top template.
type mark struct {
	offset, line int
	literal      bool // It is the template's own text, so its lines count.
}

// SourceLines returns, for each line of the output, the line of the top template that wrote its first word.
func (o Output) SourceLines() []int {
	lines := make([]int, 0, strings.Count(o.Text, "\n")+1)
	offset, current, counted, line := 0, -1, 0, 0
	for text := range strings.Lines(o.Text) {
		start := offset + len(text) - len(strings.TrimLeft(text, " \t"))
		offset += len(text)
		if i := sort.Search(len(o.marks), func(i int) bool { return o.marks[i].offset > start }) - 1; i != current {
			current, counted, line = i, o.marks[i].offset, o.marks[i].line
		}
		if current >= 0 && o.marks[current].literal {
			line, counted = line+strings.Count(o.Text[counted:start], "\n"), start
		}
		lines = append(lines, line)
	}
	return lines
}

// Computed returns the parts of the output that are not the top template's own text, such as what {{ }} wrote.
func (o Output) Computed() []string {
	var parts []string
	for i, m := range o.marks {
		end := len(o.Text)
		if i+1 < len(o.marks) {
			end = o.marks[i+1].offset
		}
		// Past the limit on marks, the last one stands for all the rest.
		if !m.literal || i+1 == MaxItems {
			parts = append(parts, o.Text[m.offset:end])
		}
	}
	return parts
}

// Render renders a template. Its error is a fault of the kind Template.
func (e *Environment) Render(ctx context.Context, file File) (out Output, err error) {
	s := &state{Environment: e, ctx: ctx, out: &strings.Builder{}, at: position{file: &source{File: file}}}
	defer func() {
		s.finished = true
		if thrown := recover(); thrown != nil {
			err = s.explain(thrown)
		}
	}()
	s.base = &scope{large: e.Vars, shared: true, parent: &scope{large: e.Language.Globals, shared: true}}
	s.globals, s.rootOut, s.root = s.base, s.out, s.at.file
	s.root.template = e.Language.parse(e.Syntax.without(file.Header), file.Text)
	s.runTemplate(s.root, s.base)
	return Output{s.out.String(), s.marks}, nil
}

// Import is a literal name in an import, include or extends tag.
type Import struct {
	Name     string
	Line     int
	Optional bool
}

// Lookup is a variable followed by literal attributes or keys, such as a.b['c'].
type Lookup struct {
	Path []string
	Line int
}

// Outline is what a template refers to.
type Outline struct {
	Imports []Import
	Lookups []Lookup
}

// Inspect parses a template and runs nothing. Unlike Render, it also refuses
// an unknown filter or test in a branch that might never run.
func (e *Environment) Inspect(file File) (outline Outline, err error) {
	defer func() {
		if thrown := recover(); thrown != nil {
			err = (&state{at: position{file: &source{File: file}}}).explain(thrown)
		}
	}()
	parse(e.Language, e.Syntax.without(file.Header), file.Text, &outline)
	return outline, nil
}
