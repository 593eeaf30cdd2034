package api

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/crypto/bcrypt"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// options are the server's settings.
type options struct {
	Users         config.Setting[*value.Dict] `setting:"api_users"`
	Listening     config.Setting[*value.Dict] `setting:"rest_cherrypy"`
	TokenLifetime time.Duration               `setting:"token_expire"`
	Clients       config.Setting[[]string]    `setting:"netapi_enable_clients"`
	AllowRawShell bool                        `setting:"netapi_allow_raw_shell"`

	// A caller may choose these for a job.
	Timeout   config.Setting[value.Value] `setting:"job_timeout"`
	Batch     config.Setting[value.Value] `setting:"batch"`
	BatchWait config.Setting[value.Value] `setting:"batch_wait"`
	MaxFail   config.Setting[value.Value] `setting:"max_fail"`
}

// hashCost makes a login take some tens of milliseconds. /run logs in at each request.
const hashCost = 10

// HashPassword returns what api_users takes as a password.
func HashPassword(password string) (string, error) {
	if password == "" {
		return "", errors.New("the password is empty")
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), hashCost)
	return string(hash), err
}

// A user is an entry of api_users.
type user struct {
	name      string
	Hash      string   `arg:"password,required"`
	Functions []string `arg:"functions"` // Globs, also for the built-in runners that only read.
	Runners   []string `arg:"runners"`   // Globs, for any runner.
	Targets   []string `arg:"targets"`   // Globs of roster IDs.
}

func anyMatches(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return fnmatch.Match(glob, name) })
}

// loadUsers also returns the costliest hash, against which the password of an unknown user is checked.
func loadUsers(setting config.Setting[*value.Dict]) (users map[string]*user, decoy string, err error) {
	users, highest := map[string]*user{}, 0
	for key, fields := range setting.Value.All() {
		keywords, _ := fields.(*value.Dict)
		u, err := bind.Strict(user{}, value.Args{Keywords: keywords})
		cost, hashErr := bcrypt.Cost([]byte(u.Hash))
		if err == nil && hashErr != nil {
			err = errors.New("password must be a bcrypt hash\nhint: pinch api --hash-password makes one")
		}
		u.name = value.Str(key)
		if err != nil {
			return nil, "", setting.Origin.Errorf("api_users: %s: %w", u.name, err)
		}
		users[u.name] = &u
		if cost > highest {
			decoy, highest = u.Hash, cost
		}
	}
	if len(users) == 0 {
		return nil, "", errors.New("api_users is empty, so nobody could log in; add a user to it in the master file, with a hash from pinch api --hash-password")
	}
	return users, decoy, nil
}

// listening is the rest_cherrypy setting.
type listening struct {
	Host        string     `arg:"host" default:"127.0.0.1"`
	Port        int        `arg:"port" default:"8000"`
	Certificate bind.Path  `arg:"ssl_crt"`
	Key         bind.Path  `arg:"ssl_key"`
	DisableTLS  bool       `arg:"disable_ssl"`
	MaxBody     int64      `arg:"max_request_body_size" default:"1048576"`
	_           bind.Inert `arg:"debug,thread_pool,socket_queue_size,expire_responses,collect_stats"`
}

func loadListening(setting config.Setting[*value.Dict]) (listening, error) {
	l, err := bind.Strict(listening{}, value.Args{Keywords: setting.Value})
	if l.DisableTLS {
		l.Certificate = ""
	}
	if l.Host == "localhost" {
		l.Host = "127.0.0.1"
	}
	address, _ := netip.ParseAddr(l.Host)
	switch {
	case err != nil:
	case l.MaxBody <= 0:
		err = errors.New("max_request_body_size must be above 0")
	case l.Certificate == "" && !address.IsLoopback():
		err = fmt.Errorf("host %q is not loopback, so passwords would cross the network unencrypted\nhint: set ssl_crt and ssl_key", l.Host)
	}
	if err != nil {
		return l, setting.Origin.Errorf("rest_cherrypy: %w", err)
	}
	return l, nil
}

// Listen opens the configured address, and returns its URL too.
func (s *Server) Listen() (net.Listener, string, error) {
	l := s.listening
	var secure *tls.Config
	if l.Certificate != "" {
		if l.Key == "" {
			l.Key = l.Certificate
		}
		pair, err := tls.LoadX509KeyPair(s.besideConfig(l.Certificate), s.besideConfig(l.Key))
		if err != nil {
			return nil, "", fmt.Errorf("rest_cherrypy: ssl_crt and ssl_key: %w", err)
		}
		secure = &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(l.Host, strconv.Itoa(l.Port)))
	if err != nil {
		return nil, "", err
	} else if secure != nil {
		return tls.NewListener(listener, secure), "https://" + listener.Addr().String(), nil
	}
	return listener, "http://" + listener.Addr().String(), nil
}

func (s *Server) besideConfig(path bind.Path) string {
	if filepath.IsAbs(string(path)) {
		return string(path)
	}
	return filepath.Join(s.config.Dir, string(path))
}
