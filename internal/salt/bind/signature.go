// Package bind fills a tagged struct from the arguments of a call. Functions, states and runners are each
// declared once as such a struct; binding, validation and the reference pages all read that declaration. It
// reads only the home folders that a Path names.
//
//	type directory struct {
//		Name     bind.Path                `arg:"name,required"`
//		Mode     bind.Optional[bind.Mode] `arg:"mode,alias=dir_mode"`
//		Replace  bool                     `arg:"replace" default:"true"`
//		_        bind.Lacking             `arg:"win_owner,win_perms"`
//		Rest     []value.Value            `arg:"*args"`
//		Keywords *value.Dict              `arg:"**kwargs"`
//	}
//
// Fields take positional arguments in the order in which they stand; those
// after "*args" take keywords only. An embedded struct adds its fields in place.
// A field of the type Order overrides all that.
//
// A field may be a string, bool, int, int64, float64, time.Duration (seconds),
// []string or []value.Value (one item or a list), *value.Dict (also from a list
// of dicts), value.Value, Optional, or any Unmarshaler. None leaves a field at
// its default, except that a bool becomes false and a value.Value None.
package bind

import (
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Lacking declares arguments that Salt has and pinch does not. Passing one is an error that names it,
// unless its value is false or empty. Tag those that are on in Salt with default:"true": false is then refused too.
type Lacking struct{ _ Incomparable }

// Inert declares arguments that are accepted because they cannot change a
// result here, such as a log level. The reference lists them as having no effect.
type Inert struct{ _ Incomparable }

// Order names the arguments that go by position, where embedded fields cannot stand in Salt's order.
type Order struct{ _ Incomparable }

// Kind says what happens to an argument.
type Kind int

// The kinds of parameter.
const (
	Plain Kind = iota
	Lacked
	NoEffect
	RestPositional
	RestKeywords
)

// Param is one declared argument.
type Param struct {
	Name     string
	Aliases  []string
	Kind     Kind
	Required bool
	Default  string
	Owner    reflect.Type // The struct that declares Field.
	Field    string

	index []int
}

// Signature is the arguments that a struct declares.
type Signature struct {
	Params []Param
	byName map[string]int
	order  []string // From the last Order field.
}

var signatures sync.Map

// Of returns the signature of a declaration.
func Of(declaration any) *Signature {
	t := reflect.TypeOf(declaration)
	if s, ok := signatures.Load(t); ok {
		return s.(*Signature)
	}
	s := &Signature{byName: map[string]int{}}
	s.addFields(t, nil)
	if s.order != nil {
		s = s.ordered()
	}
	signatures.Store(t, s)
	return s
}

// Foreign is a declaration that takes any arguments, and hands them to code that is not Go's.
type Foreign interface {
	// Signature is that of the other code.
	Signature() *Signature
}

// Described is Of for a caller that chooses arguments by what the function really takes.
func Described(declaration any) *Signature {
	if foreign, ok := declaration.(Foreign); ok {
		return foreign.Signature()
	}
	return Of(declaration)
}

// Named returns the signature of arguments that are named as in a tag: "path", "*args", "**kwargs".
func Named(names []string) *Signature {
	s := &Signature{byName: map[string]int{}}
	for _, name := range names {
		s.add(parseParam([]string{name}, Param{}))
	}
	return s
}

func (s *Signature) ordered() *Signature {
	ordered := &Signature{byName: map[string]int{}, order: s.order}
	for _, name := range s.order {
		i, ok := s.byName[name]
		if !ok {
			panic("bind: the order names " + name + ", which is not declared")
		}
		ordered.add(s.Params[i])
	}
	for _, p := range s.Params {
		if !slices.Contains(s.order, p.Name) {
			ordered.add(p)
		}
	}
	return ordered
}

func (s *Signature) addFields(t reflect.Type, path []int) {
	for i := range t.NumField() {
		field := t.Field(i)
		index := append(slices.Clone(path), i)
		tag, tagged := field.Tag.Lookup("arg")
		words := strings.Split(tag, ",")
		switch {
		case !tagged && field.Anonymous:
			s.addFields(field.Type, index)
		case !tagged:
		case field.Type == reflect.TypeFor[Lacking]():
			s.addNames(words, Param{Kind: Lacked, Default: field.Tag.Get("default")})
		case field.Type == reflect.TypeFor[Order]():
			s.order = words
		case field.Type == reflect.TypeFor[Inert]():
			s.addNames(words, Param{Kind: NoEffect})
		default:
			s.add(parseParam(words, Param{Default: field.Tag.Get("default"), Owner: t, Field: field.Name, index: index}))
		}
	}
}

func parseParam(words []string, p Param) Param {
	p.Name = words[0]
	if strings.HasPrefix(p.Name, "**") {
		p.Kind = RestKeywords
	} else if strings.HasPrefix(p.Name, "*") {
		p.Kind = RestPositional
	}
	for _, word := range words[1:] {
		alias, isAlias := strings.CutPrefix(word, "alias=")
		switch {
		case isAlias:
			p.Aliases = append(p.Aliases, alias)
		case word == "required":
			p.Required = true
		default:
			panic("bind: unknown option " + word + " on " + p.Owner.String() + "." + p.Field)
		}
	}
	return p
}

func (s *Signature) addNames(names []string, p Param) {
	for _, p.Name = range names {
		s.add(p)
	}
}

func (s *Signature) add(p Param) {
	for _, name := range append([]string{p.Name}, p.Aliases...) {
		if _, taken := s.byName[name]; taken {
			panic("bind: argument " + name + " is declared twice")
		}
		if p.Kind != RestKeywords && p.Kind != RestPositional {
			s.byName[name] = len(s.Params)
		}
	}
	s.Params = append(s.Params, p)
}

// Lookup returns the parameter that takes the keyword name.
func (s *Signature) Lookup(name string) (Param, bool) {
	i, ok := s.position(name)
	if !ok {
		return Param{}, false
	}
	return s.Params[i], true
}

func (s *Signature) position(name string) (int, bool) {
	if i, ok := s.byName[name]; ok {
		return i, true
	}
	i := slices.IndexFunc(s.Params, func(p Param) bool { return p.Kind == RestKeywords })
	return i, i >= 0
}

// Names walks the keywords that work, for suggestions.
func (s *Signature) Names() iter.Seq[string] {
	return func(yield func(string) bool) {
		for name, i := range s.byName {
			if s.Params[i].Kind != Lacked && !yield(name) {
				return
			}
		}
	}
}

// Incomparable takes no room, and keeps the compiler from making an == for each declaration that holds it. Those add up to 1% of the executor.
type Incomparable [0]func()
