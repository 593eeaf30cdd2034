package graincache

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pinch/internal/lang/value"
)

func TestFormat1(t *testing.T) {
	const sample = "/minions/web1/grains.json"
	grains, err := Cache("testdata").Load("web1")
	if got := value.Repr(grains); err != nil || got != "{'os': 'Debian', 'ipv4': ['10.1.2.11'], 'num_cpus': 2}" {
		t.Fatal(got, err)
	}
	cache := Cache(t.TempDir())
	if none, err := cache.Load("web1"); none != nil || err != nil {
		t.Error(none, err)
	}
	if err := cache.Save("web1", grains); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(string(cache) + sample)
	if want, _ := os.ReadFile("testdata" + sample); string(got) != string(want) {
		t.Errorf("wrote %s", got)
	}
	for text, want := range map[string]string{`{"format": 2}`: "has format 2", `{"format": 1, "gra`: "is damaged", "[]": "is damaged"} {
		if err := os.WriteFile(string(cache)+sample, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := cache.Load("web1"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	cache := Cache(t.TempDir())
	if cache.Save("../x", value.NewDict()) == nil || cache.Save("a", value.DictOf("big", strings.Repeat("x", maxSize))) == nil {
		t.Error("a bad ID or huge grains were stored")
	}
}
