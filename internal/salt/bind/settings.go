package bind

import (
	"reflect"
	"slices"
	"sync"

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
	target := reflect.ValueOf(&settings).Elem()
	for _, s := range settingsOf(target.Type()) {
		s.fill(target.FieldByIndex(s.index), opts.At(s.name))
	}
	return settings
}

// A setting is one tagged field.
type setting struct {
	name     value.Value
	index    []int
	fallback string
}

// knownSettings spares a function that a template calls thousands of times the reading of tags.
var knownSettings sync.Map

func settingsOf(t reflect.Type) []setting {
	if known, ok := knownSettings.Load(t); ok {
		return known.([]setting)
	}
	settings := appendSettings(nil, t, nil)
	knownSettings.Store(t, settings)
	return settings
}

func appendSettings(settings []setting, t reflect.Type, within []int) []setting {
	for i := range t.NumField() {
		field, index := t.Field(i), append(slices.Clone(within), i)
		if name, tagged := field.Tag.Lookup("setting"); tagged {
			settings = append(settings, setting{name: name, index: index, fallback: field.Tag.Get("default")})
		} else if field.Anonymous {
			settings = appendSettings(settings, field.Type, index)
		}
	}
	return settings
}

func (s setting) fill(field reflect.Value, given value.Value) {
	if given != nil {
		if field.Kind() == reflect.Bool {
			given = value.Truth(given) // Salt reads a setting so: any text but an empty one is true.
		}
		if assign(field, given) == nil {
			return
		}
		field.SetZero()
	}
	if s.fallback != "" {
		_ = assign(field, defaultValue(field, Param{Default: s.fallback})) // The same test reads each default.
	}
}
