package library

import (
	"context"
	"fmt"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

// loadYAML reads one document.
type loadYAML struct {
	host.Pure
	Text  string `arg:"text,required"`
	Octal bool   `arg:"octal"` // Read 0644 as Salt's serializer does.
}

func (f loadYAML) Run(context.Context, *host.Host) (value.Value, error) {
	if f.Octal {
		return yaml.LoadOctal(f.Text)
	}
	return yaml.Load(f.Text)
}

// dumpYAML writes one document. The options are PyYAML's.
type dumpYAML struct {
	host.Pure
	Packed        value.Value `arg:"packed,required"` // As _Packer in salt/utils/yaml.py makes it.
	Flow          value.Value `arg:"default_flow_style"`
	Indent        int         `arg:"indent"`
	Width         int         `arg:"width"`
	AllowUnicode  bool        `arg:"allow_unicode"`
	ExplicitStart bool        `arg:"explicit_start"`
	ExplicitEnd   bool        `arg:"explicit_end"`
	DefaultStyle  string      `arg:"default_style"`
}

func (f dumpYAML) Run(context.Context, *host.Host) (value.Value, error) {
	data, err := new(unpacker).unpack(f.Packed)
	if err != nil {
		return nil, err
	}
	options := yaml.Options{
		Indent: f.Indent, Width: f.Width, AllowUnicode: f.AllowUnicode,
		ExplicitStart: f.ExplicitStart, ExplicitEnd: f.ExplicitEnd, DefaultStyle: f.DefaultStyle,
	}
	if value.Truth(f.Flow) {
		options.Flow = yaml.FlowAlways
	} else if f.Flow != nil {
		options.Flow = yaml.FlowNever
	}
	return yaml.Dump(data, options)
}

// An unpacker restores what does not cross by value: the order of keys, dates, and
// the lists and dicts that occur twice, which YAML writes with an anchor.
type unpacker struct {
	containers []value.Value // In the order in which they begin.
}

func (u *unpacker) unpack(packed value.Value) (value.Value, error) {
	switch packed := packed.(type) {
	case value.Tuple:
		return u.marked(packed)
	case *value.List:
		list := value.NewList()
		u.containers = append(u.containers, list)
		for _, item := range packed.Items {
			v, err := u.unpack(item)
			if err != nil {
				return nil, err
			}
			list.Append(v)
		}
		return list, nil
	case *value.Dict:
		dict := &value.Dict{Ordered: true}
		u.containers = append(u.containers, dict)
		for key, item := range packed.All() {
			v, err := u.unpack(item)
			if err != nil {
				return nil, err
			}
			dict.Set(key, v)
		}
		return dict, nil
	}
	return packed, nil
}

// marked reads a tuple of one item: the text of a date, or the number of an earlier container.
func (u *unpacker) marked(mark value.Tuple) (value.Value, error) {
	if len(mark) == 1 {
		switch item := mark[0].(type) {
		case string:
			return date(item), nil
		case int64:
			if item >= 0 && item < int64(len(u.containers)) {
				return u.containers[item], nil
			}
		}
	}
	return nil, fmt.Errorf("%s marks neither a date nor an earlier list or dict", value.Repr(mark))
}

// A date is Python's text for a date, with or without a time.
type date string

func (date) TypeName() string { return "date" }
func (d date) Repr() string   { return string(d) }
