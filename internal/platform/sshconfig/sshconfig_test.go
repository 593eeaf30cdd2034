package sshconfig

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pinch/internal/dev/need"
)

const sample = `# A note
Host web* !web9
  User=deploy # trailing
  HostName %h.example.org
  IdentityFile "/keys/a b"
  Include DIR/inner
  Port 2200
Match originalhost db user root
  Port 2201
Match host *.example.org !user nobody
  ProxyJump gate
Match exec "test %n = probe"
  User probed
Match final host db.internal
  User late
Host db
  HostName db.internal
  ProxyCommand nc %h %p
Host db.internal
  Port 2202
Match final all
  ProxyJump last
Host *
  IdentityFile /keys/all
`

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "DIR", filepath.Dir(path))), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAgreesWithSSH(t *testing.T) {
	program, dir := need.Program(t, "ssh"), t.TempDir()
	writeFile(t, dir+"/inner", "HostKeyAlias inner\nHost web2 other\n  Port 2299\n")
	path := writeFile(t, dir+"/config", sample)
	config, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, alias := range []string{"web1", "web2", "web9", "db", "probe", "other"} {
		for _, option := range []string{"Compression=no", "User=root", "User=nobody"} {
			out, err := exec.Command(program, "-G", "-F", path, "-o", option, alias).Output()
			if err != nil {
				t.Fatal(err)
			}
			want := map[string]string{}
			for line := range strings.Lines(string(out)) {
				key, setting, _ := strings.Cut(line, " ")
				want[key] += setting
			}
			s, err := config.Resolve(t.Context(), alias, []string{option})
			if err != nil {
				t.Fatal(err)
			}
			for key, got := range map[string]string{
				"user": s.User(), "hostname": s.HostName(), "port": s.Port(), "proxyjump": s.Get("proxyjump"), "hostkeyalias": s.Get("hostkeyalias"),
				"proxycommand": s.Option("proxycommand").Text, "identityfile": strings.Join(s.Paths("identityfile"), "\n"),
			} {
				if got != strings.TrimSpace(want[key]) {
					t.Errorf("%s with %s: %s is %q, but ssh says %q", alias, option, key, got, want[key])
				}
			}
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"\nUser":             "config:2: the SSH option \"User\" has no value",
		"User \"me":          "config:1: the SSH option User: a quote is not closed",
		"Include DIR/config": "config:1: Include is nested more than 16 deep",
		"Match host":         "config:1: Match: host needs an argument",
		"Match colour red":   `config:1: Match: "colour" is not supported`,
	} {
		config, err := Load(writeFile(t, t.TempDir()+"/config", text))
		if err == nil {
			_, err = config.Resolve(t.Context(), "a", nil)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Unquote(text)
		options, _ := parse("config", text, "")
		for _, o := range options {
			if o.Key == "" || len(o.Args) == 0 {
				t.Fatalf("accepted %+v", o)
			}
		}
	})
}
