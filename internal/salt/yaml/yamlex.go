package yaml

import (
	"slices"

	yamlv3 "gopkg.in/yaml.v3"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

const (
	tagAggregate = "!aggregate"
	tagReset     = "!reset"
)

// LoadYamlex is LoadOrdered for the renderer yamlex. The tag !aggregate marks a dict or a list, and
// makes a marked list of a scalar. A key may be repeated: join gives its value, unless the later key has the tag !reset.
func LoadYamlex(text string, join func(earlier, later value.Value) value.Value) (value.Value, error) {
	return load(text, loader{ordered: true, join: join})
}

// withoutTag returns the node as if it were written with no tag. As in Salt, quotes then do not keep a scalar text.
func withoutTag(n *yamlv3.Node) *yamlv3.Node {
	bare := *n
	bare.Style, bare.Tag = 0, ""
	return &bare
}

// tagged reads a node that has one of yamlex's tags.
func (l *loader) tagged(n *yamlv3.Node, depth int) (value.Value, *fault.Fault) {
	v, err := l.content(withoutTag(n), depth)
	if err != nil || explicitTag(n) == tagReset {
		return v, err
	}
	return marked(v), nil
}

func marked(v value.Value) value.Value {
	switch v := v.(type) {
	case nil:
		return &value.List{Aggregate: true}
	case *value.Dict:
		d := v.Copy()
		d.Aggregate = true
		return d
	case *value.List:
		return &value.List{Items: slices.Clone(v.Items), Aggregate: true}
	}
	return &value.List{Items: []value.Value{v}, Aggregate: true}
}

// joiningMapping reads a mapping of yamlex, in which merged keys count as repeated ones.
func (l *loader) joiningMapping(n *yamlv3.Node, depth int) (*value.Dict, *fault.Fault) {
	d := &value.Dict{Ordered: l.ordered}
	for pair := range slices.Chunk(n.Content, 2) {
		if !isMergeKey(pair[0]) {
			continue
		}
		sources, err := l.mergeSources(pair[1], depth)
		if err != nil {
			return nil, err
		}
		for _, source := range sources {
			for key, v := range source.All() {
				d.SetAtLine(key, l.join(d.At(key), v), source.Line(key))
			}
		}
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if isMergeKey(pair[0]) {
			continue
		}
		if err := l.joinEntry(d, pair[0], pair[1], depth); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (l *loader) joinEntry(d *value.Dict, keyNode, valueNode *yamlv3.Node, depth int) *fault.Fault {
	tag := explicitTag(keyNode)
	if tag == tagAggregate {
		keyNode = withoutTag(keyNode)
	}
	key, err := l.key(keyNode, depth)
	if err != nil {
		return err
	}
	v, err := l.build(valueNode, depth+1)
	if err != nil {
		return err
	}
	// On a key, !aggregate is meant for its value.
	if tag == tagAggregate {
		v = marked(v)
	}
	if tag != tagReset {
		v = l.join(d.At(key), v)
	}
	d.SetAtLine(key, v, keyNode.Line)
	return nil
}
