// Package api is `pinch api`: the part of salt-api's HTTP interface that scripts use.
// It listens on the configured address, and starts jobs and runners for those who have logged in.
package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/internal/lang/value"
)

// maxRunning bounds the jobs and probes that run at once, each on up to ssh_max_procs hosts.
const maxRunning = 16

// Server answers requests. It reads its configuration once, and the roster and the trees for each job.
type Server struct {
	config    *config.Config
	options   options
	history   jobs.Options
	log       *slog.Logger
	listening listening
	gate      *gate

	// ctx ends jobs. They outlive the request that started them, so that a caller who hangs up cuts no rollout short.
	ctx      context.Context
	slots    chan struct{}
	detached sync.WaitGroup
}

// New checks the settings. The server and its jobs end with ctx.
func New(ctx context.Context, cfg *config.Config, log *slog.Logger) (*Server, error) {
	o := config.Read[options](cfg)
	users, decoy, usersErr := loadUsers(o.Users)
	listening, err := loadListening(o.Listening)
	if err := errors.Join(usersErr, err); err != nil {
		return nil, err
	}
	return &Server{
		config: cfg, options: o, history: config.Read[jobs.Options](cfg), log: log, listening: listening, ctx: ctx, slots: make(chan struct{}, maxRunning),
		gate: &gate{users: users, decoy: decoy, lifetime: o.TokenLifetime, now: time.Now, sessions: map[[sha256.Size]byte]session{}},
	}, nil
}

// Serve answers until the server's context ends, and then waits for the jobs to stop and be recorded.
func (s *Server) Serve(listener net.Listener) error {
	server := &http.Server{Handler: s.handler(), ReadTimeout: readTimeout, MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelInfo)}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-s.ctx.Done():
	}
	shutdown, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err = errors.Join(err, server.Shutdown(shutdown))
	s.detached.Wait()
	return err
}

// faultForCaller stands for other errors: those of the roster or the database may quote what is not the caller's to see.
const faultForCaller = "the request failed on the controller, whose log says why"

// A refusal is an error that the caller may read.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Errorf(format, args...)}
}

func answer(returns ...value.Value) *value.Dict {
	return value.DictOf("return", value.ListOf(returns...))
}

type endpoint func(http.ResponseWriter, *http.Request) (*value.Dict, error)

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	for pattern, e := range map[string]endpoint{
		"GET /{$}":        s.welcome,
		"GET /login":      s.pleaseLogIn,
		"POST /login":     s.login,
		"POST /logout":    s.loggedIn(s.logout),
		"POST /{$}":       s.loggedIn(s.runCommands),
		"POST /run":       func(w http.ResponseWriter, r *http.Request) (*value.Dict, error) { return s.runCommands(w, r, nil) },
		"GET /jobs":       s.loggedIn(s.listJobs),
		"GET /jobs/{jid}": s.loggedIn(s.showJob),
	} {
		respond := func(w http.ResponseWriter, r *http.Request) { s.respond(w, r, e) }
		mux.HandleFunc(pattern, respond)
		if !strings.HasSuffix(pattern, "/{$}") { // A path may end in a slash.
			mux.HandleFunc(pattern+"/{$}", respond)
		}
	}
	// A page in a browser on this machine can reach loopback too.
	return http.NewCrossOriginProtection().Handler(mux)
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request, e endpoint) {
	status := http.StatusOK
	data, err := e(w, r)
	if err != nil {
		refused, ok := errors.AsType[*refusal](err)
		if !ok {
			s.log.Error(r.URL.Path + ": " + err.Error())
			refused = &refusal{http.StatusInternalServerError, errors.New(faultForCaller)}
		}
		// What did run before the fault is still told.
		data, status = cmp.Or(data, value.DictOf("return", refused.Error())), refused.status
		data.Update(value.DictOf("status", status, "error", refused.Error()))
	}
	contentType, text, err := encode(r, data)
	if err != nil {
		status, contentType, text = http.StatusInternalServerError, "text/plain", "the answer cannot be written: "+err.Error()
	}
	if status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", fmt.Sprint(failureWindow.Seconds()))
	}
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // A job is in the history, whether or not its caller is still there.
	s.log.Info(fmt.Sprintf("%s %s %q %d", r.RemoteAddr, r.Method, r.URL.Path, status))
}

func (s *Server) loggedIn(next func(http.ResponseWriter, *http.Request, *user) (*value.Dict, error)) endpoint {
	return func(w http.ResponseWriter, r *http.Request) (*value.Dict, error) {
		u, err := s.gate.holder(tokenOf(r))
		if err != nil {
			return nil, err
		}
		return next(w, r, u)
	}
}

func (s *Server) welcome(http.ResponseWriter, *http.Request) (*value.Dict, error) {
	return value.DictOf("return", "Welcome", "clients", value.ListOf(s.clients()...)), nil
}

func (*Server) pleaseLogIn(http.ResponseWriter, *http.Request) (*value.Dict, error) {
	return value.DictOf("status", nil, "return", "Please log in"), nil
}

// runCommands runs a request's commands in turn, once all have been found to be
// allowed. Without a session's user, each command carries a password or a token.
func (s *Server) runCommands(w http.ResponseWriter, r *http.Request, session *user) (*value.Dict, error) {
	commands, err := s.readBody(w, r)
	if err != nil {
		return nil, err
	}
	var tasks []task
	for _, fields := range commands {
		u := session
		if u == nil && fields.Has("token") {
			u, err = s.gate.holder(fields.StringAt("token"))
		} else if u == nil {
			u, err = s.gate.check(r, fields)
		}
		if err != nil {
			return nil, err
		}
		t, err := s.prepare(u, fields)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, t)
	}
	var returns []value.Value
	for _, t := range tasks {
		v, err := t()
		if v != nil {
			returns = append(returns, v)
		}
		if err != nil && len(returns) == 0 {
			return nil, err
		} else if err != nil {
			return answer(returns...), err
		}
	}
	return answer(returns...), nil
}

// takeSlot is called before hosts are reached.
func (s *Server) takeSlot() (release func(), err error) {
	select {
	case s.slots <- struct{}{}:
		return func() { <-s.slots }, nil
	default:
		return nil, refuse(http.StatusServiceUnavailable, "%d jobs are running, which is the limit; try again later", maxRunning)
	}
}

// detach finishes a job after its request has been answered.
func (s *Server) detach(jid string, finish func() error) {
	s.detached.Go(func() {
		defer func() {
			if p := recover(); p != nil {
				s.log.Error(fmt.Sprintf("job %s: internal error: %v", jid, p))
			}
		}()
		if err := finish(); err != nil {
			s.log.Error(err.Error())
		}
	})
}
