package fileserver

import (
	"os"
	"path/filepath"
	"testing"

	"pinch/internal/proto/wire"
)

func TestHostsWithTheSameRightsShareOneListing(t *testing.T) {
	root := t.TempDir()
	for _, name := range []string{"db", "open", "web"} {
		if err := os.WriteFile(filepath.Join(root, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	server, err := New(Config{Envs: []Env{{"base", []string{root}}}, ACL: map[string][]string{"web": {"web*"}, "db": {"db*"}}})
	if err != nil {
		t.Fatal(err)
	}
	list := func(view *View, want string) *wire.Entry {
		entries, err := view.List(t.Context(), "base")
		var got string
		for _, entry := range entries {
			got += entry.Path + " "
		}
		if err != nil || got != want {
			t.Fatalf("%q sees %q, not %q: %v", view.id, got, want, err)
		}
		return &entries[0]
	}
	web := list(server.For("web1"), "open web ")
	list(server.For("db1"), "db open ")
	list(server.For(""), "open ")
	list(server.ForController(), "db open web ")
	if list(server.For("web2"), "open web ") != web {
		t.Error("the second web host got a listing of its own")
	}
}
