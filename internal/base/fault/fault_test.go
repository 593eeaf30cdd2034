package fault

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"

	"github.com/hashicorp/go-multierror"
)

func TestText(t *testing.T) {
	at := Place{"x:y.sls", 3}
	for want, err := range map[string]error{
		"bad":                         Place{Line: 3}.Errorf("bad"),
		"line 3: bad":                 Data.Errorf("bad").At(Place{Line: 3}),
		"f: bad":                      InFile("f", errors.New("bad")),
		"f:3: bad":                    InFile("f", fmt.Errorf("in its own words: %w", Data.Errorf("bad").At(Place{Line: 3}))),
		"f: x:y.sls:3: bad":           InFile("f", Data.Errorf("bad").At(at)),
		"x:y.sls:3: bad; try another": at.Errorf("bad").WithHint("try another"),
		"Lead: x:y.sls:3: bad\n  3 | x\n  imported from a:1": &Fault{
			Lead: "Lead: ", Place: at, Err: errors.New("bad"), Excerpt: "  3 | x", Callers: []Caller{{Place{"a", 1}, "imported"}, {Place{"a", 1}, "imported"}},
		},
		"Both:\none\ntwo": Pillar.Group("Both:\n", errors.New("one"), nil, multierror.Append(nil, errors.New("two"))),
	} {
		if got := err.Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestKindsAreFoundThroughWrapping(t *testing.T) {
	inner := Missing.Errorf("no user: %w", fs.ErrNotExist)
	err := Compile.Group("", fmt.Errorf("state: %w", Template.Errorf("call: %w", inner)))
	for target, want := range map[error]bool{Compile: true, Template: true, Missing: true, fs.ErrNotExist: true, Pillar: false, Data: false} {
		if errors.Is(err, target) != want {
			t.Errorf("errors.Is(%v) is not %t", target, want)
		}
	}
	if Compile.Group("", nil, errors.Join()) != nil {
		t.Error("a group of nothing is an error")
	}
}

func TestOf(t *testing.T) {
	placed := Data.Errorf("bad").At(Place{"f", 2})
	silent := fmt.Errorf("%w", placed)
	Of(silent).Line = 9
	if got := Of(silent); got.Kind != Data || got.Place != (Place{"f", 2}) {
		t.Errorf("through a wrapper that adds nothing: %#v", got)
	}
	if got := Of(fmt.Errorf("g: %w", placed)); got.File != "" || got.Error() != "g: f:2: bad" {
		t.Errorf("through a wrapper that adds words: %#v", got)
	}
}

func TestWithoutExcerpts(t *testing.T) {
	inner := &Fault{Kind: Data, Err: errors.New("bad"), Excerpt: "  1 | passwd: one"}
	outer := &Fault{Place: Place{"roster", 4}, Err: fmt.Errorf("load: %w", inner), Excerpt: "  4 | passwd: two"}
	got := WithoutExcerpts(outer)
	if got.Error() != "roster:4: load: bad" || !errors.Is(got, Data) {
		t.Errorf("got %q", got)
	}
}

func TestList(t *testing.T) {
	a, b, c := errors.New("a"), errors.New("b"), errors.New("c")
	if got := Texts(errors.Join(a, Compile.Group("lead", multierror.Append(b, c)))); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("got %q", got)
	}
	if got := Texts(Template.Errorf("call: %w", Pillar.Group("", a, b))); !slices.Equal(got, []string{"call: a\nb"}) {
		t.Errorf("a fault that several caused: got %q", got)
	}
}
