package fileclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

const (
	connectTime = 20 * time.Second
	// stallTime ends a download that makes no progress. One that is only slow goes on.
	stallTime = 2 * time.Minute
)

// webOptions are the settings that bear on downloads.
type webOptions struct {
	CABundle      bool     `setting:"ca_bundle"`
	ProxyHost     string   `setting:"proxy_host"`
	ProxyPort     int      `setting:"proxy_port" default:"80"`
	ProxyUser     string   `setting:"proxy_username"`
	ProxyPassword string   `setting:"proxy_password"`
	NoProxy       []string `setting:"no_proxy"`
}

// HTTP returns a client that has the job's proxy and certificate authorities.
// Roots are loaded only here, since that takes milliseconds.
func (c *Client) HTTP(ctx context.Context, insecure bool) (*http.Client, error) {
	if client := c.web[insecure]; client != nil {
		return client, nil
	}
	opts := bind.Settings[webOptions](c.opts)
	config := &tls.Config{InsecureSkipVerify: insecure}
	if !insecure && opts.CABundle {
		bundle, err := c.controller.Call(ctx, wire.CallCABundle, value.Args{})
		if err != nil {
			return nil, err
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(value.Str(bundle))) {
			return nil, errors.New("the file named by ca_bundle holds no PEM certificate")
		}
	}
	c.web[insecure] = &http.Client{Transport: &http.Transport{
		Proxy:               opts.proxy,
		DialContext:         (&net.Dialer{Timeout: connectTime}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: connectTime,
		// A .tar.gz must arrive as it is, even from a server that labels it gzip-encoded.
		DisableCompression: true,
	}}
	return c.web[insecure], nil
}

// proxy prefers Salt's proxy_* settings to the environment.
func (o webOptions) proxy(request *http.Request) (*url.URL, error) {
	if o.ProxyHost == "" {
		return http.ProxyFromEnvironment(request)
	}
	if slices.Contains(o.NoProxy, request.URL.Hostname()) {
		return nil, nil
	}
	proxy := &url.URL{Scheme: "http", Host: net.JoinHostPort(o.ProxyHost, strconv.Itoa(o.ProxyPort))}
	if o.ProxyUser != "" {
		proxy.User = url.UserPassword(o.ProxyUser, o.ProxyPassword)
	}
	return proxy, nil
}

func (c *Client) download(ctx context.Context, source Source) (io.ReadCloser, error) {
	client, err := c.HTTP(ctx, source.Insecure)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	d := &download{url: Redact(source.URL), stop: stop}
	d.watchdog = time.AfterFunc(stallTime, func() { stop(fmt.Errorf("nothing arrived for %v", stallTime)) })
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source.URL, nil)
	var response *http.Response
	if err == nil {
		request.Header.Set("User-Agent", "pinch")
		response, err = client.Do(request) //nolint:bodyclose // download.Close closes it.
	}
	if err != nil {
		d.Close()
		return nil, d.explain(errors.Unwrap(err))
	}
	d.body = response.Body
	if response.StatusCode != http.StatusOK {
		d.Close()
		return nil, d.explain(errors.New("HTTP " + response.Status))
	}
	return d, nil
}

type download struct {
	url      string
	body     io.ReadCloser
	watchdog *time.Timer
	stop     context.CancelCauseFunc
}

func (d *download) explain(err error) error {
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		err = fmt.Errorf("[SSL: CERTIFICATE_VERIFY_FAILED] %w", err) // Python's words, for which users search.
	}
	if errors.As(err, new(x509.UnknownAuthorityError)) || errors.As(err, new(x509.SystemRootsError)) {
		return fmt.Errorf("cannot download %s: %w\nhint: set ca_bundle to have the controller's certificate authorities used", d.url, err)
	}
	return fmt.Errorf("cannot download %s: %w", d.url, err)
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.body.Read(p)
	d.watchdog.Reset(stallTime)
	if err != nil && !errors.Is(err, io.EOF) {
		err = d.explain(err)
	}
	return n, err
}

func (d *download) Close() error {
	d.watchdog.Stop()
	defer d.stop(nil)
	if d.body == nil {
		return nil
	}
	return d.body.Close()
}
