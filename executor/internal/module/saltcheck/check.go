package saltcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/nested"
)

// An assertion is what a function's result must be.
type assertion struct {
	Kind      string                     `arg:"assertion"`
	Expected  bind.Optional[value.Value] `arg:"expected_return,alias=expected-return"`
	Section   value.Value                `arg:"assertion_section"`
	Delimiter string                     `arg:"assertion_section_delimiter" default:":"`
}

// A test is an entry of a .tst file.
type test struct {
	Function string        `arg:"module_and_function"`
	Args     []value.Value `arg:"args"`
	Kwargs   *value.Dict   `arg:"kwargs"`
	Pillar   *value.Dict   `arg:"pillar_data,alias=pillar-data"`
	assertion
	Assertions  []value.Value `arg:"assertions"`
	PrintResult bool          `arg:"print_result" default:"true"`
	Details     bool          `arg:"output_details"`
	Skip        bool          `arg:"skip"`
}

// verdict is Pass, Fail or Skip.
func verdict(result *value.Dict) string { return result.StringAt("status")[:4] }

func check(ctx context.Context, h *host.Host, written *value.Dict) *value.Dict {
	started := time.Now()
	t, err := bind.Strict(test{Details: bind.Settings[settings](h.Opts).Details}, value.Args{Keywords: written})
	result := value.DictOf("status", "Skip")
	if err == nil && !t.Skip {
		result, err = t.run(ctx, h)
	}
	if err != nil {
		result = value.DictOf("status", "Fail - invalid test: "+err.Error())
	}
	result.Set("duration", rounded(time.Since(started).Seconds()))
	return result
}

func (t test) run(ctx context.Context, h *host.Host) (*value.Dict, error) {
	args := value.Args{Positional: t.Args, Keywords: t.Kwargs}
	if t.Pillar.Len() > 0 {
		args = args.With("pillar", t.Pillar)
	}
	if _, err := h.FindFunction(ctx, t.Function); err != nil {
		return nil, err
	}
	outcome, err := h.Invoke(ctx, t.Function, args)
	switch {
	case err != nil:
		return value.DictOf("status", "Fail: "+err.Error()), nil
	case t.Function == "saltcheck.state_apply" && outcome.Retcode != 0:
		return value.DictOf("status", "Fail: the states failed"), nil
	case t.Function == "saltcheck.state_apply":
		return value.DictOf("status", "Pass"), nil
	case len(t.Assertions) == 0:
		return t.evaluate(t.assertion, outcome.Value)
	}
	result, status := value.NewDict(), "Pass"
	for i, written := range t.Assertions {
		keywords, _ := written.(*value.Dict)
		a, err := bind.Strict(assertion{}, value.Args{Keywords: keywords})
		one, judgeErr := t.evaluate(a, outcome.Value)
		if err = cmp.Or(err, judgeErr); err != nil {
			return nil, err
		}
		result.Set("assertion"+strconv.Itoa(i+1), one)
		if verdict(one) != "Pass" {
			status = "Fail"
		}
	}
	result.Set("status", status)
	return result, nil
}

// kinds gives each assertion's sign, and its complaint about %[1]s, the expected value, and %[2]s, the returned one.
var kinds = map[string][2]string{
	"assertEqual": {"==", "%[1]s is not equal to %[2]s"}, "assertNotEqual": {"!=", "%[1]s is equal to %[2]s"},
	"assertIn": {"IN", "%[1]s not found in %[2]s"}, "assertNotIn": {"NOT IN", "%[1]s was found in %[2]s"},
	"assertGreater": {">", "%[1]s is not greater than %[2]s"}, "assertGreaterEqual": {">=", "%[1]s is less than %[2]s"},
	"assertLess": {"<", "%[1]s is not less than %[2]s"}, "assertLessEqual": {"<=", "%[1]s is greater than %[2]s"},
	"assertTrue": {"True is", "%[2]s not True"}, "assertFalse": {"False is", "%[2]s not False"},
	"assertEmpty": {"IS EMPTY", "%[2]s is not empty"}, "assertNotEmpty": {"IS NOT EMPTY", "%[2]s is empty"},
}

func (t test) evaluate(a assertion, returned value.Value) (*value.Dict, error) {
	kind, known := kinds[a.Kind]
	if !known {
		return nil, fmt.Errorf("there is no assertion '%s'", a.Kind)
	}
	if strings.Contains(kind[1], "[1]") && !a.Expected.Set {
		return nil, errors.New(a.Kind + " needs expected_return")
	}
	if a.Section != nil {
		var found bool
		if returned, found = nested.Traverse(returned, a.Section, a.Delimiter); !found {
			returned = false
		}
	}
	shown, result := value.Str(returned), value.DictOf("status", "Pass")
	if !t.PrintResult {
		shown = "hidden"
	}
	if holds, err := a.holds(returned); err != nil {
		result.Set("status", "Fail: "+err.Error())
	} else if !holds && t.PrintResult {
		result.Set("status", "Fail: "+fmt.Sprintf(kind[1], value.Str(a.Expected.Value), shown))
	} else if !holds {
		result.Set("status", "Fail: "+a.Kind+" does not hold")
	}
	if t.Details {
		args, _ := pyjson.Dump(value.ListOf(t.Args...), pyjson.Options{})
		result.Set("module.function [args]", t.Function+" "+args)
		result.Set("saltcheck assertion", strings.TrimPrefix(value.Str(a.Expected.Value)+" "+kind[0]+" "+shown, "None "))
	}
	return result, nil
}

func (a assertion) holds(returned value.Value) (bool, error) {
	switch a.Kind {
	case "assertTrue":
		return returned == true, nil
	case "assertFalse":
		return returned == false, nil
	case "assertEmpty", "assertNotEmpty":
		return value.Truth(returned) == (a.Kind == "assertNotEmpty"), nil
	case "assertIn", "assertNotIn":
		if text, ok := returned.(string); ok {
			return strings.Contains(text, value.Str(a.Expected.Value)) == (a.Kind == "assertIn"), nil
		}
		items, ok := value.Iterate(returned)
		if !ok {
			return false, fmt.Errorf("nothing can be in a %s", value.TypeName(returned))
		}
		return value.Contains(slices.Collect(items), a.Expected.Value) == (a.Kind == "assertIn"), nil
	case "assertEqual", "assertNotEqual":
		return value.Equal(asTypeOf(returned, a.Expected.Value), returned) == (a.Kind == "assertEqual"), nil
	}
	// As in Salt, it is the expected value that must be greater or less.
	order, err := value.Compare(asTypeOf(returned, a.Expected.Value), returned)
	if order == 0 {
		return strings.HasSuffix(a.Kind, "Equal"), err
	}
	return (order > 0) == strings.Contains(a.Kind, "Greater"), err
}

// asTypeOf converts what was written in a test to the type that the function returned, where it can.
func asTypeOf(returned, expected value.Value) value.Value {
	switch text := value.Str(expected); returned.(type) {
	case string:
		return text
	case bool:
		return value.Truth(expected) && text != "False"
	case int64, float64:
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		} else if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f
		}
	}
	return expected
}
