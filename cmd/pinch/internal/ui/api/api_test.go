package api

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"pinch/cmd/pinch/internal/control/config"
)

// newServer has a roster whose hosts lead nowhere: these tests are about what is refused.
func newServer(t *testing.T, settings string) (*Server, error) {
	dir := t.TempDir()
	hash, _ := bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost)
	for name, text := range map[string]string{
		"master": fmt.Sprintf("cachedir: %s\nssh_options: [ProxyCommand=false]\n", dir),
		"roster": "web1: {host: 127.0.0.1}\ndb1: {host: 127.0.0.1, port: 2222}\n",
	} {
		if name == "master" && !strings.Contains(settings, "api_users") {
			text += fmt.Sprintf("api_users: {ci: {password: %q, functions: [test.*, jobs.*, manage.up], targets: ['web*']}}\n", hash)
		}
		if name == "master" {
			text += settings
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := config.Load(config.Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	return New(t.Context(), cfg, slog.New(slog.DiscardHandler))
}

func post(s *Server, path, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if strings.ContainsAny(body[:1], "[{") {
		r.Header.Set("Content-Type", "application/json")
	}
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	s.handler().ServeHTTP(w, r)
	return w
}

func expect(t *testing.T, w *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if w.Code != status || !strings.Contains(w.Body.String(), text) {
		t.Errorf("got %d %s, want %d with %s", w.Code, w.Body, status, text)
	}
}

const credentials, listJobs = "username=ci&password=right", "client=runner&fun=jobs.list_jobs"

func TestRefusedCommands(t *testing.T) {
	s, _ := newServer(t, "rest_cherrypy: {max_request_body_size: 2000}\n")
	token := post(s, "/login", credentials).Header().Get(tokenHeader)
	const ping = "client=ssh&fun=test.ping&"
	for _, c := range []struct {
		body   string
		status int
		text   string
	}{
		{ping + "tgt=root@127.0.0.1", 400, "no host in the roster"},
		{ping + "tgt=127.0.0.1", 400, "no host in the roster"},
		{ping + "tgt=root@web1:2222", 400, "no host in the roster"},
		{ping + "tgt=web1,root@127.0.0.1&tgt_type=list", 400, "is not in the roster"},
		{ping + "tgt=web1&ssh_options=Compression=yes", 400, "ssh_options"},
		{ping + "tgt=web1&roster_file=other", 400, "roster_file"},
		{ping + "tgt=web1&ssh_priv=key", 400, "ssh_priv"},
		{ping + "tgt=a:b&tgt_type=pillar", 400, "tgt_type must be"},
		{ping + "tgt=(&tgt_type=pcre", 400, "error"},
		{ping + "tgt=web1&batch=0", 400, "batch-size"},
		{ping + "tgt=web1&timeout=soon", 400, "timeout must be"},
		{ping + "tgt=web1&kwarg=x", 400, "kwarg must be"},
		{ping + "tgt=*", 403, "may not target"},
		{"client=ssh&tgt=web1&fun=cmd.run", 403, "may not call cmd.run"},
		{"client=ssh&tgt=web1&fun=test.ping,cmd.run", 400, "fun must be"},
		{"client=ssh&tgt=web1&fun=test.ping&raw_shell=true", 403, "netapi_allow_raw_shell"},
		{"client=runner&fun=manage.down", 403, "may not call"},
		{"client=runner&fun=manage.up&tgt=root@127.0.0.1", 400, "no host in the roster"},
		{listJobs + "&roster_file=other", 400, "roster_file"},
		{"client=wheel&fun=key.list", 400, "not available"},
		{`[{"client": "ssh", "tgt": "web1", "fun": "test.ping"}, {"client": "ssh", "tgt": "db1", "fun": "test.ping"}]`, 403, "may not target"},
		{`{"client": `, 400, "cannot be read"},
		{`[1]`, 400, "must be an object"},
		{strings.Repeat("[", 1500), 400, "cannot be read"},
		{ping + strings.Repeat("x", 2000), 413, "limit of 2000 bytes"},
		// None of those became a job.
		{listJobs, 200, `{"return": [{}]}`},
	} {
		t.Run(c.text, func(t *testing.T) { expect(t, post(s, "/", c.body, tokenHeader, token), c.status, c.text) })
	}
	expect(t, post(s, "/", listJobs, tokenHeader, token, "Content-Type", "text/plain"), 415, "application/json")
	expect(t, post(s, "/", listJobs, tokenHeader, token, "Sec-Fetch-Site", "cross-site"), 403, "")
	expect(t, post(s, "/run", listJobs+"&token="+token, "Accept", "application/x-yaml"), 200, "return:\n- {}")

	s, _ = newServer(t, "netapi_enable_clients: [ssh]\nnetapi_allow_raw_shell: True\n")
	expect(t, post(s, "/run", credentials+"&"+listJobs), 400, "there are: ssh")
	expect(t, post(s, "/run", credentials+"&"+ping+"tgt=web1&raw_shell=true"), 403, "may not call ssh._raw")
}

func TestLoginsAreLimitedAndExpire(t *testing.T) {
	s, _ := newServer(t, "token_expire: 3600\n")
	now := time.Now()
	s.gate.now = func() time.Time { return now }
	token := post(s, "/login", credentials).Header().Get(tokenHeader)
	expect(t, post(s, "/", listJobs), 401, "log in")
	expect(t, post(s, "/login", "username=nobody&password=right"), 401, "Could not authenticate")
	for range maxFailuresPerName {
		expect(t, post(s, "/run", "username=ci&password=wrong&"+listJobs), 401, "Could not authenticate")
	}
	expect(t, post(s, "/login", credentials), 429, "too many")
	expect(t, post(s, "/", listJobs, tokenHeader, token), 200, "return")
	now = now.Add(failureWindow)
	expect(t, post(s, "/login", credentials), 200, `"user": "ci"`)
	for i := range maxFailuresPerPeer {
		expect(t, post(s, "/login", fmt.Sprint("username=", i)), 401, "")
	}
	expect(t, post(s, "/login", "username=another"), 429, "too many")
	now = now.Add(time.Hour)
	expect(t, post(s, "/", listJobs, tokenHeader, token), 401, "expired")
}

func TestFaultySettings(t *testing.T) {
	for settings, want := range map[string]string{
		"rest_cherrypy: {host: 0.0.0.0}":                                 "is not loopback",
		"rest_cherrypy: {host: '::', ssl_crt: a.pem, disable_ssl: True}": "is not loopback",
		"rest_cherrypy: {webhook_url: /hook}":                            "webhook_url",
		"api_users: {ci: {password: plain}}":                             "must be a bcrypt hash",
		"api_users: {}":                                                  "nobody could log in",
	} {
		if _, err := newServer(t, settings+"\n"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", settings, err)
		}
	}
}
