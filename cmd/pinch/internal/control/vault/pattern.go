package vault

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

// maxPaths bounds what the lists in one pattern multiply to.
const maxPaths = 1000

const minionField = "{minion}"

var (
	// braces finds what Python's format would: a doubled brace, a field, or a brace that is alone.
	braces      = regexp.MustCompile(`\{\{|\}\}|\{[^{}]*\}|[{}]`)
	pillarField = regexp.MustCompile(`^\{pillar\[([^\[\]]+(?:\]\[[^\[\]]+)*)\]\}$`)
)

// errNotInPillar says that a host's pillar lacks a key that a pattern names.
var errNotInPillar = errors.New("the pillar has no value for it")

// A pattern is the path of an ext_pillar, in which {minion} and {pillar[a][b]} are filled in.
type pattern struct {
	text string
	// fields are each listed once.
	fields []string
	// fixed counts the elements before the first with a field.
	fixed int
}

func parsePattern(text string) (pattern, error) {
	p := pattern{text: strings.Trim(text, "/")}
	p.fixed = strings.Count(p.text, "/") + 1
	for _, at := range braces.FindAllStringIndex(p.text, -1) {
		field := p.text[at[0]:at[1]]
		if field == "{{" || field == "}}" || slices.Contains(p.fields, field) {
			continue
		}
		if field != minionField && !pillarField.MatchString(field) {
			return p, fmt.Errorf("%s in %s cannot be filled in; there are {minion} and {pillar[KEY]}", field, text)
		}
		p.fields = append(p.fields, field)
		p.fixed = min(p.fixed, strings.Count(p.text[:at[0]], "/"))
	}
	_, err := split(p.text)
	return p, err
}

// subject is whose paths a pattern gives.
type subject struct {
	id     string
	pillar *value.Dict
	// claimed is the part of the pillar that came with the host's request.
	claimed *value.Dict
}

// paths returns one path for each choice of an item from each list.
func (p pattern) paths(s subject) ([]Path, error) {
	choices := [][]string{nil}
	for _, field := range p.fields {
		texts, err := s.textsOf(field)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
		if len(choices)*len(texts) > maxPaths {
			return nil, fmt.Errorf("%s stands for more than the limit of %d paths", p.text, maxPaths)
		}
		var longer [][]string
		for _, choice := range choices {
			for _, text := range texts {
				longer = append(longer, append(slices.Clip(choice), text))
			}
		}
		choices = longer
	}
	var paths []Path
	for _, choice := range choices {
		path, err := split(braces.ReplaceAllStringFunc(p.text, func(field string) string {
			if i := slices.Index(p.fields, field); i >= 0 {
				return choice[i]
			}
			return field[:1]
		}))
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func (s subject) textsOf(field string) ([]string, error) {
	if field == minionField {
		// Escaping would not do: Vault takes %2F for a slash.
		if strings.Contains(s.id, "/") {
			return nil, fmt.Errorf("the ID %q is more than one element of a path", s.id)
		}
		return []string{s.id}, nil
	}
	keys := strings.Split(pillarField.FindStringSubmatch(field)[1], "][")
	if touches(s.claimed, keys) {
		return nil, errors.New("the job's pillar= may not choose a path in Vault, because a host could claim any")
	}
	var v value.Value = s.pillar
	for _, key := range keys {
		v = child(v, key)
	}
	if v == nil {
		return nil, errNotInPillar
	}
	items := value.OneOrMany(v)
	for _, item := range items {
		if !slices.Contains([]string{"str", "int", "float", "bool"}, value.TypeName(item)) {
			return nil, fmt.Errorf("must be text or a list of texts, but has the type %s", value.TypeName(item))
		}
	}
	return value.Strings(items), nil
}

// child follows Python's format, to which a key of digits is a number.
func child(parent value.Value, key string) value.Value {
	items, isList := value.Items(parent)
	d, _ := parent.(*value.Dict)
	n, err := strconv.ParseUint(key, 10, 31)
	switch {
	case err != nil:
		return d.At(key)
	case isList && int(n) < len(items):
		return items[n]
	}
	return d.At(int64(n))
}

// touches reports whether a merge of over can change what the keys lead to.
func touches(over *value.Dict, keys []string) bool {
	var v value.Value = over
	for _, key := range keys {
		if _, isDict := v.(*value.Dict); !isDict {
			return true
		}
		if v = child(v, key); v == nil {
			return false
		}
	}
	return true
}
