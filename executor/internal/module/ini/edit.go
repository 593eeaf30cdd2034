package ini

import (
	"fmt"
	"slices"
	"strings"

	"pinch/internal/lang/value"
)

// end returns where a block's own lines end. After it come blank lines, and the comment on the next heading.
func (d *document) end(b *block) int {
	end := len(b.items)
	if b != d.blocks[len(d.blocks)-1] {
		for end > 0 && isComment(b.items[end-1].written) {
			end--
		}
		if end == 0 || !b.items[end-1].isBlank() {
			end = len(b.items)
		}
	}
	for end > 0 && b.items[end-1].isBlank() {
		end--
	}
	return end
}

// indent is that of the option at a place or else of the nearest, so that none comes to continue another.
func (b *block) indent(at int) string {
	isOption := func(it item) bool { return it.key != "" }
	if next := slices.IndexFunc(b.items[at:], isOption); next == 0 || (next > 0 && !slices.ContainsFunc(b.items[:at], isOption)) {
		return leadOf(b.items[at+next].written)
	}
	for _, it := range slices.Backward(b.items[:at]) {
		if isOption(it) {
			return leadOf(it.written)
		}
	}
	return ""
}

func (d *document) write(b *block, at int, key, text string) {
	separator := " " + d.separator + " "
	if d.separator == " " || d.noSpaces {
		separator = d.separator
	}
	b.items[at] = item{key, text, b.indent(at) + key + separator + strings.ReplaceAll(text, "\n", d.newline) + d.newline}
}

func change(before, after value.Value) *value.Dict {
	return value.DictOf("before", before, "after", after)
}

// set returns the change, or nil. A new option takes the place of a line that has it commented out.
func (d *document) set(s section, key, text string) *value.Dict {
	for _, b := range slices.Backward(s) {
		for i, it := range slices.Backward(b.items) {
			if it.key == key && it.text == text {
				return nil
			} else if it.key == key {
				d.write(b, i, key, text)
				return change(it.text, text)
			}
		}
	}
	b := s[len(s)-1]
	at := slices.IndexFunc(b.items, func(it item) bool {
		match := d.option.FindStringSubmatch(strings.TrimLeft(it.written, "#"))
		return it.key == "" && isComment(it.written) && match != nil && match[2] == key
	})
	if at < 0 {
		at = d.end(b)
		b.items = slices.Insert(b.items, at, item{})
	}
	d.write(b, at, key, text)
	return change(nil, text)
}

// remove returns the value that an option had, or None.
func (s section) remove(key string) value.Value {
	old := s.options().At(key)
	for _, b := range s {
		b.items = slices.DeleteFunc(b.items, func(it item) bool { return it.key == key && key != "" })
	}
	return old
}

// removeSection returns the options that a section had, or nil if there was none.
func (d *document) removeSection(name string) *value.Dict {
	s := d.find(name)
	if s == nil || name == "" {
		return nil
	}
	for _, b := range s {
		at := slices.Index(d.blocks, b)
		above, tail := d.blocks[at-1], b.items[d.end(b):]
		// One gap between the neighbours is enough.
		dropsGap := len(tail) > 0 || at == len(d.blocks)-1
		for n := len(above.items); dropsGap && n > 0 && above.items[n-1].isBlank(); n-- {
			above.items = above.items[:n-1]
		}
		above.items = append(above.items, tail...)
		d.blocks = slices.Delete(d.blocks, at, at+1)
	}
	return s.options()
}

// update sets options at the top and in sections, and returns the changes.
func (d *document) update(wanted *value.Dict) (*value.Dict, error) {
	changes := value.NewDict()
	for key, v := range wanted.All() {
		name := value.Str(key)
		options, isSection := v.(*value.Dict)
		if !isSection {
			if c := d.set(d.top(), name, value.Str(v)); c != nil {
				changes.Set(name, c)
			}
			continue
		}
		isNew, s, within := d.find(name) == nil, d.ensure(name), value.NewDict()
		for option, v := range options.All() {
			if _, nested := v.(*value.Dict); nested {
				return nil, fmt.Errorf("the option %s in the section %s holds a dict, and sections cannot be nested", value.Str(option), name)
			}
			if c := d.set(s, value.Str(option), value.Str(v)); c != nil {
				within.Set(value.Str(option), c)
			}
		}
		if isNew {
			changes.Set(name, change(nil, s.options()))
		} else if within.Len() > 0 {
			changes.Set(name, within)
		}
	}
	return changes, nil
}
