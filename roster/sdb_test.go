package roster

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"pinch/internal/lang/value"
)

func TestReferencesAreResolvedOnlyForTheHostInUse(t *testing.T) {
	folder(t, "roster", `gate: {host: sdb://p/gate.example, passwd: sdb://p/gate-pw}
web:
  port: sdb://p/2222
  user: sdb://p/deploy
  proxy_jump: sdb://p/gate
  ssh_options: [sdb://p/Compression=yes]
  grains: {deep: [sdb://p/one], text: sdb://unknown/x}
  minion_opts: {own: {driver: env}, left: sdb://own/HOME}
mine: {user: sdb://p/me}
a: {proxy_jump: sdb://p/b}
b: {proxy_jump: a}
`)
	var asked []string
	r, err := Load(t.Context(), Options{
		Opts: value.DictOf("roster_file", "roster", "ssh_cli_options", "BatchMode=yes"),
		Warn: func(err error) { t.Error(err) },
		Lookup: func(_ context.Context, profile, query string) (value.Value, bool, error) {
			asked = append(asked, query)
			return query, profile == "p" || profile == "own", nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	resolve := func(target string) (Host, error) {
		asked = nil
		hosts, err := r.Match(Target{Expression: target})
		if err != nil || len(hosts) != 1 || asked != nil {
			t.Fatalf("%s: %v, %v; asked for %v", target, hosts, err, asked)
		}
		return hosts[0].Resolve(t.Context())
	}

	web, err := resolve("root@web")
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintln(web.User, web.Port, web.Via.Host, web.Via.Passwd, web.SSHOptions, value.Repr(web.Grains), web.MinionOpts.At("left"))
	if want := "root 2222 gate.example gate-pw [BatchMode=yes Compression=yes] {'deep': ['one'], 'text': 'sdb://unknown/x'} sdb://own/HOME\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
	if mine, err := resolve("mine"); err != nil || mine.User != "me" || len(asked) != 1 {
		t.Errorf("got %q, %v; asked for %v", mine.User, err, asked)
	}
	for _, id := range []string{"a", "b"} {
		if _, err := resolve(id); err == nil || !strings.Contains(err.Error(), "goes round in a loop") {
			t.Errorf("%s: %v", id, err)
		}
	}
}
