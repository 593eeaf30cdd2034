package docker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/internal/lang/shlex"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

func asCommand(v value.Value, _ reading) (value.Value, error) {
	if items, ok := value.Items(v); ok {
		return value.ListOf(value.Strings(items)...), nil
	}
	words, err := shlex.Split(value.Str(v))
	return value.ListOf(words...), err
}

func asEnvironment(v value.Value, how reading) (value.Value, error) {
	if _, isList := value.Items(v); isList && how.raw {
		return asTexts(v, how)
	}
	pairs, err := pairsOf(v, "=", false)
	variables := value.NewList()
	for name, content := range pairs.All() {
		if content == nil {
			variables.Append(name) // A name alone unsets the image's variable.
		} else {
			variables.Append(value.Str(name) + "=" + value.Str(content))
		}
	}
	return variables, err
}

func asVolumes(v value.Value, how reading) (value.Value, error) {
	volumes := value.NewDict()
	for _, item := range itemsOf(v) {
		if _, err := asPath(item, how); err != nil {
			return nil, err
		}
		volumes.Set(item, value.NewDict())
	}
	return volumes, nil
}

// asBinds also takes {SOURCE: TARGET} and {SOURCE: {bind: TARGET, mode: MODE}}.
func asBinds(v value.Value, _ reading) (value.Value, error) {
	binds := value.NewList()
	for _, item := range itemsOf(v) {
		if value.AsDict(item) == nil {
			binds.Append(value.Str(item))
		}
		for source, target := range value.AsDict(item).All() {
			mode := "rw"
			if details := value.AsDict(target); details != nil {
				if details.At("bind") == nil || details.Has("ro") && details.Has("mode") {
					return nil, fmt.Errorf("'%s' needs bind, and may have either mode or ro", value.Str(source))
				}
				if bind.Truth(details.At("ro")) {
					mode = "ro"
				}
				target, mode = details.At("bind"), cmp.Or(details.StringAt("mode"), mode)
				if propagation := details.StringAt("propagation"); propagation != "" {
					mode += "," + propagation
				}
			}
			binds.Append(value.Str(source) + ":" + value.Str(target) + ":" + mode)
		}
	}
	return binds, nil
}

func asTmpfs(v value.Value, _ reading) (value.Value, error) { return textValues(pairsOf(v, ":", true)) }

func asHosts(v value.Value, how reading) (value.Value, error) {
	pairs, err := pairsOf(v, ":", false)
	var hosts []string
	for name, address := range pairs.All() {
		if address != "host-gateway" {
			err = cmp.Or(err, how.checkAddress(value.Str(address)))
		}
		hosts = append(hosts, value.Str(name)+":"+value.Str(address))
	}
	slices.Sort(hosts)
	return value.ListOf(hosts...), err
}

func asLinks(v value.Value, _ reading) (value.Value, error) {
	links := value.NewList()
	for _, item := range itemsOf(v) {
		if pair := textsOf(item); len(pair) == 2 {
			item = pair[0] + ":" + pair[1]
		}
		pairs, _ := pairsOf(item, ":", true)
		for name, alias := range pairs.All() {
			links.Append(value.Str(name) + ":" + cmp.Or(textOf(alias), value.Str(name)))
		}
	}
	return links, nil
}

// record reads a dict whose keys may be written as the engine or as its Python library has them.
func record(v value.Value, table []option) (*value.Dict, error) {
	given := value.AsDict(repacked(v))
	if given == nil {
		return nil, errors.New("it is not a dictionary")
	}
	return translation{}.readAll(table, given)
}

// records reads items that are such dicts, or texts that split gives the values of, in the order of the table.
func records(v value.Value, table []option, split func(string) []string) (*value.List, error) {
	all := value.NewList()
	for _, item := range itemsOf(v) {
		if text, ok := item.(string); ok {
			parts, given := split(text), value.NewDict()
			if len(parts) != len(table) {
				return nil, fmt.Errorf("'%s' has too few or too many parts", text)
			}
			for i, part := range parts {
				given.Set(table[i].name, strings.TrimSpace(part))
			}
			item = given
		}
		one, err := record(item, table)
		if err != nil {
			return nil, err
		}
		all.Append(one)
	}
	return all, nil
}

