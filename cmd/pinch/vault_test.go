package main

// The commands of a script that needs Vault:
//
//	vault start [tls]     start a real server in dev mode, which has KV 2 at secret/. Sets $VAULT, $VAULT_ROOT (its
//	                      token) and, with tls, $VAULT_CA. $VAULT_PROXY is a plain way to it that writes each
//	                      request to $WORK/vault-requests as METHOD PATH NAMESPACE, and passes on no namespace:
//	                      the free edition has none.
//	vault post PATH JSON  call its API as root, and print the answer

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"pinch/internal/dev/testhost"
	"pinch/internal/dev/timed"
)

const vaultRootToken = "token-of-the-root"

func useVault(ts *testscript.TestScript, _ bool, args []string) {
	if args[0] == "start" {
		startVault(ts, len(args) > 1)
		return
	}
	answer, err := askVault(ts, http.MethodPost, args[1], args[2])
	ts.Check(err)
	fmt.Fprintln(ts.Stdout(), answer)
}

func startVault(ts *testscript.TestScript, secure bool) {
	t := worldOf(ts).t
	program, home := filepath.Join(testhost.Program(t, "vault"), "bin", "vault"), t.TempDir()
	port, err := testhost.FreePort()
	ts.Check(err)
	address := &url.URL{Scheme: "http", Host: fmt.Sprintf("127.0.0.1:%d", port)}
	args := []string{"server", "-dev", "-dev-no-store-token", "-dev-root-token-id=" + vaultRootToken, "-dev-listen-address=" + address.Host}
	// Otherwise it would take the next port too, which may be another test's.
	settings := filepath.Join(home, "vault.hcl")
	ts.Check(os.WriteFile(settings, []byte("disable_clustering = true\n"), 0o600))
	args = append(args, "-config="+settings)
	if secure {
		address.Scheme, args = "https", append(args, "-dev-tls", "-dev-tls-cert-dir="+home)
		ts.Setenv("VAULT_CA", filepath.Join(home, "vault-ca.pem"))
	}
	ts.Setenv("VAULT", address.String())
	ts.Setenv("VAULT_ROOT", vaultRootToken)

	log, err := os.Create(filepath.Join(home, "log"))
	ts.Check(err)
	defer log.Close()
	server := timed.Command(10*time.Minute, program, args...)
	server.Env, server.Stdout, server.Stderr = []string{"HOME=" + home}, log, log
	ts.Check(server.Start())
	ts.Defer(func() {
		_ = server.Process.Kill() // It may have ended by itself.
		_ = server.Wait()
	})
	// KV 2 takes writes a moment after the server answers.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if _, err = askVault(ts, http.MethodPost, "secret/config", `{"max_versions": 5}`); err == nil {
			break
		}
		if time.Now().After(deadline) {
			ts.Fatalf("vault did not start: %v\n%s", err, ts.ReadFile(log.Name()))
		}
	}

	requests := ts.MkAbs("vault-requests")
	forward := httputil.NewSingleHostReverseProxy(address)
	forward.Transport = vaultTransport(ts)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := appendTo(requests, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+r.Header.Get("X-Vault-Namespace"))+"\n"); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		r.Header.Del("X-Vault-Namespace")
		forward.ServeHTTP(w, r)
	}))
	ts.Defer(proxy.Close)
	ts.Setenv("VAULT_PROXY", proxy.URL)
}

func vaultTransport(ts *testscript.TestScript) *http.Transport {
	pem, _ := os.ReadFile(ts.Getenv("VAULT_CA")) // It is not there without TLS, or not yet.
	authorities := x509.NewCertPool()
	authorities.AppendCertsFromPEM(pem)
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}, DisableKeepAlives: true}
}

func askVault(ts *testscript.TestScript, method, path, body string) (string, error) {
	request, err := http.NewRequest(method, ts.Getenv("VAULT")+"/v1/"+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("X-Vault-Token", vaultRootToken)
	response, err := (&http.Client{Transport: vaultTransport(ts), Timeout: time.Minute}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s: %s", response.Status, answer)
	}
	return string(answer), err
}
