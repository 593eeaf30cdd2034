package main

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"pinch/internal/dev/need"
)

// serveGit puts git's own server behind TLS and a password. $GIT_HTTPS_CA is the certificate's file.
func serveGit(ts *testscript.TestScript, _ bool, args []string) {
	backend := &cgi.Handler{
		Path: need.Program(worldOf(ts).t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + ts.MkAbs(args[0]), "GIT_HTTP_EXPORT_ALL=1"},
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		switch {
		case strings.HasPrefix(r.URL.Path, "/silent"):
			<-r.Context().Done()
		case user+":"+password != args[1]:
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
		default:
			backend.ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // A script has the certificate refused.
	server.StartTLS()
	ts.Defer(server.Close)
	certificate := ts.MkAbs("git-ca.pem")
	ts.Check(os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	ts.Setenv("GIT_HTTPS", server.URL)
	ts.Setenv("GIT_HTTPS_HOST", strings.TrimPrefix(server.URL, "https://"))
	ts.Setenv("GIT_HTTPS_CA", certificate)
}
