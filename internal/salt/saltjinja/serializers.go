package saltjinja

import (
	"fmt"
	"strings"
	"sync"

	"pinch/internal/base/fault"
	"pinch/internal/lang/jinja"
	"pinch/internal/lang/pybase64"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/salt/secret"
	"pinch/internal/salt/yaml"
)

func serializerFilters() jinja.Funcs {
	return jinja.Funcs{
		"yaml": jinja.Define("value, flow_style=True", func(c *jinja.Call) Value { return dumpYAML(c.Args[0], c.Args[1]) }),
		"dict_to_sls_yaml_params": jinja.Define("value, flow_style=False", func(c *jinja.Call) Value {
			arguments := value.NewList()
			for key, v := range c.Dict(0).All() {
				arguments.Append(value.DictOf(key, v))
			}
			return dumpYAML(arguments, c.Args[1])
		}),
		"json": jinja.Define("value, sort_keys=True, indent=None", func(c *jinja.Call) Value {
			return jinja.Markup(c.JSON(c.Args[0], c.Args[2], pyjson.Options{SortKeys: c.Bool(1)}))
		}),
		"tojson": jinja.Define("val, indent=None, sort_keys=False, ensure_ascii=True, separators=None", func(c *jinja.Call) Value {
			options := pyjson.Options{SortKeys: c.Bool(2), ASCII: c.Bool(3)}
			if c.Args[4] != nil {
				pair := value.Strings(c.Items(4))
				if len(pair) != 2 {
					c.WrongType(4, "a pair of strings")
				}
				options.ItemSeparator, options.KeySeparator = pair[0], pair[1]
			}
			return jinja.ScriptSafe(c.JSON(c.Args[0], c.Args[1], options))
		}),
		"python":    jinja.Define("value", func(c *jinja.Call) Value { return jinja.Markup(jinja.PrettyPrint(c.Args[0])) }),
		"xml":       jinja.Define("value", dumpXML),
		"load_yaml": loadFilter("YAML", loadYAML),
		"load_json": loadFilter("JSON", pyjson.Load),
		"load_text": jinja.Define("value", func(c *jinja.Call) Value {
			if _, text, ok := jinja.ModuleOutput(c.Args[0]); ok {
				return text
			}
			return c.Args[0]
		}),
		"yaml_dquote": jinja.Define("text", func(c *jinja.Call) Value { return doubleQuoted(c.Str(0)) }),
		"yaml_squote": jinja.Define("text", func(c *jinja.Call) Value { return singleQuoted(c.Str(0)) }),
		"yaml_encode": jinja.Define("data", func(c *jinja.Call) Value {
			switch v := c.Args[0].(type) {
			case string, jinja.Markup:
				return doubleQuoted(c.Str(0))
			case *value.List, value.Tuple, *value.Dict, *value.Set, value.Object:
				return c.WrongType(0, "a scalar")
			case value.Bytes:
				return pybase64.Lines(string(v))
			default:
				return string(dumpYAML(v, true))
			}
		}),
	}
}

func dumpYAML(v, flowStyle Value) jinja.Markup {
	options := yaml.FilterOptions()
	switch {
	case flowStyle == nil:
		options.Flow = yaml.FlowAuto
	case value.Truth(flowStyle):
		options.Flow = yaml.FlowAlways
	default:
		options.Flow = yaml.FlowNever
	}
	return jinja.Markup(strings.TrimSuffix(strings.TrimSpace(jinja.Must(yaml.Dump(jinja.Bounded(v), options))), "\n..."))
}

const maxCachedYAML = 4 << 20

// Every SLS of a formula imports the same few YAML files, and copying is far quicker than parsing.
var loadedYAML struct {
	sync.Mutex
	values map[string]func() (Value, error)
	bytes  int
}

func loadYAML(text string) (Value, error) {
	v, err := parserOf(text)()
	if err != nil {
		return nil, err
	}
	return unshared(jinja.Bounded(v)), nil
}

// parserOf lets the pillars of many hosts, which are rendered side by side, wait for one parse.
func parserOf(text string) func() (Value, error) {
	cache := &loadedYAML
	cache.Lock()
	defer cache.Unlock()
	if parse := cache.values[text]; parse != nil {
		return parse
	}
	size := min(len(text)+256, maxCachedYAML/4) // The next small file must not push out a large one.
	cache.bytes += size
	if cache.values == nil || cache.bytes > maxCachedYAML {
		cache.values, cache.bytes = map[string]func() (Value, error){}, size
	}
	cache.values[text] = sync.OnceValues(func() (Value, error) { return yaml.Load(text) })
	return cache.values[text]
}

