package bind

import (
	"fmt"
	"io/fs"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
)

// Unmarshaler is a field type that reads its own argument. It is never given
// None. Its error continues "argument 'x' ", as in "must be a list".
type Unmarshaler interface {
	UnmarshalArg(v value.Value) error
}

// Optional is an argument whose absence means something other than its zero value.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns an Optional that is set.
func Some[T any](v T) Optional[T] { return Optional[T]{v, true} }

// Or returns the value, or fallback when none was given.
func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

func (o *Optional[T]) assignOptional(v value.Value) error {
	field := reflect.ValueOf(&o.Value).Elem()
	o.Set = v != nil || field.Kind() == reflect.Interface
	return assign(field, v)
}

// Path is a file name in which a leading ~ or ~user has been expanded.
type Path string

// UnmarshalArg implements Unmarshaler.
func (p *Path) UnmarshalArg(v value.Value) error {
	text, err := toString(v)
	*p = Path(homedir.Expand(text))
	return err
}

// Mode is Unix permission bits. Users write it in octal digits, as a number or as text.
type Mode uint32

// UnmarshalArg implements Unmarshaler.
func (m *Mode) UnmarshalArg(v value.Value) error {
	digits := strings.TrimPrefix(strings.Trim(value.Str(v), `'"`), "0o")
	n, err := strconv.ParseUint(digits, 8, 12)
	if err != nil {
		return fmt.Errorf("must be an octal mode such as 644, not %s", value.Repr(v))
	}
	*m = Mode(n)
	return nil
}

// String gives the four digits that Salt reports, such as 0644.
func (m Mode) String() string { return fmt.Sprintf("%04o", uint32(m)) }

var specialBits = [...]struct {
	unix Mode
	file fs.FileMode
}{{0o4000, fs.ModeSetuid}, {0o2000, fs.ModeSetgid}, {0o1000, fs.ModeSticky}}

// FileMode converts m for the os package.
func (m Mode) FileMode() fs.FileMode {
	mode := fs.FileMode(m) & fs.ModePerm
	for _, bit := range specialBits {
		if m&bit.unix != 0 {
			mode |= bit.file
		}
	}
	return mode
}

// ModeOf is the reverse of Mode.FileMode.
func ModeOf(mode fs.FileMode) Mode {
	m := Mode(mode.Perm())
	for _, bit := range specialBits {
		if mode&bit.file != 0 {
			m |= bit.unix
		}
	}
	return m
}

// DefaultValue reads the `default` tag: a whole number, true, false or text. Without one it is None.
func (p Param) DefaultValue() value.Value {
	if n, err := strconv.ParseInt(p.Default, 10, 64); err == nil && strconv.FormatInt(n, 10) == p.Default {
		return n
	}
	switch p.Default {
	case "":
		return nil
	case "true", "false":
		return p.Default == "true"
	}
	return p.Default
}

func assign(field reflect.Value, v value.Value) error {
	switch target := field.Addr().Interface().(type) {
	case interface{ assignOptional(value.Value) error }:
		return target.assignOptional(v)
	case *value.Value:
		*target = v
		return nil
	case *bool:
		*target = Truth(v)
		return nil
	}
	if v == nil {
		return nil
	}
	var err error
	switch target := field.Addr().Interface().(type) {
	case Unmarshaler:
		err = target.UnmarshalArg(v)
	case *string:
		*target, err = toString(v)
	case *int, *int64:
		err = assignInt(field, v)
	case *float64:
		*target, err = toFloat(v)
	case *time.Duration:
		var seconds float64
		seconds, err = toFloat(v)
		*target = time.Duration(min(seconds, math.MaxInt32) * float64(time.Second))
	case *[]value.Value:
		*target = value.OneOrMany(v)
	case *[]string:
		*target, err = toStrings(v)
	case **value.Dict:
		*target, err = toDict(v)
	default:
		panic("bind: cannot fill a " + field.Type().String())
	}
	return err
}

func wrongType(want string, v value.Value) error {
	if _, isText := v.(string); isText {
		return fmt.Errorf("must be %s, not %.80s", want, value.Repr(v))
	}
	return fmt.Errorf("must be %s, not a %s", want, value.TypeName(v))
}

func toString(v value.Value) (string, error) {
	switch v := v.(type) {
	case value.Bytes:
		return string(v), nil
	case *value.List, value.Tuple, *value.Dict, *value.Set:
		return "", wrongType("text", v)
	}
	return value.Str(v), nil
}

func toStrings(v value.Value) ([]string, error) {
	texts := []string{}
	for _, item := range value.OneOrMany(v) {
		text, err := toString(item)
		if err != nil {
			return nil, fmt.Errorf("must hold only text, not a %s", value.TypeName(item))
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// Truth takes Python's truth, but reads a quoted "False" as its author meant it.
func Truth(v value.Value) bool {
	if text, ok := v.(string); ok {
		switch strings.ToLower(text) {
		case "false", "no", "off", "0", "none":
			return false
		}
	}
	return value.Truth(v)
}

func assignInt(field reflect.Value, v value.Value) error {
	n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimSpace(value.Str(v)), ".0"), 10, 64)
	if err != nil || field.OverflowInt(n) {
		return wrongType("a whole number", v)
	}
	field.SetInt(n)
	return nil
}

func toFloat(v value.Value) (float64, error) {
	f, err := strconv.ParseFloat(strings.TrimSpace(value.Str(v)), 64)
	if err != nil || math.IsNaN(f) {
		return 0, wrongType("a number", v)
	}
	return f, nil
}

func toDict(v value.Value) (*value.Dict, error) {
	if d, ok := v.(*value.Dict); ok {
		return d, nil
	}
	items, ok := value.Items(v)
	if !ok {
		return nil, wrongType("a dict", v)
	}
	merged := value.NewDict()
	for _, item := range items {
		d, ok := item.(*value.Dict)
		if !ok {
			return nil, fmt.Errorf("must be a dict or a list of dicts, but holds a %s", value.TypeName(item))
		}
		merged.Update(d)
	}
	return merged, nil
}