func atColons(text string) []string { return strings.Split(text, ":") }

func asRestartPolicy(v value.Value, _ reading) (value.Value, error) {
	if v == false {
		v = "no" // YAML reads an unquoted no as false.
	}
	table := []option{{"Name", "name", "Name", asText}, {"MaximumRetryCount", "", "MaximumRetryCount", asNumber}}
	policies, err := records(repacked(v), table, func(text string) []string {
		name, count, _ := strings.Cut(text, ":")
		return []string{name, cmp.Or(count, "0")}
	})
	if err != nil {
		return nil, err
	}
	if policies.Len() != 1 {
		return nil, errors.New("only one policy is permitted")
	}
	return policies.Items[0], nil
}

func asUlimits(v value.Value, _ reading) (value.Value, error) {
	table := []option{{"name", "Name", "Name", asText}, {"soft", "Soft", "Soft", asNumber}, {"hard", "Hard", "Hard", asNumber}}
	return records(v, table, func(text string) []string {
		name, limits, _ := strings.Cut(text, "=")
		soft, hard, _ := strings.Cut(limits, ":")
		return []string{name, soft, cmp.Or(hard, soft)}
	})
}

func asDevices(v value.Value, _ reading) (value.Value, error) {
	table := []option{
		{"PathOnHost", "", "PathOnHost", asText},
		{"PathInContainer", "", "PathInContainer", asText},
		{"CgroupPermissions", "", "CgroupPermissions", asText},
	}
	return records(v, table, func(text string) []string {
		source, rest, _ := strings.Cut(text, ":")
		target, permissions, _ := strings.Cut(rest, ":")
		return []string{source, cmp.Or(target, source), cmp.Or(permissions, "rwm")}
	})
}

func asWeights(v value.Value, _ reading) (value.Value, error) {
	return records(v, []option{{"Path", "", "Path", asPath}, {"Weight", "", "Weight", asNumber}}, atColons)
}

func asRates(v value.Value, _ reading) (value.Value, error) {
	return records(v, []option{{"Path", "", "Path", asPath}, {"Rate", "", "Rate", asBytes}}, atColons)
}

func asDeviceRequests(v value.Value, _ reading) (value.Value, error) {
	return records(v, []option{
		{"driver", "Driver", "Driver", asText},
		{"count", "Count", "Count", asNumber},
		{"device_ids", "DeviceIDs", "DeviceIDs", asTexts},
		{"capabilities", "Capabilities", "Capabilities", asIs},
		{"options", "Options", "Options", asPairs},
	}, atColons)
}

func asMounts(v value.Value, _ reading) (value.Value, error) {
	return records(v, []option{
		{"type", "Type", "Type", asText},
		{"source", "Source", "Source", asText},
		{"target", "Target", "Target", asText},
		{"read_only", "ReadOnly", "ReadOnly", asFlag},
		{"consistency", "Consistency", "Consistency", asText},
		{"BindOptions", "", "BindOptions", asDict},
		{"VolumeOptions", "", "VolumeOptions", asDict},
		{"TmpfsOptions", "", "TmpfsOptions", asDict},
	}, atColons)
}

func asLogConfig(v value.Value, _ reading) (value.Value, error) {
	return record(v, []option{{"type", "Type", "Type", asText}, {"config", "Config", "Config", asPairs}})
}

func asHealthcheck(v value.Value, _ reading) (value.Value, error) {
	return record(v, []option{
		{"test", "Test", "Test", asHealthTest},
		{"interval", "Interval", "Interval", asNumber},
		{"timeout", "Timeout", "Timeout", asNumber},
		{"retries", "Retries", "Retries", asNumber},
		{"start_period", "StartPeriod", "StartPeriod", asNumber},
		{"start_interval", "StartInterval", "StartInterval", asNumber},
	})
}

func asHealthTest(v value.Value, how reading) (value.Value, error) {
	if command, ok := v.(string); ok {
		return value.ListOf("CMD-SHELL", command), nil
	}
	return asTexts(v, how)
}