// unshared copies data as Salt does after loading it: each alias gets a copy of its own, and bytes become text.
func unshared(v Value) Value {
	switch v := v.(type) {
	case value.Bytes:
		return string(v)
	case *value.Set:
		return value.SetOf(v.Items()...)
	case *value.Dict:
		return v.CopyWith(unshared)
	}
	items, ok := value.Items(v)
	if !ok {
		return v
	}
	c := &value.List{Items: make([]Value, len(items))}
	for i, item := range items {
		c.Items[i] = unshared(item)
	}
	return c
}

func loadFilter(format string, load func(string) (Value, error)) *jinja.Func {
	return jinja.Define("value", func(c *jinja.Call) Value {
		name, text, ok := jinja.ModuleOutput(c.Args[0])
		if !ok {
			name, text = "the text", c.Bytes(0)
		}
		v, err := load(text)
		if err != nil {
			parsed := fault.InFile(name, err)
			jinja.Raise(&fault.Fault{
				Err:     fmt.Errorf("%s is not valid %s: %s", name, format, parsed.Message()),
				Excerpt: Excerpt(text, max(1, parsed.Line), true),
			})
		}
		if secret.IsSopsFile(v) {
			jinja.Raise(fmt.Errorf("%s is encrypted by sops, and only a file of the pillar is decrypted", name))
		}
		return v
	})
}

// Excerpt shows a line of text, marked, among its neighbours.
func Excerpt(text string, line int, rendered bool) string {
	const before, after = 3, 2
	var shown []string
	if rendered {
		shown = append(shown, "  these are rendered lines, after Jinja:")
	}
	n := 0
	for content := range strings.Lines(text) {
		marker := " "
		n++
		if n == line {
			marker = ">"
		}
		if line-before <= n && n <= line+after {
			shown = append(shown, fmt.Sprintf("  %s %*d | %.200s", marker, len(fmt.Sprint(line+after)), n, strings.TrimRight(content, "\r\n")))
		}
	}
	return strings.Join(shown, "\n")
}

func doubleQuoted(text string) string {
	short := map[rune]byte{
		0: '0', '\a': 'a', '\b': 'b', '\t': 't', '\n': 'n', '\v': 'v', '\f': 'f', '\r': 'r', 0x1b: 'e',
		'"': '"', '\\': '\\', 0x85: 'N', 0xa0: '_', 0x2028: 'L', 0x2029: 'P',
	}
	b := []byte{'"'}
	for _, r := range text {
		switch {
		case short[r] != 0:
			b = append(b, '\\', short[r])
		case ' ' <= r && r <= '~':
			b = append(b, byte(r))
		case r <= 0xff:
			b = fmt.Appendf(b, `\x%02X`, r)
		case r <= 0xffff:
			b = fmt.Appendf(b, `\u%04X`, r)
		default:
			b = fmt.Appendf(b, `\U%08X`, r)
		}
	}
	return string(b) + `"`
}

// singleQuoted doubles the first of a run of newlines, which YAML would fold into a space.
func singleQuoted(text string) string {
	b := []byte{'\''}
	for i := range len(text) {
		firstBreak := text[i] == '\n' && (i == 0 || text[i-1] != '\n')
		if text[i] == '\'' || firstBreak {
			b = append(b, text[i])
		}
		b = append(b, text[i])
	}
	return string(b) + "'"
}

func dumpXML(c *jinja.Call) Value {
	root := c.Dict(0)
	jinja.Bounded(root)
	if root.Len() == 0 {
		c.WrongType(0, "a dict with a root element")
	}
	var b strings.Builder
	b.WriteString("<?xml version=\"1.0\" ?>\n")
	name := root.Keys()[root.Len()-1]
	writeElement(&b, value.Str(name), root.At(name), "")
	return jinja.Markup(b.String())
}

// writeElement writes a list as one element for each item, and the scalars of a dict as attributes.
func writeElement(b *strings.Builder, name string, content Value, margin string) {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;").Replace
	if b.Len() > jinja.MaxTextBytes {
		jinja.Fail("text is longer than the limit of %d bytes", jinja.MaxTextBytes)
	}
	if list, ok := content.(*value.List); ok {
		for _, item := range list.Items {
			writeElement(b, name, item, margin)
		}
		return
	}
	b.WriteString(margin + "<" + name)
	dict, isDict := content.(*value.Dict)
	var children []Value
	for key, v := range dict.All() {
		if isMutable(v) {
			children = append(children, key)
		} else {
			b.WriteString(" " + value.Str(key) + `="` + escape(value.Str(v)) + `"`)
		}
	}
	switch {
	case content == nil:
		jinja.Fail("None cannot be written as XML")
	case len(children) > 0:
		b.WriteString(">\n")
		for _, key := range children {
			writeElement(b, value.Str(key), dict.At(key), margin+" ")
		}
		b.WriteString(margin + "</" + name + ">\n")
	case isDict || content == "":
		b.WriteString("/>\n")
	default:
		b.WriteString(">" + escape(value.Str(content)) + "</" + name + ">\n")
	}
}
