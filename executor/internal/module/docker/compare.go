package docker

import (
	"path"
	"slices"
	"strings"

	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
)

// differences compares a container with another, real or foretold, that is made from the spec.
// It looks at the fields that an argument can set, so that one which a later engine adds replaces nothing.
func (s spec) differences(old container, wanted *value.Dict) *value.Dict {
	found := value.NewDict()
	for _, section := range []struct {
		name  string
		table []option
		given *value.Dict
	}{{"Config", configOptions, s.config}, {"HostConfig", hostOptions, s.hostConfig}} {
		fields := value.Strings(section.given.Keys())
		for _, o := range section.table {
			fields = append(fields, o.field)
		}
		slices.Sort(fields)
		for _, field := range slices.Compact(fields) {
			before, after := old.DictAt(section.name).At(field), wanted.DictAt(section.name).At(field)
			// The engine makes these two up where none is given.
			if field == "Hostname" || field == "MacAddress" {
				after = section.given.At(field)
				if !value.Truth(after) || field == "MacAddress" && old.hasMAC(value.Str(after)) {
					continue
				}
			}
			if value.Equal(canonical(field, before), canonical(field, after)) {
				continue
			}
			if after == nil {
				after = unset(field, before)
			}
			if field == "Env" {
				before, after = hiddenVariables(before, after), hiddenVariables(after, before)
			}
			within(found, section.name).Set(field, state.Change(before, after))
		}
	}
	return found
}

// unset is what the engine shows for a field that is not given, which a preview has to foretell.
func unset(field string, like value.Value) value.Value {
	switch field {
	case "StopTimeout", "MemorySwappiness", "PidsLimit", "Init", "OomKillDisable": // The API leaves these out.
		return nil
	}
	switch like.(type) {
	case int64:
		return int64(0)
	case string:
		return ""
	case bool:
		return false
	}
	return nil
}

// hiddenVariables names the variables that others lacks or has with another value. The values may be secrets.
func hiddenVariables(variables, others value.Value) *value.List {
	var names []string
	for _, variable := range textsOf(variables) {
		if !slices.Contains(textsOf(others), variable) {
			names = append(names, variableName(variable)+"=<hidden>")
		}
	}
	slices.Sort(names)
	return value.ListOf(names...)
}

// canonical gives one value for all the ways to write a field that mean the same.
func canonical(field string, v value.Value) value.Value {
	switch field {
	case "StopTimeout": // 0 is not the default.
		return v
	case "MemorySwappiness":
		if v == int64(-1) {
			return nil
		}
		return v
	case "PidsLimit":
		if limit, _ := v.(int64); limit < 0 {
			return nil
		}
	case "NetworkMode":
		if v == "default" {
			return "bridge"
		}
	case "WorkingDir":
		return path.Clean("/" + textOf(v))
	case "RestartPolicy":
		if name := value.AsDict(v).StringAt("Name"); name == "" || name == "no" {
			return nil
		}
		return withoutZeros(v)
	case "Healthcheck", "LogConfig", "Mounts", "DeviceRequests":
		return withoutZeros(v)
	case "Env", "Binds", "ExtraHosts", "SecurityOpt", "GroupAdd", "Links", "CapAdd", "CapDrop", "Ulimits":
		return sortedItems(field, v)
	}
	if !value.Truth(v) {
		return nil
	}
	return v
}

// sortedItems is canonical for a list whose order means nothing.
func sortedItems(field string, v value.Value) value.Value {
	items, _ := value.Items(v)
	texts := value.Strings(items)
	for i, text := range texts {
		switch field {
		case "CapAdd", "CapDrop":
			texts[i] = strings.TrimPrefix(strings.ToUpper(text), "CAP_")
		case "Links": // The engine writes /db:/web/alias for db:alias.
			name, alias, _ := strings.Cut(text, ":")
			texts[i] = path.Base(name) + ":" + path.Base(alias)
		case "Ulimits":
			limit := value.AsDict(items[i])
			texts[i] = textOf(limit.At("Name")) + "=" + textOf(limit.At("Soft")) + ":" + textOf(limit.At("Hard"))
		}
	}
	slices.Sort(texts)
	return value.ListOf(slices.Compact(texts)...)
}

// withoutZeros drops the fields that the engine writes out or omits as it likes.
func withoutZeros(v value.Value) value.Value {
	if items, ok := value.Items(v); ok {
		kept := value.NewList()
		for _, item := range items {
			kept.Append(withoutZeros(item))
		}
		v = kept
	} else if d := value.AsDict(v); d != nil {
		kept := value.NewDict()
		for key, item := range d.All() {
			if item = withoutZeros(item); item != nil {
				kept.Set(key, item)
			}
		}
		v = kept
	}
	if !value.Truth(v) {
		return nil
	}
	return v
}
