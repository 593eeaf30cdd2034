package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/pyre"
	"pinch/internal/lang/value"
)

// converter checks a value and returns it in the one form that consumers
// read. Its errors name the type of a wrong value, since that may be a password.
type converter func(value.Value) (value.Value, error)

func mustBe(what string, v value.Value) error {
	return fmt.Errorf("must be %s, but is of type %s", what, value.TypeName(v))
}

func anything(v value.Value) (value.Value, error) { return v, nil }

func text(v value.Value) (value.Value, error) {
	switch value.TypeName(v) {
	case "str", "int", "float":
		return value.Str(v), nil
	}
	return nil, mustBe("text", v)
}

func boolean(v value.Value) (value.Value, error) {
	switch strings.ToLower(value.Str(v)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return nil, errors.New("must be True or False")
}

func textOrBoolean(v value.Value) (value.Value, error) {
	if _, ok := v.(bool); ok {
		return v, nil
	}
	return text(v)
}

// interpreter also takes a mapping. That names none, and is a formula's data for config.get.
func interpreter(v value.Value) (value.Value, error) {
	if _, isData := v.(*value.Dict); isData {
		return v, nil
	}
	return textOrBoolean(v)
}

func count(v value.Value) (value.Value, error) {
	n, err := strconv.ParseUint(value.Str(v), 10, 31)
	if err != nil {
		return nil, fmt.Errorf("must be a whole number from 0 to %d", math.MaxInt32)
	}
	return int64(n), nil
}

func port(v value.Value) (value.Value, error) {
	n, err := strconv.ParseUint(value.Str(v), 10, 16)
	if err != nil || n == 0 {
		return nil, errors.New("must be a port number from 1 to 65535")
	}
	return int64(n), nil
}

func seconds(v value.Value) (value.Value, error) {
	if n, err := count(v); err == nil {
		return n, nil
	}
	if f, err := strconv.ParseFloat(value.Str(v), 64); err == nil && f >= 0 && f <= math.MaxInt32 {
		return f, nil
	}
	return nil, fmt.Errorf("must be a number from 0 to %d", math.MaxInt32)
}

func oneOf(choices ...string) converter {
	return func(v value.Value) (value.Value, error) {
		if slices.Contains(choices, value.Str(v)) {
			return value.Str(v), nil
		}
		return nil, fmt.Errorf("%s is not supported; use %s", value.Repr(v), strings.TrimPrefix(strings.Join(choices, ", "), ", "))
	}
}

func stateOutput(v value.Value) (value.Value, error) {
	mode := strings.ToLower(value.Str(v))
	_, err := oneOf("full", "terse", "mixed", "changes", "filter")(strings.TrimSuffix(mode, "_id"))
	return mode, err
}

func each(convert converter) converter {
	return func(v value.Value) (value.Value, error) {
		list := value.NewList()
		for _, item := range value.OneOrMany(v) {
			converted, err := convert(item)
			if err != nil {
				return nil, err
			}
			list.Append(converted)
		}
		return list, nil
	}
}

func eachOneOf(choices ...string) converter { return each(oneOf(choices...)) }

func texts(v value.Value) (value.Value, error) {
	list, err := each(text)(v)
	if err != nil {
		return nil, errors.New("must be text or a list of texts")
	}
	return list, nil
}

func textOrTexts(v value.Value) (value.Value, error) {
	if _, ok := v.(string); ok {
		return v, nil
	}
	return texts(v)
}

func commaList(v value.Value) (value.Value, error) {
	if _, ok := value.Items(v); !ok {
		v = value.From(strings.FieldsFunc(value.Str(v), func(r rune) bool { return r == ',' }))
	}
	return each(func(item value.Value) (value.Value, error) { return strings.TrimSpace(value.Str(item)), nil })(v)
}

func regexes(v value.Value) (value.Value, error) {
	return each(func(item value.Value) (value.Value, error) {
		_, err := pyre.Compile(value.Str(item), 0)
		return value.Str(item), err
	})(v)
}

func mapping(v value.Value) (value.Value, error) {
	if _, ok := v.(*value.Dict); !ok {
		return nil, mustBe("a mapping", v)
	}
	return v, nil
}

func dictBy(convert func(key string, v value.Value) (value.Value, error)) converter {
	return func(v value.Value) (value.Value, error) {
		d, ok := v.(*value.Dict)
		if !ok {
			return nil, mustBe("a mapping", v)
		}
		converted := value.NewDict()
		for key, item := range d.All() {
			item, err := convert(value.Str(key), item)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", value.Str(key), err)
			}
			converted.SetAtLine(value.Str(key), item, d.Line(key))
		}
		return converted, nil
	}
}

func dictOf(convert converter) converter {
	return dictBy(func(_ string, v value.Value) (value.Value, error) { return convert(v) })
}

func roots(v value.Value) (value.Value, error) {
	if _, ok := v.(*value.Dict); !ok {
		return nil, mustBe("a mapping of environments to folders, such as {base: [/srv/salt]}", v)
	}
	return dictOf(texts)(v)
}

// ControllersOwn are the settings of Python that cannot be given to one host.
var ControllersOwn = []string{"python_path", "ext_pillar", "module_dirs", "states_dirs", "grains_dirs", "render_dirs"}

func minionOpts(v value.Value) (value.Value, error) {
	return dictBy(func(name string, v value.Value) (value.Value, error) {
		if slices.Contains(ControllersOwn, name) {
			return unsupported("only the controller reads it, from the top of its file")(v)
		}
		return Check(name, v)
	})(v)
}

func unsupported(reason string) converter {
	return func(v value.Value) (value.Value, error) {
		if value.Truth(v) {
			return nil, fmt.Errorf("is not supported: %s", reason)
		}
		return v, nil
	}
}

// Check validates one setting and returns it in its normal form. None gives the
// default, and a key that pinch does not read passes as it is.
func Check(name string, v value.Value) (value.Value, error) {
	k, ok := keysByName()[name]
	switch {
	case !ok:
		return v, nil
	case v == nil:
		return value.DeepCopy(value.From(k.fallback)), nil
	}
	return k.convert(v)
}
