package bind

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
)

// Strict returns a copy of the declaration with args filled in. A keyword that
// it does not declare is an error.
func Strict[T any](declaration T, args value.Args) (T, error) {
	b := fill(declaration, args)
	var problems []*fault.Fault
	for _, name := range b.unknown {
		problems = append(problems, complaint(name, "unknown argument '%s'", name).WithHint(suggest.Question(name, b.Names())))
	}
	return b.target.Interface().(T), joined(slices.Concat(problems, b.problems, b.slips))
}

// Tolerant is Strict, but hands back the keywords that are not declared, and the slips. A slip is an empty
// value of the wrong type, such as [] for a text. Trees pass these as the default of a lookup, and Salt takes
// them for "not given", so their arguments keep their defaults.
func Tolerant[T any](declaration T, args value.Args) (bound T, unknown []string, slips []*fault.Fault, err error) {
	b := fill(declaration, args)
	return b.target.Interface().(T), b.unknown, b.slips, joined(b.problems)
}

func fill(declaration any, args value.Args) *binder {
	b := &binder{Signature: Of(declaration), target: reflect.New(reflect.TypeOf(declaration)).Elem()}
	b.target.Set(reflect.ValueOf(declaration))
	b.given = make([]string, len(b.Params))
	b.setDefaults()
	b.setPositional(args.Positional)
	for key, v := range args.Keywords.All() {
		if name := value.Str(key); !b.setKeyword(name, v) {
			b.unknown = append(b.unknown, name)
		}
	}
	for i, p := range b.Params {
		if p.Required && b.given[i] == "" {
			b.fail(p.Name, "missing required argument '%s'", p.Name)
		}
	}
	return b
}

func complaint(argument, format string, args ...any) *fault.Fault {
	return fault.Argument.Errorf(format, args...).About(argument)
}

// joined puts the problems on one line, as one fault that is about the first argument among them.
func joined(problems []*fault.Fault) error {
	if len(problems) == 0 {
		return nil
	}
	var texts []string
	argument := ""
	for _, problem := range problems {
		texts = append(texts, problem.Error())
		argument = cmp.Or(argument, problem.Subject)
	}
	return complaint(argument, "%s", strings.Join(texts, "; "))
}

type binder struct {
	*Signature
	target   reflect.Value
	given    []string // The name under which each parameter was given.
	unknown  []string
	slips    []*fault.Fault
	problems []*fault.Fault
}

func (b *binder) fail(argument, format string, args ...any) {
	b.problems = append(b.problems, complaint(argument, format, args...))
}

func (b *binder) field(i int) reflect.Value { return b.target.FieldByIndex(b.Params[i].index) }

func (b *binder) setDefaults() {
	for i, p := range b.Params {
		if p.Kind == RestKeywords {
			b.field(i).Set(reflect.ValueOf(value.NewDict()))
		}
		if p.Default == "" || p.Kind == Lacked {
			continue
		}
		if err := assign(b.field(i), defaultValue(b.field(i), p)); err != nil {
			panic(fmt.Sprintf("bind: default of %s.%s: %v", p.Owner, p.Field, err))
		}
	}
}

func (b *binder) setPositional(values []value.Value) {
	for i, v := range values {
		pastOrder := b.order != nil && i == len(b.order)
		if i == len(b.Params) || pastOrder || b.Params[i].Kind == RestKeywords {
			b.fail("", "takes at most %d positional arguments, but %d were given", i, len(values))
			return
		}
		if b.Params[i].Kind == RestPositional {
			b.set(i, b.Params[i].Name, value.Tuple(values[i:]))
			return
		}
		b.set(i, b.Params[i].Name, v)
	}
}

func (b *binder) setKeyword(name string, v value.Value) bool {
	i, ok := b.position(name)
	switch {
	case !ok:
		return false
	case b.Params[i].Kind == RestKeywords:
		b.field(i).Interface().(*value.Dict).Set(name, v)
	case b.given[i] == name:
		b.fail(name, "argument '%s' is given twice", name)
	case b.given[i] != "" && (v == nil || name != b.Params[i].Name):
		// As in Salt, an argument's own name wins over its alias.
	default:
		b.set(i, name, v)
	}
	return true
}

func (b *binder) set(i int, name string, v value.Value) {
	p := b.Params[i]
	// Only an untyped argument can be required and be None.
	if v != nil || p.Kind == Plain && b.field(i).Kind() == reflect.Interface {
		b.given[i] = name
	}
	switch p.Kind {
	case NoEffect:
	case Lacked:
		if asksFor(p, v) {
			b.fail(name, "argument '%s' is not supported by pinch", name)
		}
	default:
		b.assign(i, name, v)
	}
}

func (b *binder) assign(i int, name string, v value.Value) {
	field := b.field(i)
	if !isEmpty(v) || b.Params[i].Required || isMode(name) {
		if err := assign(field, v); err != nil {
			b.fail(name, "argument '%s' %v", name, err)
		}
		return
	}
	before := reflect.New(field.Type()).Elem()
	before.Set(field)
	if err := assign(field, v); err != nil {
		field.Set(before)
		b.slips = append(b.slips, complaint(name, "argument '%s' %v", name, err))
	}
}

// asksFor reports whether v switches on something that is lacking.
func asksFor(p Param, v value.Value) bool {
	offByDefault := p.Default == "" && !strings.HasPrefix(p.Name, "*")
	staysOff := v == nil || offByDefault && isEmpty(v)
	return !staysOff
}

// isEmpty counts the text None, which is how Jinja writes that value into YAML. 0 is a number like any other.
func isEmpty(v value.Value) bool {
	switch v.(type) {
	case string:
		return v == "" || v == "None"
	case bool, *value.List, value.Tuple, *value.Dict:
		return !value.Truth(v)
	}
	return false
}

// isMode is for the arguments where Salt takes an empty value for 0000, and not for none.
func isMode(name string) bool { return strings.HasSuffix(name, "mode") || name == "umask" }

// defaultValue leaves the tag as it is written for a string field, where "true" is text.
func defaultValue(field reflect.Value, p Param) value.Value {
	if field.Kind() == reflect.String {
		return p.Default
	}
	return p.DefaultValue()
}
