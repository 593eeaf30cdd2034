// Package blank has types for the arguments that Salt only tests for truth, so that False and empty text mean
// "not given". Trees pass both, as the default of a lookup: `user: {{ settings.get('user', False) }}`. It
// touches nothing.
package blank

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"pinch/internal/lang/value"
)

// Is reports whether v stands for no value.
func Is(v value.Value) bool { return v == nil || v == false || v == "" }

// Text is text, or "".
type Text string

// UnmarshalArg implements bind.Unmarshaler.
func (t *Text) UnmarshalArg(v value.Value) error {
	switch v := v.(type) {
	case *value.List, value.Tuple, *value.Dict, *value.Set:
		return fmt.Errorf("must be text, not a %s", value.TypeName(v))
	case value.Bytes:
		*t = Text(v)
	default:
		if !Is(v) {
			*t = Text(value.Str(v))
		}
	}
	return nil
}

// List is one text or several, without those that are blank.
type List []string

// UnmarshalArg implements bind.Unmarshaler.
func (l *List) UnmarshalArg(v value.Value) error {
	for _, item := range value.OneOrMany(v) {
		var text Text
		if text.UnmarshalArg(item) != nil {
			return fmt.Errorf("must hold only text, not a %s", value.TypeName(item))
		}
		if text != "" {
			*l = append(*l, string(text))
		}
	}
	return nil
}

// Int is a whole number, if it is Set.
type Int struct {
	Value int
	Set   bool
}

// UnmarshalArg implements bind.Unmarshaler.
func (n *Int) UnmarshalArg(v value.Value) error {
	if Is(v) {
		return nil
	}
	number, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(value.Str(v)), ".0"))
	if err != nil {
		return fmt.Errorf("must be a whole number, not %.80s", value.Repr(v))
	}
	*n = Int{number, true}
	return nil
}

// Seconds is a length of time, or 0.
type Seconds struct{ time.Duration }

// UnmarshalArg implements bind.Unmarshaler.
func (s *Seconds) UnmarshalArg(v value.Value) error {
	if Is(v) {
		return nil
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(value.Str(v)), 64)
	if err != nil || math.IsNaN(seconds) {
		return fmt.Errorf("must be a number, not %.80s", value.Repr(v))
	}
	s.Duration = time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
	return nil
}
