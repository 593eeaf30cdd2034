package serialize

import (
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

const plistHead = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
`

type plistOptions struct {
	Format   string `arg:"fmt" default:"FMT_XML"`
	SortKeys bool   `arg:"sort_keys" default:"true"`
}

// IsBinary reports whether what Dump has written in a format is bytes, to which nothing may be added. Salt counts
// a property list in XML as that too.
func IsBinary(format string) bool { return format == "plist" }

func dumpPlist(data value.Value, args value.Args) (string, error) {
	bound, err := bind.Strict[any](plistOptions{}, args)
	if err != nil {
		return "", fmt.Errorf("serializer_opts: %w", err)
	}
	o := bound.(plistOptions)
	if data, err = o.checked(data, 0); err != nil {
		return "", err
	}
	switch o.Format {
	case "FMT_XML":
		var out strings.Builder
		writeXML(&out, data, "")
		return plistHead + out.String() + "</plist>\n", nil
	case "FMT_BINARY":
		return dumpBinaryPlist(data), nil
	}
	return "", fmt.Errorf("serializer_opts: fmt must be FMT_XML or FMT_BINARY, not %s", o.Format)
}

// checked returns a copy that has only what a property list can hold, in the order in which it is written.
func (o plistOptions) checked(data value.Value, depth int) (value.Value, error) {
	if depth > value.MaxDepth {
		return nil, value.ErrTooDeep
	}
	switch data := data.(type) {
	case bool, int64, float64, value.Bytes:
		return data, nil
	case string:
		isControl := func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\r", r) }
		if o.Format == "FMT_XML" && strings.ContainsFunc(data, isControl) {
			return nil, errors.New("a property list in XML cannot hold control characters")
		}
		return data, nil
	case *value.Dict:
		return o.checkedDict(data, depth)
	}
	items, isList := value.Items(data)
	if !isList {
		return nil, fmt.Errorf("a property list cannot hold %s", value.TypeName(data))
	}
	list := value.NewList()
	for _, item := range items {
		item, err := o.checked(item, depth+1)
		if err != nil {
			return nil, err
		}
		list.Append(item)
	}
	return list, nil
}

func (o plistOptions) checkedDict(data *value.Dict, depth int) (value.Value, error) {
	keys := value.Strings(data.Keys())
	if o.SortKeys {
		slices.Sort(keys)
	}
	d := value.NewDict()
	for _, key := range keys {
		if _, err := o.checked(key, depth); err != nil || !data.Has(key) {
			return nil, fmt.Errorf("the key %q of a property list is not plain text", key)
		}
		item, err := o.checked(data.At(key), depth+1)
		if err != nil {
			return nil, err
		}
		d.Set(key, item)
	}
	return d, nil
}

// writeXML has the layout of Python's plistlib.
func writeXML(out *strings.Builder, data value.Value, indent string) {
	element := func(indent, name, text string) {
		text = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\r", "&#13;").Replace(text)
		fmt.Fprintf(out, "%s<%s>%s</%[2]s>\n", indent, name, text)
	}
	container := func(name string, size int, writeContent func()) {
		if size == 0 {
			fmt.Fprintf(out, "%s<%s/>\n", indent, name)
			return
		}
		fmt.Fprintf(out, "%s<%s>\n", indent, name)
		writeContent()
		fmt.Fprintf(out, "%s</%s>\n", indent, name)
	}
	switch data := data.(type) {
	case bool:
		container(strconv.FormatBool(data), 0, nil)
	case int64:
		element(indent, "integer", value.Str(data))
	case float64:
		element(indent, "real", value.Str(data))
	case string:
		element(indent, "string", data)
	case value.Bytes:
		container("data", 1, func() {
			width := max(16, 76-8*len(indent)) / 4 * 3
			for part := range slices.Chunk([]byte(data), width) {
				out.WriteString(indent + base64.StdEncoding.EncodeToString(part) + "\n")
			}
		})
	case *value.List:
		container("array", data.Len(), func() {
			for _, item := range data.Items {
				writeXML(out, item, indent+"\t")
			}
		})
	case *value.Dict:
		container("dict", data.Len(), func() {
			for key, item := range data.All() {
				element(indent+"\t", "key", value.Str(key))
				writeXML(out, item, indent+"\t")
			}
		})
	}
}
