package sshconfig

import (
	"fmt"
	"reflect"
	"testing"
)

func TestBlocksOfOtherHostsAreNotRead(t *testing.T) {
	dir, long := t.TempDir(), sample+"Host 2001:DB8:0::1 twice twice\n  Port 2203\n"
	writeFile(t, dir+"/inner", "HostKeyAlias inner\n")
	short, err := Load(writeFile(t, dir+"/config", long))
	if err != nil {
		t.Fatal(err)
	}
	for i := range 100 {
		long += fmt.Sprintf("Host h%d\n  Port %d\n", i, 3000+i)
	}
	config, err := Load(writeFile(t, dir+"/config", long))
	if err != nil {
		t.Fatal(err)
	}
	for _, alias := range []string{"web1", "web9", "db", "DB", "other", "2001:db8::1", "twice"} {
		want, _ := short.Resolve(t.Context(), alias, nil)
		if got, err := config.Resolve(t.Context(), alias, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s has %+v, want %+v: %v", alias, got, want, err)
		}
	}
	if s, _ := config.Resolve(t.Context(), "h7", nil); s.Port() != "3007" {
		t.Errorf("h7 has the port %s", s.Port())
	}
	if read := len(config.optionsFor("h7", config.files[0])); read > len(short.files[0]) {
		t.Errorf("h7 reads %d options", read)
	}
}
