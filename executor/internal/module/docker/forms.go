package docker

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// A form reads an argument in each way that users write it, and gives what the engine takes.
type form func(v value.Value, how reading) (value.Value, error)

// reading is how one argument is to be read.
type reading struct {
	// raw is for an argument in skip_translate, which is written as Docker's Python library takes it.
	raw            bool
	checkAddresses bool
}

func (how reading) checkAddress(address string) error {
	if _, err := netip.ParseAddr(address); err != nil && how.checkAddresses {
		return fmt.Errorf("'%s' is not a valid IP address", address)
	}
	return nil
}

// itemsOf takes a list, or a text with commas.
func itemsOf(v value.Value) []value.Value {
	if items, ok := value.Items(v); ok {
		return items
	}
	if value.AsDict(v) != nil {
		return []value.Value{v}
	}
	var items []value.Value
	for item := range strings.SplitSeq(textOf(v), ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// repacked turns a list of dicts with one key each into a dict, and leaves anything else.
func repacked(v value.Value) value.Value {
	dicts := dictsOf(v)
	if len(dicts) == 0 {
		return v
	}
	all := value.NewDict()
	for _, d := range dicts {
		if d.Len() != 1 {
			return v
		}
		all.Update(d)
	}
	return all
}

// pairsOf takes a dict, or items that are dicts or KEY<separator>VALUE. A key alone gets None if bare allows it.
func pairsOf(v value.Value, separator string, bare bool) (*value.Dict, error) {
	pairs := value.NewDict()
	for i, item := range itemsOf(v) {
		if d := value.AsDict(item); d != nil {
			for key, v := range d.All() {
				pairs.Set(value.Str(key), v)
			}
			continue
		}
		key, text, found := strings.Cut(value.Str(item), separator)
		switch {
		case found:
			pairs.Set(strings.TrimSpace(key), strings.TrimSpace(text))
		case bare:
			pairs.Set(key, nil)
		default:
			// The item may be a part of a secret, so it is not quoted.
			return nil, fmt.Errorf("item %d is not a key%svalue pair", i+1, separator)
		}
	}
	return pairs, nil
}

func asIs(v value.Value, _ reading) (value.Value, error) { return v, nil }

func asText(v value.Value, _ reading) (value.Value, error) { return value.Str(v), nil }

func asFlag(v value.Value, _ reading) (value.Value, error) { return bind.Truth(v), nil }

func asNumber(v value.Value, _ reading) (value.Value, error) {
	if f, ok := v.(float64); ok {
		return int64(f), nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(value.Str(v)), 10, 64)
	if err != nil {
		return nil, fmt.Errorf("'%s' is not an integer", value.Str(v))
	}
	return n, nil
}

// asBytes takes a number, or a text such as 512m or 1.5GB.
func asBytes(v value.Value, _ reading) (value.Value, error) {
	text, unit := strings.TrimSuffix(strings.ToLower(value.Str(v)), "b"), 1.0
	for i, suffix := range []string{"k", "m", "g"} {
		if digits, found := strings.CutSuffix(text, suffix); found {
			text, unit = digits, float64(int64(1024)<<(10*i))
			break
		}
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return nil, fmt.Errorf("'%s' is not a number of bytes, with or without k, m or g", value.Str(v))
	}
	return int64(n * unit), nil
}

func asTexts(v value.Value, _ reading) (value.Value, error) {
	return value.ListOf(value.Strings(itemsOf(v))...), nil
}

func asDict(v value.Value, _ reading) (value.Value, error) {
	if d := value.AsDict(repacked(v)); d != nil {
		return d, nil
	}
	return nil, errors.New("it is not a dictionary")
}

func textValues(pairs *value.Dict, err error) (value.Value, error) {
	texts := value.NewDict()
	for key, v := range pairs.All() {
		texts.Set(key, textOf(v))
	}
	return texts, err
}

func asPairs(v value.Value, _ reading) (value.Value, error) {
	return textValues(pairsOf(v, "=", false))
}

func asLabels(v value.Value, _ reading) (value.Value, error) {
	return textValues(pairsOf(v, "=", true))
}

func asAddress(v value.Value, how reading) (value.Value, error) {
	return value.Str(v), how.checkAddress(value.Str(v))
}

func asAddresses(v value.Value, how reading) (value.Value, error) {
	for _, address := range itemsOf(v) {
		if err := how.checkAddress(value.Str(address)); err != nil {
			return nil, err
		}
	}
	return asTexts(v, how)
}

func asPath(v value.Value, _ reading) (value.Value, error) {
	if !path.IsAbs(value.Str(v)) {
		return nil, fmt.Errorf("'%s' is not an absolute path", value.Str(v))
	}
	return v, nil
}

// An option is an argument that becomes one field of a request.
type option struct {
	name, alias string
	field       string
	form        form
}

// readOptions moves the arguments that the table has from given to a new dict, under their fields.
func (t translation) readOptions(table []option, given *value.Dict) (*value.Dict, error) {
	fields := value.NewDict()
	skipped := value.Strings(itemsOf(t.SkipTranslate))
	for _, o := range table {
		v, _ := given.Delete(o.name)
		for alias := range strings.FieldsSeq(o.alias) {
			other, _ := given.Delete(alias)
			if v == nil {
				v = other
			} else if other != nil && !t.IgnoreCollisions {
				return nil, fault.Argument.Errorf("'%s' is an alias for '%s', they cannot both be used", alias, o.name).About(alias)
			}
		}
		if v == nil {
			continue
		}
		raw := t.SkipTranslate == true || slices.Contains(skipped, o.name)
		field, err := o.form(v, reading{raw: raw, checkAddresses: t.ValidateIPAddrs && !raw})
		if err != nil {
			return nil, fault.Argument.Errorf("argument '%s' is wrong: %w", o.name, err).About(o.name)
		}
		fields.Set(o.field, value.DeepCopy(field))
	}
	return fields, nil
}

// readAll is readOptions where the table is all that may be given. It leaves given as it is.
func (t translation) readAll(table []option, given *value.Dict) (*value.Dict, error) {
	rest := under(given, nil)
	fields, err := t.readOptions(table, rest)
	return fields, cmp.Or(err, refuseRest(rest))
}

// refuseRest fails for arguments that no table has taken.
func refuseRest(rest *value.Dict) error {
	for _, name := range value.Strings(rest.Keys()) {
		if !strings.HasPrefix(name, "__") {
			return fault.Argument.Errorf("argument '%s' is not supported", name).About(name)
		}
	}
	return nil
}

// translation is the arguments that say how the others are read.
type translation struct {
	// Arguments that are written as Docker's Python library takes them, or True for all.
	SkipTranslate    value.Value `arg:"skip_translate"`
	IgnoreCollisions bool        `arg:"ignore_collisions"`                // Let an argument win over its alias, instead of failing.
	ValidateIPAddrs  bool        `arg:"validate_ip_addrs" default:"true"` // Refuse addresses that are not well formed.
}

func (t translation) skips(names ...string) bool {
	listed := func(name string) bool { return value.Contains(itemsOf(t.SkipTranslate), name) }
	return t.SkipTranslate == true || slices.ContainsFunc(names, listed)
}
