package ini

import (
	"fmt"
	"regexp"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/manage/place"
	"pinch/internal/lang/textcodec"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// An item is an option or, without a key, any other line.
type item struct {
	key, text string
	// written is its lines, which are kept as they are until this very option changes.
	written string
}

func (it item) isBlank() bool { return strings.TrimSpace(it.written) == "" }

// A block is a heading and what follows it.
type block struct {
	name, heading string
	items         []item
}

// endsInText reports whether the block has a last line, and that is not blank.
func (b *block) endsInText() bool {
	if len(b.items) == 0 {
		return b.heading != ""
	}
	return !b.items[len(b.items)-1].isBlank()
}

// A section is all the blocks of one name. To some programs each is an entry
// of its own, as [Peer] is to WireGuard, so they are never joined.
type section []*block

// A document is an INI file. Only the options that change are written in Salt's layout.
type document struct {
	path, separator, encoding string
	noSpaces                  bool
	option                    *regexp.Regexp
	mark, newline             string   // The byte order mark, if any, and how lines end.
	blocks                    []*block // The first is what comes before any heading.
}

var heading = regexp.MustCompile(`^\s*\[(.+?)\]\s*(?:[#;].*)?$`)

func load(path bind.Path, separator, encoding string) (*document, error) {
	option, err := regexp.Compile(`^(\s*)(.+?)\s*` + regexp.QuoteMeta(separator) + `\s*(.*)`)
	if err != nil || separator == "" {
		return nil, fmt.Errorf("%q cannot be a separator", separator)
	}
	target, info, err := place.Follow(string(path))
	d := &document{path: target, separator: separator, encoding: encoding, option: option, newline: "\n", blocks: []*block{{}}}
	if err != nil || info == nil {
		return d, err
	}
	text, err := fileclient.ReadText(target)
	if err == nil {
		text, err = textcodec.Decode(text, encoding)
	}
	d.parse(text)
	return d, err
}

func isComment(line string) bool { return strings.IndexAny(strings.TrimSpace(line), "#;") == 0 }

func leadOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func indentOf(line string) int {
	const tabWidth = 4
	return len(leadOf(line)) + (tabWidth-1)*strings.Count(leadOf(line), "\t")
}

func (d *document) parse(text string) {
	if rest, found := strings.CutPrefix(text, "\ufeff"); found {
		d.mark, text = "\ufeff", rest
	}
	if strings.Contains(text, "\r\n") {
		d.newline = "\r\n"
	}
	for written := range strings.Lines(text) {
		if !strings.HasSuffix(written, "\n") {
			written += d.newline
		}
		line, b := strings.TrimRight(written, "\r\n"), d.blocks[len(d.blocks)-1]
		title, option, last := heading.FindStringSubmatch(line), d.option.FindStringSubmatch(line), len(b.items)-1
		switch {
		case title != nil:
			d.blocks = append(d.blocks, &block{name: title[1], heading: written})
		case isComment(line) || strings.TrimSpace(line) == "":
			b.items = append(b.items, item{written: written})
		case last >= 0 && b.items[last].key != "" && indentOf(line) > indentOf(b.items[last].written):
			b.items[last].text += "\n" + line
			b.items[last].written += written
		case option == nil:
			b.items = append(b.items, item{written: written})
		default:
			b.items = append(b.items, item{option[2], option[3], written})
		}
	}
}

// find returns nil for a section that is not there. "" is the top.
func (d *document) find(name string) (s section) {
	for _, b := range d.blocks {
		if b.name == name {
			s = append(s, b)
		}
	}
	return s
}

func (d *document) top() section { return d.find("") }

func (d *document) ensure(name string) section {
	if d.find(name) == nil {
		last := d.blocks[len(d.blocks)-1]
		if last.endsInText() {
			last.items = append(last.items, item{written: d.newline})
		}
		d.blocks = append(d.blocks, &block{name: name, heading: "[" + name + "]" + d.newline})
	}
	return d.find(name)
}

// options gives the last value of each key.
func (s section) options() *value.Dict {
	options := value.NewDict()
	for _, b := range s {
		for _, it := range b.items {
			if it.key != "" {
				options.Set(it.key, it.text)
			}
		}
	}
	return options
}

func (d *document) save() error {
	var out strings.Builder
	out.WriteString(d.mark)
	for _, b := range d.blocks {
		out.WriteString(b.heading)
		for _, it := range b.items {
			out.WriteString(it.written)
		}
	}
	text, err := textcodec.Encode(out.String(), d.encoding, "strict")
	if err != nil {
		return err
	}
	return place.Write(d.path, strings.NewReader(text), place.Perms{})
}
