package result

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

// State is one state's result. Its texts are the host's own, not yet escaped.
type State struct {
	Tag                        string
	Module, ID, Name, Function string
	Failed                     bool // The result is False.
	Pending                    bool // The result is None: a preview found something to do.
	Changed                    bool // It has changes, made or predicted.
	Fields                     *value.Dict
}

// Orchestrated returns a state run on the controller in the shape that Salt's runner gives it.
func Orchestrated(r Result) *value.Dict {
	return value.DictOf("data", value.DictOf(r.ID, r.Return), "outputter", "highstate", "retcode", min(r.Retcode, 1))
}

// Unwrapped returns the state run within what Orchestrated gave, and any other value as it is.
func Unwrapped(returned value.Value) value.Value {
	wrapper, _ := returned.(*value.Dict)
	if data := wrapper.DictAt("data"); wrapper.At("outputter") == "highstate" && data.Len() == 1 {
		return data.Values()[0]
	}
	return returned
}

// States reads the return of a state run or an orchestration, in the order in which the states ran.
// It reports false for any other data.
func States(returned value.Value) ([]State, bool) {
	results, ok := Unwrapped(returned).(*value.Dict)
	if !ok {
		return nil, false
	}
	states := make([]State, 0, results.Len())
	for tag, v := range results.All() {
		fields, _ := v.(*value.Dict)
		parts := strings.Split(value.Str(tag), "_|-")
		result, hasResult := fields.Get("result")
		_, isBool := result.(bool)
		hasVerdict := isBool || hasResult && result == nil
		if len(parts) < 4 || !hasVerdict {
			return nil, false
		}
		last := len(parts) - 1
		states = append(states, State{
			Tag: value.Str(tag), Module: parts[0], ID: parts[1], Name: strings.Join(parts[2:last], "_|-"), Function: parts[last],
			Failed: result == false, Pending: result == nil, Changed: value.Truth(fields.At("changes")), Fields: fields,
		})
	}
	slices.SortStableFunc(states, func(a, b State) int {
		return cmp.Compare(number(a.Fields.At("__run_num__")), number(b.Fields.At("__run_num__")))
	})
	return states, true
}

func number(v value.Value) float64 {
	switch x := v.(type) {
	case int64:
		return float64(x)
	case float64:
		if !math.IsNaN(x) && !math.IsInf(x, 0) {
			return x
		}
	case string:
		f, _ := strconv.ParseFloat(strings.TrimSuffix(x, " ms"), 64)
		return number(f)
	}
	return 0
}

// Comment returns what the state said of itself.
func (s State) Comment() string { return strings.TrimSpace(s.Field("comment")) }

// Field returns str() of a field, or "" when it is missing.
func (s State) Field(name string) string {
	if v, ok := s.Fields.Get(name); ok {
		return value.Str(v)
	}
	return ""
}

// FullFunction returns module.function.
func (s State) FullFunction() string { return s.Module + "." + s.Function }

// Milliseconds returns how long the state took.
func (s State) Milliseconds() float64 { return number(s.Fields.At("duration")) }

// Warnings returns the state's warnings, one to a line.
func (s State) Warnings() string {
	return strings.Join(value.Strings(value.OneOrMany(s.Fields.At("warnings"))), "\n")
}

// HostRuns returns, by host, the state runs that are the changes of a step of an orchestration, or nil.
func (s State) HostRuns() *value.Dict {
	changes := s.Fields.DictAt("changes")
	if changes.At("out") == "highstate" {
		return changes.DictAt("ret")
	}
	if nested := changes.DictAt("return"); nested.At("outputter") == "highstate" {
		return nested.DictAt("data")
	}
	return nil
}

// Idle reports whether the state succeeded with nothing to do.
func (s State) Idle() bool {
	// A state that only observes is pending in a preview, but will change nothing.
	willAct := s.Pending && !s.Fields.Has("__observes__")
	return !s.Failed && !willAct && !s.Changed
}

// Counts sorts a run's states. Each is in exactly one count.
type Counts struct {
	OK      int // Had nothing to do.
	Changed int // Changed something or, in a preview, would.
	Failed  int
}

// Count counts states.
func Count(states []State) Counts {
	var c Counts
	for _, s := range states {
		switch {
		case s.Failed:
			c.Failed++
		case s.Idle():
			c.OK++
		default:
			c.Changed++
		}
	}
	return c
}
