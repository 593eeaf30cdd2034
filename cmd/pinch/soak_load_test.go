package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
	"pinch/internal/lang/value"
)

const loadedHosts = 25

// loadedSite has many hosts, whose pillar is pillar/p.sls. Only `make soak` and `make test-full` have the time.
func loadedSite(t *testing.T) site {
	if os.Getenv("PINCH_SOAK_RUNS") == "" && !need.Full() {
		t.Skip("only under make soak and make test-full")
	}
	s, server := newSite(t), testhost.StartSSHD(t, "MaxStartups 100")
	var roster strings.Builder
	for i := range loadedHosts {
		roster.WriteString(server.Roster(fmt.Sprint("h", i)))
	}
	s.write(t, "roster", roster.String())
	s.write(t, "master", fmt.Sprintf("cachedir: %[1]s/cache\nfile_roots: {}\npillar_roots: {base: [%[1]s/pillar]}\n", s.dir))
	s.write(t, "pillar/top.sls", "base: {'*': [p]}\n")
	return s
}

func (s site) wantFromAll(t *testing.T, key string, want value.Value) {
	t.Helper()
	results, status := s.pinch(t, "ssh", "*", "pillar.get", key, "--static")
	if status != 0 || results.Len() != loadedHosts {
		t.Errorf("exit status %d, with %d results", status, results.Len())
	}
	for id, got := range results.All() {
		if !value.Equal(got, want) {
			t.Errorf("%s: %s", id, value.Repr(got))
		}
	}
}

func TestSoakManySecretsInAGnuPGHome(t *testing.T) {
	s := loadedSite(t)
	home := filepath.Join(s.dir, "gpgkeys")
	if err := os.Mkdir(home, 0o700); err != nil {
		t.Fatal(err)
	}
	gpg := func(input string, args ...string) string {
		command := exec.Command(need.Program(t, "gpg"), append([]string{"--homedir", home, "--batch", "--quiet"}, args...)...)
		command.Stdin = strings.NewReader(input)
		output, err := command.Output()
		if err != nil {
			t.Fatalf("gpg %v: %v", args, err)
		}
		return string(output)
	}
	t.Cleanup(func() { _ = exec.Command("gpgconf", "--homedir", home, "--kill", "gpg-agent").Run() })
	gpg("", "--passphrase", "", "--quick-generate-key", "test@example.test", "rsa4096", "encr", "never")
	pillar := "#!jinja|yaml|gpg\n"
	for host := range loadedHosts {
		pillar += fmt.Sprintf("{%% if grains.id == 'h%d' %%}\n", host)
		for i := range 4 {
			pillar += fmt.Sprintf("s%d: %q\n", i, gpg("a secret", "--armor", "--encrypt", "--recipient", "test@example.test"))
		}
		pillar += "{% endif %}\n"
	}
	s.write(t, "pillar/p.sls", pillar)
	s.wantFromAll(t, "s3", "**********")
}

func TestSoakEachRenderIsChargedItsOwnMemory(t *testing.T) {
	s := loadedSite(t)
	// It holds 60 MB while it makes several times the limit in garbage.
	s.write(t, "pillar/p.sls", `{% set held = [] %}
{% for i in range(60) %}{% do held.append('x' * 10**6 ~ i) %}{% endfor %}
{% for i in range(600) %}{% do 'y' * 10**6 %}{% endfor %}
size: {{ held | length }}
`)
	s.wantFromAll(t, "size", int64(60))
}
