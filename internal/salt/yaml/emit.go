package yaml

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// A longer key is written after "? ".
const maxSimpleKeyBytes = 128

// place is where a node stands, which limits how it may be written.
type place int

const (
	asItem place = iota
	asSimpleKey
	inMapping
)

// emitter lays out nodes. This file has the structure; quote.go has the scalars.
type emitter struct {
	Options
	out        strings.Builder
	column     int
	indent     int // -1 outside the root.
	flowLevel  int
	afterSpace bool // The last thing written needs no space after it.
	inIndent   bool // The line has only indentation, "-", "?" and ":" so far.
	openEnded  bool // The last scalar keeps its blank lines, so the document needs an end marker.
}

func (e *emitter) full() bool { return e.out.Len() > MaxDumpBytes }

func (e *emitter) write(text string) {
	e.out.WriteString(text)
	e.column += utf8.RuneCountInString(text)
}

func (e *emitter) writeRune(r rune) {
	e.out.WriteRune(r)
	e.column++
}

func (e *emitter) lineBreak(r rune) {
	e.out.WriteRune(r)
	e.column = 0
}

// word writes text that must be set off from what stands before it.
func (e *emitter) word(text string) {
	if !e.afterSpace {
		e.write(" ")
	}
	e.attach(text)
}

// attach writes text right after what stands before it.
func (e *emitter) attach(text string) {
	e.write(text)
	e.afterSpace, e.inIndent = false, false
}

// marker starts a line of a block collection, which a nested one may continue.
func (e *emitter) marker(text string) {
	e.newLine()
	e.write(text)
	e.afterSpace = false
}

func (e *emitter) newLine() {
	indent := max(e.indent, 0)
	pastIndent := e.column > indent || e.column == indent && !e.afterSpace
	if !e.inIndent || pastIndent {
		e.lineBreak('\n')
	}
	if !e.full() {
		e.write(strings.Repeat(" ", indent-e.column))
	}
	e.afterSpace, e.inIndent = true, true
}

func (e *emitter) document(root node) {
	if e.ExplicitStart {
		e.word("---")
	}
	e.node(root, asItem)
	if e.ExplicitEnd || e.openEnded {
		e.newLine()
		e.word("...")
	}
	e.newLine()
}

func (e *emitter) node(n node, at place) {
	if e.full() {
		return
	}
	outer := e.indent
	defer func() { e.indent = outer }()
	if n.collection == nil {
		e.indent = max(outer, 0) + e.Indent
		e.scalar(n, at)
		return
	}
	if n.written {
		e.word("*" + n.anchor)
		if at == asSimpleKey {
			e.write(" ")
		}
		return
	}
	n.written = true
	if n.anchor != "" {
		e.word("&" + n.anchor)
	}
	if n.tag != "" {
		e.word(n.tag)
	}
	if n.flow || e.flowLevel > 0 {
		e.indent = max(outer, 0) + e.Indent
		e.flowCollection(n)
		return
	}
	switch {
	case outer < 0:
		e.indent = 0
	case !n.isMapping && at == inMapping && !e.inIndent:
		// A list under a key is not indented.
	default:
		e.indent += e.Indent
	}
	e.blockCollection(n)
}

func (e *emitter) blockCollection(n node) {
	if !n.isMapping {
		for _, item := range n.children {
			e.marker("-")
			e.node(item, asItem)
		}
		return
	}
	for pair := range slices.Chunk(n.children, 2) {
		if e.isSimpleKey(pair[0]) {
			e.newLine()
			e.node(pair[0], asSimpleKey)
			e.attach(":")
		} else {
			e.marker("?")
			e.node(pair[0], inMapping)
			e.marker(":")
		}
		e.node(pair[1], inMapping)
	}
}

func (e *emitter) flowCollection(n node) {
	start, end, step := "[", "]", 1
	if n.isMapping {
		start, end, step = "{", "}", 2
	}
	e.word(start)
	e.afterSpace = true
	e.flowLevel++
	for i := 0; i < len(n.children); i += step {
		if i > 0 {
			e.attach(",")
		}
		e.foldIfLong()
		switch first := n.children[i]; {
		case !n.isMapping:
			e.node(first, asItem)
			continue
		case e.isSimpleKey(first):
			e.node(first, asSimpleKey)
			e.attach(":")
		default:
			e.word("?")
			e.node(first, inMapping)
			e.foldIfLong()
			e.word(":")
		}
		e.node(n.children[i+1], inMapping)
	}
	e.flowLevel--
	e.attach(end)
}

func (e *emitter) foldIfLong() {
	if e.column > e.Width {
		e.newLine()
	}
}

func (e *emitter) isSimpleKey(n node) bool {
	if n.collection != nil {
		return n.written || len(n.children) == 0
	}
	length := len(n.text)
	if n.tag == tagBinary {
		length += len(n.tag)
	}
	return length <= maxSimpleKeyBytes && !strings.ContainsFunc(n.text, isBreak)
}
