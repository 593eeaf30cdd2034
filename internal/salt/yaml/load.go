// Package yaml reads and writes YAML as Salt does. yaml.v3 parses the text into nodes; what a scalar means,
// and every byte that is written, is decided here. It touches nothing.
package yaml

import (
	"slices"
	"strings"

	yamlv3 "gopkg.in/yaml.v3"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// Aliases share what they name, but whoever prints, sends or merges the data
// meets every copy. These bound what aliases may add to one document.
const (
	MaxAliasedValues = 2_000_000
	MaxAliasedBytes  = 256 << 20
)

// Load reads one document; an empty text gives None. Each dict knows the lines
// of its keys. An error is a fault of the kind Data, with its line.
func Load(text string) (value.Value, error) { return load(text, loader{}) }

// LoadOrdered is Load with every dict marked Ordered, as in SLS files and pillar.
func LoadOrdered(text string) (value.Value, error) { return load(text, loader{ordered: true}) }

// LoadOctal is Load as Salt's serializer does it, to which 0644 is an octal number.
func LoadOctal(text string) (value.Value, error) { return load(text, loader{octal: true}) }

// LoadVerbatim is Load for names that may look like numbers: one that would not print as it is written, such as 1.10, stays text.
func LoadVerbatim(text string) (value.Value, error) { return load(text, loader{verbatim: true}) }

// The keys under which `ansible-inventory --list` shows a !vault and an !unsafe text.
const (
	AnsibleVault  = "__ansible_vault"
	AnsibleUnsafe = "__ansible_unsafe"
)

// LoadAnsible is Load as Ansible does it: 0644 is octal, the last of two equal
// keys wins, and a !vault or !unsafe text is a dict with one of the keys above.
func LoadAnsible(text string) (value.Value, error) {
	return load(text, loader{octal: true, ansible: true})
}

func load(text string, l loader) (value.Value, error) {
	// Each key that a lookup misses is read as YAML, and starting the parser costs far more than this.
	if isWord(text) && implicitTag(text) == tagString {
		return text, nil
	}
	root, disguised, err := parse(text)
	if err != nil {
		return nil, withLikelyCause(err, text)
	}
	if root == nil {
		return nil, nil
	}
	l.disguised, l.anchors = disguised, map[string]*anchored{}
	v, err := l.build(root, 0)
	if err != nil {
		return nil, err
	}
	return v, nil
}

type size struct{ values, bytes int }

type anchored struct {
	value  value.Value
	done   bool
	size   size // With the aliases within it spelled out.
	height int
}

type loader struct {
	ordered, octal, disguised bool
	ansible, verbatim         bool
	anchors                   map[string]*anchored
	total, aliased            size
	deepest                   int
	// join is set for yamlex alone.
	join func(earlier, later value.Value) value.Value
}

func (l *loader) build(n *yamlv3.Node, depth int) (value.Value, *fault.Fault) {
	if n.Kind == yamlv3.AliasNode {
		return l.alias(n, depth)
	}
	if n.Anchor == "" {
		return l.content(n, depth)
	}
	if l.anchors[n.Anchor] != nil {
		return nil, errorAt(n, "found duplicate anchor '%s'", n.Anchor)
	}
	a, before, deepest := &anchored{}, l.total, l.deepest
	l.anchors[n.Anchor], l.deepest = a, depth
	v, err := l.content(n, depth)
	*a = anchored{v, true, size{l.total.values - before.values, l.total.bytes - before.bytes}, l.deepest - depth}
	l.deepest = max(l.deepest, deepest)
	return v, err
}

func (l *loader) alias(n *yamlv3.Node, depth int) (value.Value, *fault.Fault) {
	a := l.anchors[n.Value]
	if a == nil || !a.done {
		return nil, errorAt(n, "alias '%s' is used within the value that it names", n.Value)
	}
	for _, s := range []*size{&l.total, &l.aliased} {
		s.values += a.size.values
		s.bytes += a.size.bytes
	}
	if l.aliased.values > MaxAliasedValues || l.aliased.bytes > MaxAliasedBytes {
		return nil, errorAt(n, "aliases expand past the limit of %d values or %d MiB", MaxAliasedValues, MaxAliasedBytes>>20)
	}
	return a.value, l.reach(n, depth+a.height)
}

func (l *loader) reach(n *yamlv3.Node, depth int) *fault.Fault {
	l.deepest = max(l.deepest, depth)
	if depth >= value.MaxDepth {
		return errorAt(n, "data is nested past the limit of %d levels", value.MaxDepth)
	}
	return nil
}

func explicitTag(n *yamlv3.Node) string {
	if n.Style&yamlv3.TaggedStyle == 0 {
		return ""
	}
	return n.Tag
}

func (l *loader) content(n *yamlv3.Node, depth int) (value.Value, *fault.Fault) {
	if err := l.reach(n, depth); err != nil {
		return nil, err
	}
	l.total.values++
	l.total.bytes += len(n.Value)
	tag := explicitTag(n)
	if l.ansible && tag == "!unsafe" {
		tag = ""
	}
	switch {
	case l.join != nil && (tag == tagAggregate || tag == tagReset):
		return l.tagged(n, depth)
	case n.Kind == yamlv3.ScalarNode:
		return l.scalar(n)
	case n.Kind == yamlv3.SequenceNode && (tag == "" || tag == "!!seq"):
		return l.sequence(n, depth)
	case n.Kind == yamlv3.MappingNode && (tag == "" || tag == "!!map" || tag == "!!omap"):
		return l.mapping(n, depth)
	case n.Kind == yamlv3.MappingNode && tag == "!!set":
		d, err := l.mapping(n, depth)
		return value.SetOf(d.Keys()...), err
	case n.Kind == yamlv3.SequenceNode && tag == "!!pairs":
		return l.pairs(n, depth)
	}
	return nil, errorAt(n, "the tag '%s' cannot be used here", tag)
}

func (l *loader) scalar(n *yamlv3.Node) (value.Value, *fault.Fault) {
	text, tag := n.Value, explicitTag(n)
	if l.disguised {
		text = unmask(n)
	}
	switch {
	case l.ansible && (tag == "!vault" || tag == "!vault-encrypted"):
		return value.DictOf(AnsibleVault, text), nil
	case l.ansible && tag == "!unsafe" && implicitTag(text) == tagString:
		return value.DictOf(AnsibleUnsafe, text), nil
	case l.ansible && tag == "!unsafe":
		tag = implicitTag(text)
	}
	if n.Style == 0 {
		tag = implicitTag(text)
	} else if tag == "" {
		return text, nil
	}
	if l.octal && tag == "!!int" && strings.HasPrefix(text, "0") {
		text = "+" + text // With a sign it is octal to Salt's own loader too.
	}
	v, err := construct(tag, text)
	if err != nil {
		return nil, errorAt(n, "%v", err)
	}
	if l.verbatim && (tag == "!!int" || tag == "!!float") && value.Str(v) != text {
		return text, nil
	}
	return v, nil
}

func (l *loader) sequence(n *yamlv3.Node, depth int) (*value.List, *fault.Fault) {
	list := &value.List{Items: make([]value.Value, len(n.Content))}
	for i, child := range n.Content {
		item, err := l.build(child, depth+1)
		if err != nil {
			return nil, err
		}
		list.Items[i] = item
	}
	return list, nil
}

func (l *loader) pairs(n *yamlv3.Node, depth int) (*value.List, *fault.Fault) {
	list, err := l.sequence(n, depth)
	for i := range list.Len() {
		d, _ := list.Items[i].(*value.Dict)
		if d.Len() != 1 {
			return nil, errorAt(n.Content[i], "expected a mapping with one key")
		}
		list.Items[i] = value.Tuple{d.Keys()[0], d.Values()[0]}
	}
	return list, err
}

func (l *loader) mapping(n *yamlv3.Node, depth int) (*value.Dict, *fault.Fault) {
	if l.join != nil {
		return l.joiningMapping(n, depth)
	}
	own := &value.Dict{Ordered: l.ordered}
	var merged []*value.Dict
	var mergeKey *yamlv3.Node
	for pair := range slices.Chunk(n.Content, 2) {
		if isMergeKey(pair[0]) {
			sources, err := l.mergeSources(pair[1], depth)
			if err != nil {
				return nil, err
			}
			merged, mergeKey = append(merged, sources...), pair[0]
			continue
		}
		key, err := l.key(pair[0], depth)
		if err != nil {
			return nil, err
		}
		if own.Has(key) && !l.ansible {
			return nil, errorAt(pair[0], "found conflicting ID '%s' (first on line %d)", value.Str(key), own.Line(key))
		}
		v, err := l.build(pair[1], depth+1)
		if err != nil {
			return nil, err
		}
		own.SetAtLine(key, v, pair[0].Line)
	}
	if merged == nil {
		return own, nil
	}
	// Merged keys come first. Salt lets a mapping's own key override one, but
	// takes the same key from two merged mappings for a duplicate.
	all := &value.Dict{Ordered: l.ordered}
	for _, source := range merged {
		for key, v := range source.All() {
			if all.Has(key) && !l.ansible {
				return nil, errorAt(mergeKey, "found conflicting ID '%s' in two merged mappings", value.Str(key))
			}
			if !own.Has(key) {
				all.SetAtLine(key, v, source.Line(key))
			}
		}
	}
	all.Update(own)
	return all, nil
}

func isMergeKey(n *yamlv3.Node) bool { return isPlain(n, "<<") || explicitTag(n) == "!!merge" }

func isPlain(n *yamlv3.Node, text string) bool {
	return n.Kind == yamlv3.ScalarNode && n.Style == 0 && n.Value == text
}

func (l *loader) key(n *yamlv3.Node, depth int) (value.Value, *fault.Fault) {
	if isPlain(n, "=") {
		return n.Value, nil
	}
	key, err := l.build(n, depth+1)
	if err != nil || value.CheckHashable(key) == nil {
		return key, err
	}
	hint := ""
	if n.Kind == yamlv3.MappingNode {
		hint = "; is there a {{ ... }} that was not rendered?"
	}
	return nil, errorAt(n, "found unacceptable key: a %s cannot be a key%s", value.TypeName(key), hint)
}

func (l *loader) mergeSources(n *yamlv3.Node, depth int) ([]*value.Dict, *fault.Fault) {
	v, err := l.build(n, depth+1)
	if err != nil {
		return nil, err
	}
	items, isList := value.Items(v)
	if !isList {
		items = []value.Value{v}
	}
	var sources []*value.Dict
	for _, item := range slices.Backward(items) {
		d, ok := item.(*value.Dict)
		if !ok {
			return nil, errorAt(n, "expected a mapping or list of mappings for merging, but found %s", value.TypeName(item))
		}
		sources = append(sources, d)
	}
	return sources, nil
}
