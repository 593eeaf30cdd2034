package bind

import (
	"reflect"

	"pinch/internal/lang/value"
)

// Settings returns a T that is filled from Salt's opts. Each consumer of settings declares those that it reads:
//
//	type options struct {
//		Failhard bool   `setting:"failhard"`
//		Top      string `setting:"state_top" default:"top.sls"`
//	}
//
// Fields have the types that arguments may have, and an embedded struct adds its own. Settings are
// validated where they are loaded, so one that is absent, or does not fit, leaves its field at the default.
// A test of package config holds every `setting` tag to the table of settings.
func Settings[T any](opts *value.Dict) T {
	var settings T
	fillSettings(reflect.ValueOf(&settings).Elem(), opts)
	return settings
}

func fillSettings(target reflect.Value, opts *value.Dict) {
	for i := range target.NumField() {
		declared, field := target.Type().Field(i), target.Field(i)
		name, tagged := declared.Tag.Lookup("setting")
		if !tagged {
			if declared.Anonymous {
				fillSettings(field, opts)
			}
			continue
		}
		given := opts.At(name)
		if field.Kind() == reflect.Bool && given != nil {
			given = value.Truth(given) // Salt reads a setting so: any text but an empty one is true.
		}
		if given != nil && assign(field, given) == nil {
			continue
		}
		field.SetZero()
		if fallback := declared.Tag.Get("default"); fallback != "" {
			_ = assign(field, defaultValue(field, Param{Default: fallback})) // The same test reads each default.
		}
	}
}
