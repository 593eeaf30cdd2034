// Package serialize writes and reads data as Salt's serializers do.
// It turns values into text and back, and touches nothing.
package serialize

import (
	"errors"
	"fmt"
	"strings"

	"pinch/internal/lang/jinja"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/nested"
	"pinch/internal/salt/yaml"
)

type yamlOptions struct {
	Flow          value.Value `arg:"default_flow_style" default:"false"`
	Indent        int         `arg:"indent"`
	Width         int         `arg:"width"`
	AllowUnicode  bool        `arg:"allow_unicode"`
	SortKeys      bool        `arg:"sort_keys" default:"true"`
	ExplicitStart bool        `arg:"explicit_start"`
	ExplicitEnd   bool        `arg:"explicit_end"`
	DefaultStyle  string      `arg:"default_style"`
}

type jsonOptions struct {
	Indent     value.Value `arg:"indent" default:"2"`
	SortKeys   bool        `arg:"sort_keys" default:"true"`
	ASCII      bool        `arg:"ensure_ascii"`
	Separators []string    `arg:"separators"`
}

// Dump writes data in a format. options are those of the Python library behind it.
// unicode lets YAML hold other alphabets unescaped.
func Dump(format string, data value.Value, options *value.Dict, unicode bool) (string, error) {
	args := value.Args{Keywords: options}
	switch format {
	case "yaml":
		return dumpYAML(data, args, unicode)
	case "json":
		return dumpJSON(data, args)
	case "configparser":
		return dumpConfig(data, args)
	case "plist":
		return dumpPlist(data, args)
	}
	dump := map[string]func(value.Value) (string, error){"python": dumpPython, "toml": dumpTOML}[format]
	if dump == nil {
		return "", fmt.Errorf("The %s serializer is not supported by pinch, which has yaml, json, toml, configparser, plist and python", format)
	} else if options.Len() > 0 {
		return "", fmt.Errorf("serializer_opts are not supported by pinch for %s: %s", format, strings.Join(value.Strings(options.Keys()), ", "))
	}
	return dump(data)
}

// Load reads a text in a format.
func Load(format, text string) (value.Value, error) { return LoadWith(format, text, nil) }

// LoadWith is Load with options of the Python library behind the format.
func LoadWith(format, text string, options *value.Dict) (value.Value, error) {
	if format == "configparser" {
		return loadConfig(text, value.Args{Keywords: options})
	}
	if options.Len() > 0 {
		return nil, fmt.Errorf("deserializer_opts are not supported by pinch for %s: %s", format, strings.Join(value.Strings(options.Keys()), ", "))
	}
	switch format {
	case "yaml":
		return yaml.LoadOctal(text)
	case "yamlex":
		return yaml.LoadYamlex(text, nested.Aggregate)
	case "json":
		return pyjson.Load(text)
	case "plist":
		return loadPlist(text)
	}
	return nil, fmt.Errorf("reading %s is not supported by pinch, which reads yaml, yamlex, json, configparser and plist", format)
}

func dumpYAML(data value.Value, args value.Args, unicode bool) (string, error) {
	bound, err := bind.Strict[any](yamlOptions{AllowUnicode: unicode}, args)
	given := bound.(yamlOptions)
	if err != nil {
		return "", fmt.Errorf("serializer_opts: %w", err)
	}
	o := yaml.SerializerOptions()
	o.Indent, o.Width, o.AllowUnicode, o.DefaultStyle = given.Indent, given.Width, given.AllowUnicode, given.DefaultStyle
	o.ExplicitStart, o.ExplicitEnd = given.ExplicitStart, given.ExplicitEnd
	if value.Truth(given.Flow) {
		o.Flow = yaml.FlowAlways
	} else if given.Flow != nil {
		o.Flow = yaml.FlowNever
	}
	if !given.SortKeys {
		o.SortKeys = yaml.SortNone
	}
	return yaml.Serialize(data, o)
}

func dumpJSON(data value.Value, args value.Args) (string, error) {
	bound, err := bind.Strict[any](jsonOptions{Separators: []string{",", ": "}}, args)
	given := bound.(jsonOptions)
	if err == nil && len(given.Separators) != 2 {
		err = errors.New("separators must be a list of two")
	}
	if err != nil {
		return "", fmt.Errorf("serializer_opts: %w", err)
	}
	o := pyjson.Options{SortKeys: given.SortKeys, ASCII: given.ASCII, ItemSeparator: given.Separators[0], KeySeparator: given.Separators[1], Multiline: given.Indent != nil}
	if n, ok := given.Indent.(int64); ok {
		o.Indent = int(n)
	} else if o.Multiline {
		o.IndentText = value.Str(given.Indent)
	}
	return pyjson.Dump(data, o)
}

// plain passes data through JSON, which makes every key text and bounds the depth.
func plain(data value.Value) (value.Value, error) {
	text, err := pyjson.Dump(data, pyjson.Options{})
	if err != nil {
		return nil, err
	}
	return pyjson.Load(text)
}

func dumpPython(data value.Value) (string, error) {
	data, err := plain(data)
	return jinja.PrettyPrint(data), err
}
