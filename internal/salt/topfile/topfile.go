// Package topfile reads top files, for states and for pillar, and says which of their targets a host fits.
// It touches nothing.
package topfile

import (
	"errors"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/match"
)

// File is a top file.
type File struct {
	Include []string
	Targets []Target
}

// Target is one expression of one saltenv, with what stands under it.
type Target struct {
	Saltenv, Expression string
	// Items are SLS names, and dicts such as {match: grain}.
	Items []value.Value
	Where fault.Place
}

// Parse reads a rendered top file. It goes on after a fault, and returns them all.
func Parse(rendered value.Value, name string) (File, error) {
	var file File
	data, ok := rendered.(*value.Dict)
	if !ok && value.Truth(rendered) {
		return file, fault.Place{File: name, Line: 1}.Errorf("the top file is not a mapping of saltenvs")
	}
	var problems []error
	for saltenv, body := range data.All() {
		if saltenv == "include" {
			file.Include = Includes(data)
			continue
		}
		targets, ok := body.(*value.Dict)
		if !ok && body != nil {
			at := fault.Place{File: name, Line: data.Line(saltenv)}
			problems = append(problems, at.Errorf("The top file matches for saltenv %s are not formatted as a dict", value.Str(saltenv)).
				WithHint("a top file has three levels, as in base: {'*': [NAME]}"))
		}
		for expression, items := range targets.All() {
			t := Target{value.Str(saltenv), value.Str(expression), value.OneOrMany(items), fault.Place{File: name, Line: targets.Line(expression)}}
			if _, isDict := items.(*value.Dict); isDict {
				problems = append(problems, t.Where.Errorf("Malformed topfile (state declarations not formed as a list)"))
			}
			file.Targets = append(file.Targets, t)
		}
	}
	return file, errors.Join(problems...)
}

// Includes returns the Include of a rendered top file.
func Includes(rendered value.Value) []string {
	return value.Strings(value.OneOrMany(value.AsDict(rendered).At("include")))
}

// IsID reports whether the expression fits only the host that has it as its ID.
func (t Target) IsID() bool {
	kind := t.Option("match")
	return (kind == nil || kind == "glob" || kind == "compound") && match.IsID(t.Expression)
}

// Option returns the value of an item such as {order: 1}, or None.
func (t Target) Option(name string) value.Value {
	for _, item := range t.Items {
		if pair, ok := item.(*value.Dict); ok && pair.Has(name) {
			return pair.At(name)
		}
	}
	return nil
}

// Names returns the SLS names among the items.
func (t Target) Names() []string {
	var names []string
	for _, item := range t.Items {
		if _, isOption := item.(*value.Dict); !isOption && item != nil {
			names = append(names, value.Str(item))
		}
	}
	return names
}

// Fits reports whether the host is a target. Without a {match: kind} item the expression is compound.
func (t Target) Fits(subject match.Subject, nodegroups *value.Dict) (bool, error) {
	kind := "compound"
	if written := t.Option("match"); written != nil {
		kind = value.Str(written)
	}
	matcher, err := match.Compile(kind, t.Expression, match.Options{Nodegroups: nodegroups})
	fits := false
	if err == nil {
		fits, err = matcher.Match(subject)
	}
	if err != nil {
		return false, t.Where.Errorf("%w", err)
	}
	return fits, nil
}
