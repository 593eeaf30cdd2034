package vault

// The scripts vault-*.txtar run against a real server. These tests are for what such a server does not do.

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

const token = "the-token"

func clientOf(t *testing.T, settings Settings, timeout time.Duration) *Client {
	t.Helper()
	if settings.Method == "" {
		settings.Method, settings.Token = methodToken, token
	}
	c, err := New(settings, timeout, func(value.Value) {})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// withMounts answers the look-up of a mount for KV 1 at team/a and team/b, and hands other requests on.
func withMounts(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		path, isLookup := strings.CutPrefix(r.URL.Path, "/v1/sys/internal/ui/mounts/")
		switch {
		case !isLookup:
			next(w, r)
		case strings.HasPrefix(path, "team/a/"), strings.HasPrefix(path, "team/b/"):
			fmt.Fprintf(w, `{"request_id": "1", "data": {"path": %q}}`, path[:len("team/a/")])
		default:
			http.Error(w, `{"errors": ["preflight"]}`, http.StatusForbidden)
		}
	}
}

func answering(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
}

var answersWell = answering(http.StatusOK, `{"request_id": "1", "data": {"a": "b"}}`)

func TestFailuresAreNotMissingSecrets(t *testing.T) {
	var reachedPlain atomic.Bool
	plain := serve(t, func(http.ResponseWriter, *http.Request) { reachedPlain.Store(true) })
	for want, handler := range map[string]http.HandlerFunc{
		"does not answer as Vault does: status 404": answering(http.StatusNotFound, "<h1>Not found</h1>"),
		"does not answer as Vault does: status 200": answering(http.StatusOK, `["a"]`),
		"404 Not Found: no handler":                 answering(http.StatusNotFound, `{"errors": ["no handler"]}`),
		"holds no mapping":                          answering(http.StatusOK, `{"request_id": "1", "data": "text"}`),
		"larger than the limit of 32 MiB":           answering(http.StatusOK, strings.Repeat(" ", maxAnswerBytes+1)),
		"follow a redirect only to HTTPS": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, plain+r.URL.Path, http.StatusTemporaryRedirect)
		},
	} {
		_, err := clientOf(t, Settings{URL: serve(t, withMounts(handler))}, time.Minute).Read(t.Context(), "team/a/x")
		if err == nil || errors.Is(err, ErrMissing) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), token) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if reachedPlain.Load() {
		t.Error("a redirect to plain HTTP was followed")
	}
}

func TestSilentServerIsWaitedForOnce(t *testing.T) {
	var asked atomic.Int32
	c := clientOf(t, Settings{URL: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		<-r.Context().Done()
	})}, 100*time.Millisecond)
	for _, path := range []string{"secret/one", "secret/two"} {
		if _, err := c.Read(t.Context(), path); err == nil || !strings.Contains(err.Error(), "timed out after 100ms (ext_pillar_timeout)") {
			t.Error(err)
		}
	}
	if asked.Load() > 1 {
		t.Errorf("it was asked %d times", asked.Load())
	}
}

func TestStandbyRedirectsToHTTPSWithInlineAuthority(t *testing.T) {
	active := httptest.NewTLSServer(withMounts(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"request_id": "1", "data": {"seen": %q}}`, r.Header.Get("X-Vault-Token"))
	}))
	defer active.Close()
	standby := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, active.URL+r.URL.Path, http.StatusTemporaryRedirect)
	})
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: active.Certificate().Raw})
	secret, err := clientOf(t, Settings{URL: standby, Verify: string(authority)}, time.Minute).Read(t.Context(), "team/a/x")
	if err != nil || secret.Data.At("seen") != token {
		t.Errorf("got %v, %v", secret.Data, err)
	}
}

func TestEachMountAndPathIsAskedOnce(t *testing.T) {
	var asked atomic.Int32
	c := clientOf(t, Settings{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		asked.Add(1)
		withMounts(answersWell)(w, r)
	})}, time.Minute)
	// One path's refusal is no answer for the others that start like it.
	if _, err := c.Read(t.Context(), "team/c/x"); err == nil {
		t.Error("team/c is not mounted")
	}
	var hosts sync.WaitGroup
	for i := range 40 {
		hosts.Go(func() {
			secret, err := c.Read(t.Context(), fmt.Sprintf("team/%c/%d", 'a'+i%2, i%4))
			if err != nil || secret.Data.At("a") != "b" {
				t.Errorf("got %v, %v", secret.Data, err)
				return
			}
			secret.Data.Set("a", "changed")
		})
	}
	hosts.Wait()
	if got, want := asked.Load(), int32(3+4); got != want {
		t.Errorf("%d requests, want %d", got, want)
	}
}

func TestLogins(t *testing.T) {
	for _, test := range []struct {
		settings     Settings
		first, later string
	}{
		{Settings{Method: methodAppRole, AppRoleMount: "approle", RoleID: "r"}, `1 /v1/auth/approle/login  {"role_id":"r"}`, "2 "},
		{Settings{Method: methodWrapped, Token: "wrapper"}, "1 /v1/sys/wrapping/unwrap wrapper", "1 "},
	} {
		var logins atomic.Int32
		test.settings.URL = serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			granted := fmt.Sprintf("%d %s %s %s", logins.Add(1), r.URL.Path, r.Header.Get("X-Vault-Token"), body)
			fmt.Fprintf(w, `{"request_id": "1", "auth": {"client_token": %q, "lease_duration": 1}}`, granted)
		})
		c := clientOf(t, test.settings, time.Minute)
		expect := func(ctx context.Context, want string) {
			if got, err := c.token(ctx); err != nil || !strings.HasPrefix(got, want) {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		}
		expect(t.Context(), test.first)
		time.Sleep(800 * time.Millisecond)
		expect(t.Context(), test.later)
	}
}

func dict(t *testing.T, text string) *value.Dict {
	t.Helper()
	v, err := yaml.Load(text)
	if err != nil {
		t.Fatal(err)
	}
	return v.(*value.Dict)
}

func TestPatterns(t *testing.T) {
	host := subject{
		id:      "web 1",
		pillar:  dict(t, "{roles: [a, b], site: {name: x/y, zones: [1, 2]}, up: ../b, empty: '', none: [], job: {a: 1, b: 2}}"),
		claimed: dict(t, "{job: {a: 1}}"),
	}
	for text, want := range map[string]string{
		"/s/{minion}/":                            "[s/web 1]",
		"s/{{x}}":                                 "[s/{x}]",
		"s/{pillar[site][name]}":                  "[s/x/y]",
		"s/{pillar[roles][1]}":                    "[s/b]",
		"s/{pillar[roles]}/{pillar[roles]}":       "[s/a/a s/b/b]",
		"s/{pillar[roles]}-{pillar[site][zones]}": "[s/a-1 s/a-2 s/b-1 s/b-2]",
		"s/{pillar[none]}":                        "[]",
		"s/{pillar[job][b]}":                      "[s/2]",
		"s/{pillar[job][a]}":                      "may not choose a path",
		"s/{pillar[absent]}":                      "has no value for it",
		"s/{pillar[site]}":                        "has the type dict",
		"s/{pillar[up]}":                          "is not a path",
		"s/{pillar[empty]}":                       "is not a path",
		"s/{grains[id]}":                          "cannot be filled in",
		"s/{minion":                               "cannot be filled in",
	} {
		p, err := parsePattern(text)
		var paths []Path
		if err == nil {
			paths, err = p.paths(host)
		}
		if got := fmt.Sprint(paths, err); !strings.Contains(got, want) || (err == nil) != strings.HasPrefix(want, "[") {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
