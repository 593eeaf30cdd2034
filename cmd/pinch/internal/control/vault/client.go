// Package vault reads the KV secrets of Vault and OpenBao, for the controller. It reads the environment and
// the files of certificate authorities, speaks to the one server that its settings name, and keeps nothing on disk.
package vault

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"pinch/internal/base/memo"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/platform/program"
)

const (
	// maxAnswerBytes is the most that Vault itself accepts in a request, by default.
	maxAnswerBytes = 32 << 20
	maxRedirects   = 3
	maxConnections = 8
)

// ErrMissing says that a mount has no secret at a path. No other failure is taken for that.
var ErrMissing = errors.New("there is no such secret")

// Client serves one job: it asks for each mount and each secret once. It is safe for concurrent use.
type Client struct {
	settings Settings
	server   *url.URL
	http     *http.Client
	timeout  time.Duration
	hide     func(value.Value)

	logins  memo.Map[int, login]
	mounts  memo.Map[string, mountAnswer]
	answers memo.Map[question, *value.Dict]
}

// New contacts nothing. timeout bounds each request, and hide is told of each credential and secret before any caller sees it.
func New(settings Settings, timeout time.Duration, hide func(value.Value)) (*Client, error) {
	hide(value.ListOf(settings.Token, settings.RoleID, settings.SecretID))
	if err := settings.complete(); err != nil {
		return nil, err
	}
	server, err := url.Parse(settings.URL)
	isHTTP := err == nil && server.Host != "" && (server.Scheme == "http" || server.Scheme == "https")
	if !isHTTP {
		return nil, errors.New("Vault's address must be a URL such as https://vault.example.com:8200")
	}
	secure, err := tlsFor(settings.Verify)
	if err != nil {
		return nil, fmt.Errorf("vault.server.verify: %w", err)
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure,
		MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections, IdleConnTimeout: 30 * time.Second,
	}
	return &Client{
		settings: settings, server: server, timeout: timeout, hide: hide,
		http: &http.Client{Transport: transport, CheckRedirect: checkRedirect},
	}, nil
}

// checkRedirect lets a standby server pass a request on to the active one. The token goes with it.
func checkRedirect(next *http.Request, before []*http.Request) error {
	switch {
	case next.URL.Scheme != "https":
		return fmt.Errorf("it redirects to %s://%s, and credentials follow a redirect only to HTTPS", next.URL.Scheme, next.URL.Host)
	case next.URL.Path != before[0].URL.Path:
		return errors.New("it redirects to another path")
	case len(before) > maxRedirects:
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	return nil
}

// A request is one call of Vault's API.
type request struct {
	method string
	path   Path // Below /v1.
	list   bool
	token  string
	body   map[string]string
}

// refusal is an answer of Vault's own with a status other than 200.
type refusal struct {
	status  int
	reasons []string
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("Vault answers %d %s", r.status, http.StatusText(r.status))
	if len(r.reasons) == 0 {
		return text
	}
	return text + ": " + strings.Join(strings.Fields(strings.Join(r.reasons, "; ")), " ")
}

// send returns the JSON object of a successful answer.
func (c *Client) send(ctx context.Context, r request) (*value.Dict, error) {
	ctx, cancel := program.Within(ctx, c.timeout, "ext_pillar_timeout")
	defer cancel()
	status, body, err := c.exchange(ctx, r)
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		} else if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err // Hosts share this error, so it must not name the path of one.
		}
		return nil, fmt.Errorf("Vault at %s: %w", c.server.Redacted(), err)
	}
	parsed, _ := pyjson.Load(string(body)) // Its error would quote the answer.
	answer, _ := parsed.(*value.Dict)
	if !answer.Has("errors") && !answer.Has("request_id") {
		return nil, fmt.Errorf("%s does not answer as Vault does: status %d %s", c.server.Redacted(), status, http.StatusText(status))
	}
	if status == http.StatusOK {
		return answer, nil
	}
	refused := &refusal{status: status}
	for _, key := range []string{"errors", "warnings"} {
		reasons, _ := value.Items(answer.At(key))
		refused.reasons = append(refused.reasons, value.Strings(reasons)...)
	}
	return nil, refused
}

func (c *Client) exchange(ctx context.Context, r request) (status int, body []byte, err error) {
	address := strings.TrimRight(c.server.String(), "/") + "/v1/" + r.path.escaped()
	if r.list {
		address += "/?list=true"
	}
	var payload []byte
	if r.body != nil {
		payload, _ = json.Marshal(r.body) // A map of strings always encodes.
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(payload))
	if err != nil {
		return 0, nil, err
	}
	// Vault's agent and proxy can be set to refuse a request without X-Vault-Request.
	for name, text := range map[string]string{"X-Vault-Request": "true", "X-Vault-Token": r.token, "X-Vault-Namespace": c.settings.Namespace} {
		if text != "" {
			outgoing.Header.Set(name, text)
		}
	}
	response, err := c.http.Do(outgoing)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if len(body) > maxAnswerBytes {
		err = fmt.Errorf("its answer is larger than the limit of %d MiB", maxAnswerBytes>>20)
	}
	return response.StatusCode, body, err
}
