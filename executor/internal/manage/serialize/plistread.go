package serialize

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

var errBadPlist = errors.New("it is not a valid property list")

func loadPlist(text string) (value.Value, error) {
	if strings.HasPrefix(text, binaryPlistMagic) {
		return loadBinaryPlist(text)
	}
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	r := &xmlPlist{rest: strings.TrimPrefix(text, "\ufeff")}
	if r.tag() != "plist" {
		return nil, errBadPlist
	}
	data, err := r.item(r.tag(), 0)
	if err == nil && r.tag() != "/plist" {
		err = errBadPlist
	}
	return data, err
}

// An xmlPlist reads as much of XML as property lists use.
type xmlPlist struct{ rest string }

// tag returns the next tag without its attributes, such as dict, /dict or dict/. It is "" where there is none.
func (r *xmlPlist) tag() string {
	for {
		r.rest = strings.TrimSpace(r.rest)
		if strings.HasPrefix(r.rest, "<!--") {
			_, r.rest, _ = strings.Cut(r.rest, "-->")
			continue
		}
		tag, rest, found := strings.Cut(r.rest, ">")
		if !found || len(tag) < 2 || tag[0] != '<' {
			return ""
		}
		r.rest = rest
		if tag[1] == '?' || strings.HasPrefix(tag, "<!DOCTYPE") {
			continue
		}
		name, _, _ := strings.Cut(strings.TrimSuffix(tag[1:], "/"), " ")
		if strings.HasSuffix(tag, "/") {
			return name + "/"
		}
		return name
	}
}

// text returns what an element holds, whose opening tag has been read.
func (r *xmlPlist) text(tag string) (string, error) {
	if strings.HasSuffix(tag, "/") {
		return "", nil
	}
	raw, rest, found := strings.Cut(r.rest, "</"+tag+">")
	if !found || strings.Contains(raw, "<") {
		return "", errBadPlist
	}
	r.rest = rest
	parts := strings.Split(strings.ReplaceAll(raw, "\r\n", "\n"), "&")
	for i, part := range parts[1:] {
		name, after, _ := strings.Cut(part, ";")
		character := map[string]string{"amp": "&", "lt": "<", "gt": ">", "quot": `"`, "apos": "'"}[name]
		digits, base := strings.TrimPrefix(name, "#"), 10
		if strings.HasPrefix(digits, "x") {
			digits, base = digits[1:], 16
		}
		if code, err := strconv.ParseInt(digits, base, 32); err == nil {
			character = string(rune(code))
		}
		if character == "" {
			return "", errBadPlist
		}
		parts[i+1] = character + after
	}
	return strings.Join(parts, ""), nil
}

func (r *xmlPlist) item(tag string, depth int) (value.Value, error) {
	name := strings.TrimSuffix(tag, "/")
	switch {
	case depth > value.MaxDepth:
		return nil, value.ErrTooDeep
	case name == "dict" || name == "array":
		return r.container(tag, depth)
	}
	text, err := r.text(tag)
	if err != nil {
		return nil, err
	}
	switch name {
	case "true", "false":
		return name == "true", nil
	case "string":
		return text, nil
	case "integer":
		return strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	case "real":
		return strconv.ParseFloat(strings.TrimSpace(text), 64)
	case "data":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		return value.Bytes(data), err
	}
	return nil, fmt.Errorf("<%s> in a property list is not supported by pinch", name)
}

func (r *xmlPlist) container(opening string, depth int) (value.Value, error) {
	name, isEmpty := strings.CutSuffix(opening, "/")
	list, dict := value.NewList(), value.NewDict()
	for !isEmpty {
		tag := r.tag()
		if tag == "/"+name {
			break
		}
		var key string
		if name == "dict" {
			var err error
			if key, err = r.text(tag); err != nil || strings.TrimSuffix(tag, "/") != "key" {
				return nil, errBadPlist
			}
			tag = r.tag()
		}
		item, err := r.item(tag, depth+1)
		if err != nil {
			return nil, err
		}
		list.Append(item)
		dict.Set(key, item)
	}
	if name == "dict" {
		return dict, nil
	}
	return list, nil
}
