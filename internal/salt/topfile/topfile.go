// Package topfile reads top files, for states and for pillar, and says which of their targets a host fits.
package topfile

import (
	"errors"
	"fmt"

	"github.com/hashicorp/go-multierror"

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
	// Where is "file:line".
	Where string
}

// Parse reads a rendered top file. Its faults come together in a *multierror.Error.
func Parse(rendered value.Value, name string) (File, error) {
	var file File
	data, ok := rendered.(*value.Dict)
	if !ok && value.Truth(rendered) {
		return file, errors.New(name + ":1: the top file is not a mapping of saltenvs")
	}
	var problems *multierror.Error
	for saltenv, body := range data.All() {
		if saltenv == "include" {
			file.Include = value.Strings(value.OneOrMany(body))
			continue
		}
		targets, ok := body.(*value.Dict)
		if !ok && body != nil {
			problems = multierror.Append(problems, fmt.Errorf("%s:%d: The top file matches for saltenv %s are not formatted as a dict", name, data.Line(saltenv), value.Str(saltenv)))
		}
		for expression, items := range targets.All() {
			t := Target{value.Str(saltenv), value.Str(expression), value.OneOrMany(items), fmt.Sprintf("%s:%d", name, targets.Line(expression))}
			if _, isDict := items.(*value.Dict); isDict {
				problems = multierror.Append(problems, errors.New(t.Where+": Malformed topfile (state declarations not formed as a list)"))
			}
			file.Targets = append(file.Targets, t)
		}
	}
	return file, problems.ErrorOrNil()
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
		return false, fmt.Errorf("%s: %w", t.Where, err)
	}
	return fits, nil
}
