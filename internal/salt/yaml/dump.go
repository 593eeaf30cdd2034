package yaml

import (
	"fmt"
	"math"
	"strings"

	"pinch/internal/lang/value"
)

// MaxDumpBytes bounds the text that Dump writes.
const MaxDumpBytes = 256 << 20

// Flow says how lists and dicts are laid out. It is PyYAML's default_flow_style.
type Flow int

// The layouts.
const (
	FlowAuto   Flow = iota // None: on one line when it holds only scalars.
	FlowNever              // False: one item a line.
	FlowAlways             // True: in brackets and braces.
)

// Sorting says which dicts are written with their keys sorted.
type Sorting int

// The ways to sort. Keys that Python cannot compare stay in order under each.
const (
	SortPlain Sorting = iota // All but Ordered dicts.
	SortAll
	SortNone
)

// Options are PyYAML's settings. The zero value of each is its default.
type Options struct {
	Flow          Flow
	Indent        int // From 2 to 9; anything else means 2.
	Width         int // Where long lines fold: 0 means 80, and a negative number never.
	AllowUnicode  bool
	SortKeys      Sorting
	ExplicitStart bool
	ExplicitEnd   bool
	DefaultStyle  string // For every scalar: ', ", | or >.
	UnknownAsNull bool   // Write NULL for an object that YAML cannot hold, instead of failing.
}

// FilterOptions are those of Salt's yaml filter, whose flow_style argument sets
// Flow, and of salt.utils.yaml.safe_dump. The filter strips the text, and then a final "\n...".
func FilterOptions() Options {
	return Options{Flow: FlowAlways, AllowUnicode: true, UnknownAsNull: true}
}

// SerializerOptions are those of Salt's yaml serializer; see Serialize.
func SerializerOptions() Options { return Options{SortKeys: SortAll} }

// OutputterOptions are those of --out=yaml.
func OutputterOptions() Options {
	return Options{Flow: FlowNever, AllowUnicode: true, UnknownAsNull: true}
}

// Serialize is Dump without the final line break or end marker, as Salt's serializer returns it.
func Serialize(v value.Value, options Options) (string, error) {
	text, err := Dump(v, options)
	if short, ok := strings.CutSuffix(text, "\n...\n"); ok {
		return short, err
	}
	return strings.TrimSuffix(text, "\n"), err
}

// Dump writes v as one document, with the bytes that libyaml 0.2.5 writes for
// Salt. A list or dict that occurs twice gets an anchor.
func Dump(v value.Value, options Options) (string, error) {
	if options.Indent < 2 || options.Indent > 9 {
		options.Indent = 2
	}
	if options.Width < 0 {
		options.Width = math.MaxInt
	} else if options.Width <= 2*options.Indent {
		options.Width = 80
	}
	r := representers.Get().(*representer)
	defer r.release()
	r.Options = options
	root, err := r.represent(v, 0)
	if err != nil {
		return "", err
	}
	e := emitter{Options: options, indent: -1, afterSpace: true, inIndent: true}
	e.out.Grow(2 * r.bytes)
	e.document(root)
	if e.full() {
		return "", errTooLong()
	}
	return e.out.String(), nil
}

func errTooLong() error { return fmt.Errorf("YAML text is past the limit of %d MiB", MaxDumpBytes>>20) }
