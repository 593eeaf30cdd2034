package fault

import (
	"errors"
	"strings"

	"github.com/hashicorp/go-multierror"
)

// Group returns one fault of this kind that holds the errors, one to a line, or nil if they are all nil.
// It is the kind that says what they mean together; a multierror only collects.
func (k Kind) Group(lead string, errs ...error) error {
	all := &multierror.Error{ErrorFormat: oneToALine}
	for _, err := range errs {
		all.Errors = append(all.Errors, List(err)...)
	}
	if len(all.Errors) == 0 {
		return nil
	}
	return &Fault{Kind: k, Lead: lead, Err: all}
}

func oneToALine(errs []error) string { return strings.Join(Texts(errors.Join(errs...)), "\n") }

// List returns the single errors in one that may hold several. A fault that was only caused by several stays one.
func List(err error) []error {
	for at := err; at != nil; at = errors.Unwrap(at) {
		switch at := at.(type) { //nolint:errorlint // The loop unwraps.
		case *multierror.Error:
			return flatten(at.WrappedErrors())
		case *Fault:
			if at.Kind != Compile && at.Kind != Pillar {
				return []error{err}
			}
		}
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return flatten(joined.Unwrap())
	}
	if err == nil {
		return nil
	}
	return []error{err}
}

func flatten(errs []error) []error {
	var flat []error
	for _, err := range errs {
		flat = append(flat, List(err)...)
	}
	return flat
}

// Texts returns the text of each error of List.
func Texts(err error) []string {
	var texts []string
	for _, single := range List(err) {
		texts = append(texts, single.Error())
	}
	return texts
}
