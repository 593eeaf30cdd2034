package wrappers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"pinch/internal/lang/value"
	"pinch/internal/salt/render"
)

func sharedFor(t *testing.T, p *Pillar, id string) *value.Dict {
	t.Helper()
	pillar, err := p.Render(t.Context(), PillarRequest{Renderer: &render.Renderer{Grains: value.DictOf("id", id)}, Shared: true})
	if err != nil {
		t.Fatal(err)
	}
	return pillar
}

func TestHostsShareWhatComesOutTheSame(t *testing.T) {
	p, _ := pillarOf(t, map[string]string{
		"top.sls":    "base: {'*': [plain, jinja, sealed, again], web1: [own]}",
		"plain.sls":  "plain: {big: [1], small: &small {a: 1}, alias: *small}",
		"jinja.sls":  "jinja: {big: [{{ grains.id | length }}]}",
		"sealed.sls": "#!yaml|gpg\nsealed: {big: [1]}",
		"again.sls":  "include: [jinja]",
		"own.sls":    "plain: {small: {id: {{ grains.id }} } }",
	})
	first, second := sharedFor(t, p, "web1"), sharedFor(t, p, "web2")
	for _, key := range []string{"plain", "jinja", "sealed"} {
		if first.DictAt(key).At("big") != second.DictAt(key).At("big") {
			t.Errorf("each host has its own %s", key)
		}
	}
	got := value.Repr(value.ListOf[value.Value](first.DictAt("plain").DictAt("alias").At("id"), second.DictAt("plain").DictAt("small").At("id"),
		sharedFor(t, p, "database").DictAt("jinja").At("big")))
	if got != "['web1', None, [8]]" {
		t.Errorf("got %s", got)
	}
}

func TestAPillarThatIsNotSharedMayBeChanged(t *testing.T) {
	p, _ := pillarOf(t, map[string]string{"top.sls": "base: {'*': [a]}", "a.sls": "k: {a: 1}"})
	own, _ := p.Render(t.Context(), PillarRequest{Renderer: &render.Renderer{}})
	own.DictAt("k").Set("a", "spoilt")
	if got := sharedFor(t, p, "web1").DictAt("k").StringAt("a"); got != "1" {
		t.Errorf("got %s", got)
	}
}

func TestAFileUnderTwoKeysIsNoAlias(t *testing.T) {
	p, _ := pillarOf(t, map[string]string{
		"top.sls": "base: {'*': [both, part, later]}", "part.sls": "k: {v: 1}", "later.sls": "{a: {k: {v: 2}}, k: {v: 3}}",
		"both.sls": "include: [part: {key: a}, part: {key: b}]",
	})
	pillar := sharedFor(t, p, "web1")
	if got := fmt.Sprint(pillar.DictAt("a").DictAt("k").At("v"), pillar.DictAt("b").DictAt("k").At("v"), pillar.DictAt("k").At("v")); got != "2 1 3" {
		t.Errorf("got %s", got)
	}
}

func TestAChangedTopFileIsSeen(t *testing.T) {
	p, root := pillarOf(t, map[string]string{"top.sls": "base: {web1: [a]}", "a.sls": "k: a", "b.sls": "k: b"})
	before := sharedFor(t, p, "web1").StringAt("k")
	if err := os.WriteFile(filepath.Join(root, "top.sls"), []byte("base: {web1: [a], 'w*': [b]}"), 0o666); err != nil {
		t.Fatal(err)
	}
	if after := sharedFor(t, p, "web1").StringAt("k"); before != "a" || after != "b" {
		t.Errorf("got %s and then %s", before, after)
	}
}

func TestWhatIsOneHostsAloneIsForgotten(t *testing.T) {
	p, _ := pillarOf(t, map[string]string{"top.sls": "base: {'*': [own]}", "own.sls": "id: {{ grains.id }}"})
	for i := range 50 {
		sharedFor(t, p, fmt.Sprint("web", i))
	}
	if kept := p.documents.parsed.Len(); kept > idleOwn+1 {
		t.Errorf("%d documents are kept", kept)
	}
}

// countingFleet has hosts whose mine holds their ID. Those that end in 0 show it only to h01*.
type countingFleet struct {
	ids   []string
	calls atomic.Int64
}

func (f *countingFleet) IDs(context.Context) ([]string, error) { return f.ids, nil }

func (f *countingFleet) Run(_ context.Context, id, _ string, args value.Args) (value.Value, error) {
	f.calls.Add(1)
	if args.Positional[0] == "broken" && id == "h002" {
		return nil, errors.New("down")
	}
	entry := value.DictOf("value", value.ListOf(id))
	if id[3] == '0' {
		entry.Update(value.DictOf("allow_tgt", "h01*", "allow_tgt_type", "glob"))
	}
	return entry, nil
}

func (f *countingFleet) Grains(string) *value.Dict {
	f.calls.Add(1)
	return nil
}

func (f *countingFleet) Pillar(context.Context, *value.Dict) (*value.Dict, error) {
	return nil, errors.ErrUnsupported
}

func TestMineIsGatheredOnceForAllHosts(t *testing.T) {
	fleet := new(countingFleet)
	for i := range 200 {
		fleet.ids = append(fleet.ids, fmt.Sprintf("h%03d", i))
	}
	peers := NewPeers(fleet, value.NewDict())
	ask := func(caller string) *value.Dict {
		values, err := peers.SharedMine(t.Context(), caller, value.ArgsOf("*", "name"))
		if err != nil {
			t.Fatal(err)
		}
		return values.(*value.Dict)
	}
	for _, id := range fleet.ids {
		if got, want := ask(id).Len(), map[bool]int{true: 200, false: 180}[id[:3] == "h01"]; got != want {
			t.Fatalf("%s reads %d values", id, got)
		}
	}
	if calls := fleet.calls.Load(); calls != 200 {
		t.Errorf("%d calls for 200 hosts", calls)
	}
	if allocations := testing.AllocsPerRun(1, func() { ask("h011") }); allocations > 100 {
		t.Errorf("%v allocations for one more host", allocations)
	}
	own, _ := peers.Mine(t.Context(), "h011", value.ArgsOf("*", "name"))
	own.(*value.Dict).At("h001").(*value.List).Append("spoilt")
	if got := value.Repr(ask("h012").At("h001")); got != "['h001']" {
		t.Errorf("got %s", got)
	}
	for range 2 {
		if _, err := peers.Mine(t.Context(), "h011", value.ArgsOf("*", "broken")); fmt.Sprint(err) != "mine.get broken: h002: down" {
			t.Errorf("got %v", err)
		}
	}
}
