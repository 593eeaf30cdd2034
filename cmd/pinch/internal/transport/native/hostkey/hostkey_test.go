package hostkey

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func newKey(t *testing.T) (ssh.PublicKey, string) {
	public, _, _ := ed25519.GenerateKey(nil)
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		t.Fatal(err)
	}
	return key, " " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}

func TestCheck(t *testing.T) {
	key, ours := newKey(t)
	_, other := newKey(t)
	path := t.TempDir() + "/known"
	text := strings.Join([]string{
		"Web,[0::1]:2222" + ours, "*.example.org,!bad.example.org" + ours, knownhosts.HashHostname("::ffff:10.1.2.11") + ours,
		"[web]:23" + other, "two" + other, "two" + ours, "#off" + ours,
	}, "\r\n")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	store := &Store{}
	check := func(name string, port int, want any) {
		t.Helper()
		if got := store.Check(Server{name, port, []string{path}}, key); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s port %d: got %v, want %v", name, port, got, want)
		}
	}
	for name, port := range map[string]int{"WEB": 22, "web": 2222, "[::1]": 2222, "a.example.org": 22, "10.1.2.11": 22, "two": 22} {
		check(name, port, nil)
	}
	for _, name := range []string{"bad.example.org", "::1", "#off", "new"} {
		check(name, 22, ErrUnknown)
	}
	check("web", 23, "it differs from the key at "+path+":4")

	// The file's last line has no line break.
	if err := store.Add(Server{Name: "new"}, key, path, true); err != nil {
		t.Fatal(err)
	}
	check("new", 22, nil)
	store = &Store{}
	check("new", 22, nil)
}
