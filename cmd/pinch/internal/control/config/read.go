package config

import (
	"maps"
	"reflect"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// Read returns a T that is filled from the settings, as bind.Settings does. Beyond that, a field
// may be a Setting, and a name such as "a.b.c" is also found nested at any of its dots, as Salt's returners allow.
func Read[T any](c *Config) T {
	opts := value.NewDict()
	for name := range taggedFields(reflect.ValueOf(new(T)).Elem()) {
		opts.Set(name, dotted(c.Opts, name))
	}
	settings := bind.Settings[T](opts)
	for name, field := range taggedFields(reflect.ValueOf(&settings).Elem()) {
		if setting, ok := field.Addr().Interface().(interface{ describe(string, fault.Place) }); ok {
			setting.describe(name, c.origins[name])
		}
	}
	return settings
}

func taggedFields(settings reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for i := range settings.NumField() {
		declared := settings.Type().Field(i)
		if name, tagged := declared.Tag.Lookup("setting"); tagged {
			fields[name] = settings.Field(i)
		} else if declared.Anonymous {
			maps.Copy(fields, taggedFields(settings.Field(i)))
		}
	}
	return fields
}

func dotted(settings *value.Dict, key string) value.Value {
	v := settings.At(key)
	for i := range len(key) {
		if v == nil && key[i] == '.' {
			v = dotted(settings.DictAt(key[:i]), key[i+1:])
		}
	}
	return v
}

// Setting is the field for a consumer that also asks where the value came from, or that changes it with Config.Set.
type Setting[T any] struct {
	bind.Optional[T]
	Name string
	// Origin is where it was given: a line of a file, or the command line. It is empty for a default.
	Origin fault.Place
}

func (s *Setting[T]) describe(name string, origin fault.Place) { s.Name, s.Origin = name, origin }

// Given reports whether a file or an option sets it.
func (s Setting[T]) Given() bool { return s.Origin.File != "" }

// OnCommandLine reports whether an option sets it.
func (s Setting[T]) OnCommandLine() bool { return s.Origin == commandLine }

var commandLine = fault.Place{File: "command line"}

// Text is the field for a setting that only its consumer validates. A list or a mapping
// becomes text too, so that it is refused there and not taken for a setting that is absent.
type Text string

// UnmarshalArg implements bind.Unmarshaler.
func (t *Text) UnmarshalArg(v value.Value) error {
	*t = Text(value.Str(v))
	return nil
}
