package api

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/crypto/bcrypt"

	"pinch/internal/lang/value"
)

// Limits on logins.
const (
	failureWindow      = time.Minute
	maxFailuresPerName = 5 // From one address.
	maxFailuresPerPeer = 30
	maxTokensPerUser   = 1000
)

const cookieName, tokenHeader = "session_id", "X-Auth-Token"

// A gate checks passwords and tokens.
type gate struct {
	users    map[string]*user
	decoy    string
	lifetime time.Duration
	now      func() time.Time

	// checking admits one password at a time, so that parallel guesses cannot outrun their count.
	checking sync.Mutex
	failures []failure

	mu sync.Mutex
	// sessions are found by the token's hash, so the time of a look-up says nothing of a token.
	sessions map[[sha256.Size]byte]session
}

type failure struct {
	peer netip.Prefix
	name [sha256.Size]byte
	at   time.Time
}

type session struct {
	user    *user
	expires time.Time
}

// peerOf counts an IPv6 network as one caller, who has all its addresses.
func peerOf(r *http.Request) netip.Prefix {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := from.Addr().Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64))
	return prefix
}

// check returns the user whose name and password are among the fields.
func (g *gate) check(r *http.Request, fields *value.Dict) (*user, error) {
	name := fields.StringAt("username")
	attempt := failure{peer: peerOf(r), name: sha256.Sum256([]byte(name))}
	g.checking.Lock()
	defer g.checking.Unlock()
	attempt.at = g.now()
	g.failures = slices.DeleteFunc(g.failures, func(f failure) bool { return attempt.at.Sub(f.at) >= failureWindow })
	byPeer, byName := 0, 0
	for _, f := range g.failures {
		if f.peer == attempt.peer {
			byPeer++
			if f.name == attempt.name {
				byName++
			}
		}
	}
	if byPeer >= maxFailuresPerPeer || byName >= maxFailuresPerName {
		return nil, refuse(http.StatusTooManyRequests, "too many logins have failed; try again in a minute")
	}
	u, hash := g.users[name], g.decoy
	if u != nil {
		hash = u.Hash
	}
	if bcrypt.CompareHashAndPassword([]byte(hash), []byte(fields.StringAt("password"))) != nil || u == nil {
		g.failures = append(g.failures, attempt)
		return nil, refuse(http.StatusUnauthorized, "Could not authenticate using provided credentials")
	}
	return u, nil
}

// open starts a session. A user who has too many loses the oldest.
func (g *gate) open(u *user) (token string, expires time.Time) {
	var random [20]byte
	_, _ = rand.Read(random[:]) // It never fails.
	token, expires = fmt.Sprintf("%x", random), g.now().Add(g.lifetime)
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.sessions, func(_ [sha256.Size]byte, s session) bool { return !g.now().Before(s.expires) })
	var oldest [sha256.Size]byte
	count := 0
	for key, s := range g.sessions {
		if s.user == u {
			count++
			if count == 1 || s.expires.Before(g.sessions[oldest].expires) {
				oldest = key
			}
		}
	}
	if count >= maxTokensPerUser {
		delete(g.sessions, oldest)
	}
	g.sessions[sha256.Sum256([]byte(token))] = session{u, expires}
	return token, expires
}

func tokenOf(r *http.Request) string {
	token := r.Header.Get(tokenHeader)
	if cookie, err := r.Cookie(cookieName); err == nil {
		return cmp.Or(token, cookie.Value)
	}
	return token
}

func (g *gate) holder(token string) (*user, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s, ok := g.sessions[sha256.Sum256([]byte(token))]
	if !ok || !g.now().Before(s.expires) {
		return nil, refuse(http.StatusUnauthorized, "log in first: the token is missing, unknown or expired")
	}
	return s.user, nil
}

func (g *gate) close(token string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.sessions, sha256.Sum256([]byte(token)))
}

func sessionCookie(r *http.Request, token string, maxAge int) *http.Cookie {
	return &http.Cookie{Name: cookieName, Value: token, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteStrictMode}
}

func (s *Server) login(w http.ResponseWriter, r *http.Request) (*value.Dict, error) {
	commands, err := s.readBody(w, r)
	if err != nil {
		return nil, err
	}
	u, err := s.gate.check(r, commands[0])
	if err != nil {
		return nil, err
	}
	token, expires := s.gate.open(u)
	http.SetCookie(w, sessionCookie(r, token, int(s.gate.lifetime.Seconds())))
	w.Header().Set(tokenHeader, token)
	seconds := func(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }
	perms := value.NewList()
	for _, target := range u.Targets {
		perms.Append(value.DictOf(target, value.ListOf(u.Functions...)))
	}
	if len(u.Runners) > 0 {
		perms.Append(value.DictOf("@runner", value.ListOf(u.Runners...)))
	}
	return answer(value.DictOf("token", token, "start", seconds(expires.Add(-s.gate.lifetime)), "expire", seconds(expires),
		"user", u.name, "eauth", commands[0].StringAt("eauth"), "perms", perms)), nil
}

func (s *Server) logout(w http.ResponseWriter, r *http.Request, _ *user) (*value.Dict, error) {
	s.gate.close(tokenOf(r))
	http.SetCookie(w, sessionCookie(r, "", -1))
	return value.DictOf("return", "Your token has been cleared"), nil
}
