package docker

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/internal/base/fault"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

const (
	defaultURL = "unix:///var/run/docker.sock"
	// newestAPI is the last version of the API in which a container has the fields that are compared here.
	newestAPI      = "1.51"
	defaultTimeout = 60 * time.Second
)

// A client talks to one engine.
type client struct {
	host      *host.Host
	url       string // As the user set it; empty for the default.
	socket    string // Empty over TCP.
	version   string
	timeout   time.Duration
	transport *http.Transport
}

// A request is one call of the API.
type request struct {
	method, path string
	query        url.Values
	header       http.Header
	body         io.Reader
}

// An apiError is the engine's refusal.
type apiError struct {
	status  int
	message string
}

func (e *apiError) Error() string { return fmt.Sprintf("Error %d: %s", e.status, e.message) }

func hasStatus(err error, status int) bool {
	var refusal *apiError
	return errors.As(err, &refusal) && refusal.status == status
}

// connect finds the engine. One that does not listen is a fault.Missing. A timeout of 0 is the default.
func connect(ctx context.Context, h *host.Host, timeout time.Duration) (*client, error) {
	settings := map[string]string{}
	for _, name := range []string{"url", "version", "machine"} {
		v, err := h.Call(ctx, "config.option", value.ArgsOf("docker."+name))
		if err != nil {
			return nil, err
		}
		settings[name] = textOf(v)
	}
	if settings["machine"] != "" {
		return nil, errors.New("the setting docker.machine is not supported")
	}
	c := &client{host: h, url: cmp.Or(settings["url"], os.Getenv("DOCKER_HOST")), timeout: cmp.Or(timeout, defaultTimeout)}
	if err := c.chooseTransport(); err != nil {
		return nil, err
	}
	if v := settings["version"]; v != "" && v != "auto" {
		c.version = v
		return c, nil
	}
	about, err := c.get(ctx, "/version")
	if err != nil {
		return nil, err
	}
	c.version = about.StringAt("ApiVersion")
	if slices.Compare(versionNumbers(c.version), versionNumbers(newestAPI)) > 0 {
		c.version = newestAPI
	}
	return c, nil
}

func (c *client) chooseTransport() error {
	scheme, address, _ := strings.Cut(cmp.Or(c.url, defaultURL), "://")
	network := "tcp"
	switch scheme {
	case "unix", "http+unix":
		c.socket = "/" + strings.TrimLeft(address, "/")
		network, address = "unix", c.socket
	case "tcp", "http":
		address = strings.TrimSuffix(address, "/")
	default:
		return fmt.Errorf("docker.url and DOCKER_HOST must start with unix://, tcp:// or http://; '%s' is not supported", scheme)
	}
	if c.url != "" {
		c.url = network + "://" + address
	}
	c.transport = &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	return nil
}

// open sends a request without a time limit, and returns the body of the answer.
func (c *client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	target := url.URL{Scheme: "http", Host: "docker", Path: r.path, RawQuery: r.query.Encode()}
	if c.version != "" {
		target.Path = "/v" + c.version + r.path
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target.String(), r.body)
	if err != nil {
		return nil, err
	}
	maps.Copy(req.Header, r.header)
	response, err := c.transport.RoundTrip(req)
	var failure *net.OpError
	notListening := errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ECONNREFUSED)
	if notListening && errors.As(err, &failure) && failure.Op == "dial" {
		return nil, fault.Missing.Errorf("The Docker engine is not running: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("no answer from the Docker engine to %s %s: %w", r.method, r.path, err)
	}
	if response.StatusCode < http.StatusMultipleChoices || response.StatusCode == http.StatusNotModified {
		return response.Body, nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	decoded, _ := pyjson.Load(string(text))
	message := cmp.Or(value.AsDict(decoded).StringAt("message"), strings.TrimSpace(string(text)), response.Status)
	return nil, &apiError{response.StatusCode, message}
}

// await sends a request with a JSON body, or none, and waits for the answer as long as it takes.
func (c *client) await(ctx context.Context, method, path string, query url.Values, body *value.Dict) (value.Value, error) {
	r := request{method: method, path: path, query: query}
	if body != nil {
		text, err := pyjson.Dump(body, pyjson.Options{})
		if err != nil {
			return nil, err
		}
		r.body, r.header = strings.NewReader(text), http.Header{"Content-Type": {"application/json"}}
	}
	answer, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	text, err := io.ReadAll(answer)
	if err != nil || len(text) == 0 {
		return nil, err
	}
	return pyjson.Load(string(text))
}

// call is await within the client's time limit.
func (c *client) call(ctx context.Context, method, path string, query url.Values, body *value.Dict) (value.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	return c.await(ctx, method, path, query, body)
}

func (c *client) get(ctx context.Context, path string) (*value.Dict, error) {
	v, err := c.call(ctx, http.MethodGet, path, nil, nil)
	return value.AsDict(v), err
}

// find is get, but gives nil for what does not exist.
func (c *client) find(ctx context.Context, path string) (*value.Dict, error) {
	found, err := c.get(ctx, path)
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	return found, err
}

func (c *client) list(ctx context.Context, path string, query url.Values) ([]*value.Dict, error) {
	v, err := c.call(ctx, http.MethodGet, path, query, nil)
	return dictsOf(v), err
}

func (c *client) post(ctx context.Context, path string, query url.Values, body *value.Dict) error {
	_, err := c.call(ctx, http.MethodPost, path, query, body)
	return err
}

func (c *client) delete(ctx context.Context, path string, query url.Values) error {
	_, err := c.call(ctx, http.MethodDelete, path, query, nil)
	return err
}

// events returns the messages of a long task. The engine has answered 200 before it knows how that ends,
// so a failure is one of the messages.
func (c *client) events(ctx context.Context, r request) ([]*value.Dict, error) {
	answer, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	var events []*value.Dict
	lines := bufio.NewScanner(answer)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		decoded, err := pyjson.Load(lines.Text())
		if err != nil {
			return nil, err
		}
		event := value.AsDict(decoded)
		if message := cmp.Or(event.DictAt("errorDetail").StringAt("message"), event.StringAt("error")); message != "" {
			return nil, errors.New(message)
		}
		if event.DictAt("progressDetail").Len() == 0 {
			events = append(events, event)
		}
	}
	return events, lines.Err()
}

// filterQuery writes filters as the engine takes them: each a list of texts.
func filterQuery(filters *value.Dict) (url.Values, error) {
	lists := value.NewDict()
	for name, given := range filters.All() {
		if flag, ok := given.(bool); ok {
			given = strconv.FormatBool(flag)
		}
		lists.Set(name, value.ListOf(value.Strings(value.OneOrMany(given))...))
	}
	text, err := pyjson.Dump(lists, pyjson.Options{})
	return url.Values{"filters": {text}}, err
}

// versionNumbers reads the numbers at the start of a version such as 26.1.5+dfsg1.
func versionNumbers(version string) []int {
	rest := strings.TrimLeft(version, "0123456789.")
	var numbers []int
	for part := range strings.SplitSeq(strings.TrimSuffix(version, rest), ".") {
		if n, err := strconv.Atoi(part); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers
}
