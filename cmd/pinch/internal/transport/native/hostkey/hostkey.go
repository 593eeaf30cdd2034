// Package hostkey checks servers' keys against known_hosts files. It reads those files, and appends to one.
package hostkey

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"pinch/internal/platform/address"
	"pinch/internal/platform/sshconfig"
)

// Store reads each file once. It is safe for concurrent use, and its zero value is ready.
type Store struct {
	mu    sync.Mutex
	files map[string]*file
}

type file struct {
	named    map[string][]*line // By the one spelling of each plain name.
	patterns []*line            // Hashed names and wildcards, which have to be tried.
	tried    map[string]trial
}

// trial is what the first count patterns gave for one name.
type trial struct {
	count int
	hits  []*line
}

type line struct {
	marker, origin string
	names          []string
	salt, hash     []byte
	key            []byte
	keyType        string
}

// Server is a server, and the files that may list its key.
type Server struct {
	Name string
	// Port is 0 for a HostKeyAlias, which stands alone.
	Port  int
	Files []string
}

// String is the host's name in known_hosts.
func (h Server) String() string { return withPort(strings.ToLower(address.Normal(h.Name)), h.Port) }

func withPort(name string, port int) string {
	if port == 0 || port == 22 {
		return name
	}
	return "[" + name + "]:" + strconv.Itoa(port)
}

// ErrUnknown says that no file mentions the host.
var ErrUnknown = errors.New("the host is not in known_hosts")

// ChangedError says that the host is known by another key.
type ChangedError struct {
	// Origin is the file and line of the known key.
	Origin string
}

func (e *ChangedError) Error() string { return "it differs from the key at " + e.Origin }

// Forget drops what was read.
func (s *Store) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files = nil
}

func (s *Store) load(path string) (*file, error) {
	if f := s.files[path]; f != nil {
		return f, nil
	}
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return nil, err
	}
	f := &file{named: map[string][]*line{}, tried: map[string]trial{}}
	for i, text := range strings.Split(strings.TrimPrefix(string(data), "\ufeff"), "\n") {
		f.add(text, fmt.Sprintf("%s:%d", path, i+1))
	}
	if s.files == nil {
		s.files = map[string]*file{}
	}
	s.files[path] = f
	return f, nil
}

// add passes over a line that it cannot read, as ssh does.
func (f *file) add(text, origin string) {
	l := &line{origin: origin}
	words := strings.Fields(text)
	if len(words) > 0 && words[0][0] == '@' {
		l.marker, words = words[0], words[1:]
	}
	if len(words) < 3 || words[0][0] == '#' {
		return
	}
	var err error
	if l.key, err = base64.StdEncoding.DecodeString(words[2]); err != nil {
		return
	}
	l.keyType = words[1]
	if parts := strings.Split(words[0], "|"); len(parts) == 4 && parts[1] == "1" {
		l.salt, _ = base64.StdEncoding.DecodeString(parts[2])
		l.hash, _ = base64.StdEncoding.DecodeString(parts[3])
		f.patterns = append(f.patterns, l)
		return
	}
	l.names = strings.Split(strings.ToLower(words[0]), ",")
	if strings.ContainsAny(words[0], "*?!") {
		f.patterns = append(f.patterns, l)
		return
	}
	for _, name := range l.names {
		if e, err := address.ParseEndpoint(name); err == nil {
			name = Server{Name: e.Host, Port: e.Port}.String()
		}
		f.named[name] = append(f.named[name], l)
	}
}

func (l *line) matches(name string) bool {
	if l.names != nil {
		return sshconfig.MatchList(l.names, name)
	}
	mac := hmac.New(sha1.New, l.salt)
	mac.Write([]byte(name))
	return hmac.Equal(mac.Sum(nil), l.hash)
}

// find returns the lines for a name. Each pattern is tried once a name, since a hashed one costs an HMAC.
func (f *file) find(name string) []*line {
	seen := f.tried[name]
	for _, l := range f.patterns[seen.count:] {
		if l.matches(name) {
			seen.hits = append(seen.hits, l)
		}
	}
	seen.count = len(f.patterns)
	f.tried[name] = seen
	return slices.Concat(f.named[name], seen.hits)
}

