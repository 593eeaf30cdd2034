// Package missing marks the errors that an earlier state could mend: a user,
// folder or program that is not there yet. In a preview, once an earlier state
// is pending, such an error leaves a state pending instead of failing it.
package missing

import (
	"errors"
	"fmt"
)

type missingError struct{ error }

func (e missingError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for something that is not there.
func Errorf(format string, args ...any) error { return missingError{fmt.Errorf(format, args...)} }

// Is reports whether err comes from Errorf.
func Is(err error) bool { return errors.As(err, new(missingError)) }