func (s *Store) lines(h Server) ([]*line, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var found []*line
	for _, path := range h.Files {
		f, err := s.load(path)
		if err != nil {
			return nil, err
		}
		lines := f.find(h.String())
		// A hash cannot be normalised, so the address's other spelling has to be tried.
		if addr, ok := address.Parse(h.Name); ok && addr.Is4() && len(lines) == 0 {
			lines = slices.DeleteFunc(f.find(withPort("::ffff:"+addr.String(), h.Port)), func(l *line) bool { return l.names != nil })
		}
		found = append(found, lines...)
	}
	return found, nil
}

// Prefer orders the host key algorithms so that the server shows a key that we
// can check. Otherwise a host known only by another type would look changed.
func (s *Store) Prefer(h Server, algorithms []string) []string {
	lines, _ := s.lines(h) // Check reports the error.
	rank := func(algorithm string) int {
		isCert := strings.Contains(algorithm, "-cert-")
		keyType := algorithm
		if strings.HasPrefix(algorithm, "rsa-sha2-") && !isCert {
			keyType = ssh.KeyAlgoRSA
		}
		switch {
		case isCert && slices.ContainsFunc(lines, func(l *line) bool { return l.marker == "@cert-authority" }):
			return 0
		case slices.ContainsFunc(lines, func(l *line) bool { return l.marker == "" && l.keyType == keyType }):
			return 1
		case !isCert:
			return 2
		}
		return 3
	}
	return slices.SortedStableFunc(slices.Values(algorithms), func(a, b string) int { return rank(a) - rank(b) })
}

// Plain returns the key inside a certificate, or the key itself.
func Plain(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

// Check returns nil for a trusted key, ErrUnknown for a host that no
// file mentions, and otherwise a *ChangedError or what else is wrong.
func (s *Store) Check(h Server, key ssh.PublicKey) error {
	lines, err := s.lines(h)
	if err != nil {
		return err
	}
	find := func(lines []*line, marker string, key ssh.PublicKey) *line {
		wire := key.Marshal()
		if i := slices.IndexFunc(lines, func(l *line) bool { return l.marker == marker && bytes.Equal(l.key, wire) }); i >= 0 {
			return lines[i]
		}
		return nil
	}
	isPlain := func(l *line) bool { return l.marker == "" }
	// As in ssh, a host that is not listed under its port may be listed without one.
	withBare := lines
	if h.Port != 0 && h.Port != 22 {
		bare, _ := s.lines(Server{Name: h.Name, Files: h.Files})
		withBare = slices.Concat(lines, bare)
	}
	cert, isCert := key.(*ssh.Certificate)
	revoked := find(withBare, "@revoked", Plain(key))
	if isCert && revoked == nil {
		revoked = find(withBare, "@revoked", cert.SignatureKey)
	}
	if revoked != nil {
		return fmt.Errorf("it is revoked at %s", revoked.origin)
	}
	var certFault error
	if isCert && find(withBare, "@cert-authority", cert.SignatureKey) != nil {
		if cert.CertType != ssh.HostCert {
			certFault = errors.New("it is not a host's")
		} else if len(cert.ValidPrincipals) == 0 {
			certFault = errors.New("it names no host, so its holder could pose as any; sign it with `ssh-keygen -n NAME`")
		} else {
			certFault = new(ssh.CertChecker).CheckCert(strings.ToLower(address.Normal(h.Name)), cert)
		}
		if certFault == nil {
			return nil
		}
	}
	known := slices.IndexFunc(lines, isPlain)
	switch {
	case find(lines, "", Plain(key)) != nil, known < 0 && find(withBare, "", Plain(key)) != nil:
		return nil
	case known >= 0:
		return &ChangedError{Origin: lines[known].origin}
	case certFault != nil:
		return fmt.Errorf("its certificate is not valid: %w", certFault)
	}
	return ErrUnknown
}

// Add appends a new key to the file at path. The key counts for the rest of the run even if that fails.
func (s *Store) Add(h Server, key ssh.PublicKey, path string, hashed bool) error {
	name := h.String()
	if hashed {
		name = knownhosts.HashHostname(name)
	}
	text := name + " " + string(ssh.MarshalAuthorizedKey(Plain(key)))
	s.mu.Lock()
	defer s.mu.Unlock()
	f, err := s.load(path)
	if err != nil || path == os.DevNull {
		return err
	}
	f.add(text, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	last := []byte{'\n'}
	if info, err := out.Stat(); err == nil && info.Size() > 0 {
		_, _ = out.ReadAt(last, info.Size()-1)
	}
	if last[0] != '\n' {
		text = "\n" + text
	}
	_, err = out.WriteString(text)
	return errors.Join(err, out.Close())
}
