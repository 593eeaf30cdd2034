// Package controller runs a job: on roster hosts over SSH, or on this machine.
// It serves each executor's requests, and trusts nothing that one says about itself.
package controller

import (
	"cmp"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/fileserver"
	"pinch/internal/lang/value"
	"pinch/internal/salt/secret"
	"pinch/wrappers"
)

// Controller serves one job, which sees the state tree as it was when a host first asked.
type Controller struct {
	Config *config.Config
	Log    *slog.Logger

	files, pillarFiles *fileserver.Server
	pillar             *wrappers.Pillar
	peers              *wrappers.Peers // Set once there is a Fleet.
	// secrets are what the pillar has decrypted. They are masked in Log and in each Result.
	secrets secret.Set
	// offline confines templates to pure functions. rosterLog, if set, takes the warnings about the roster.
	offline   bool
	rosterLog *slog.Logger
}

// New returns a Controller. It reads no tree yet.
func New(cfg *config.Config, log *slog.Logger) (*Controller, error) {
	return assemble(&Controller{Config: cfg}, log)
}

func assemble(c *Controller, log *slog.Logger) (*Controller, error) {
	cfg := c.Config
	c.Log = c.secrets.Logger(log)
	c.pillar = wrappers.NewPillar(cfg.Opts, cmp.Or(cfg.String("gpg_keydir"), filepath.Join(cfg.Dir, "gpgkeys")), &c.secrets, c.Log)
	served := fileserver.Config{
		Envs: envsOf(cfg.FileRoots()), CacheDir: cfg.CacheDir(), ACL: map[string][]string{},
		IgnoreGlobs: cfg.Strings("file_ignore_glob"), IgnoreRegexes: cfg.Strings("file_ignore_regex"),
		IgnoreSymlinks: cfg.Bool("fileserver_ignoresymlinks"), StopAtSymlinks: !cfg.Bool("fileserver_followsymlinks"),
		Receive: cfg.Bool("file_recv"), ReceiveMaxBytes: int64(cfg.Int("file_recv_max_size")) << 20,
	}
	// True is the default too, but only who has written it means to serve more than the roots.
	served.FollowOutside = cfg.Bool("fileserver_followsymlinks") && cfg.Origin("fileserver_followsymlinks") != ""
	for glob, ids := range cfg.Dict("file_acl").All() {
		served.ACL[value.Str(glob)] = value.Strings(value.OneOrMany(ids))
	}
	if c.offline {
		served.CacheDir, served.Receive = "", false
	}
	var err error
	if c.files, err = fileserver.New(served); err != nil {
		return nil, err
	}
	c.pillarFiles, err = fileserver.New(fileserver.Config{Envs: envsOf(cfg.PillarRoots())})
	return c, err
}

func envsOf(envs []config.Env) []fileserver.Env {
	converted := make([]fileserver.Env, len(envs))
	for i, env := range envs {
		converted[i] = fileserver.Env(env)
	}
	return converted
}

// Request is what to run.
type Request struct {
	JID      string
	Function string
	Args     value.Args
	// Raw, if set, is a shell command to run instead, without the executor.
	Raw string

	forPeer bool // The result goes to another host, which needs it unmasked.
	// Timeout, if set, bounds the job on each host, from the first attempt to connect.
	Timeout time.Duration
}

// RawFunction is the Function of a request that has Raw.
const RawFunction = "ssh._raw"

// IsFunctionName reports whether name has the form module.function.
func IsFunctionName(name string) bool {
	module, function, _ := strings.Cut(name, ".")
	return module != "" && function != "" && strings.Trim(strings.ToLower(module+function), "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// NewJID returns a job ID in Salt's form: the time in UTC, in 20 digits.
func NewJID() string {
	now := time.Now().UTC()
	return fmt.Sprintf("%s%06d", now.Format("20060102150405"), now.Nanosecond()/1000)
}

// Result is how the job went on one host. Only a Retcode of 0 is a success.
type Result struct {
	ID      string
	Return  value.Value
	Retcode int
	// Reason says why the job failed, when Return does not.
	Reason    string
	Outputter string
	// Unreachable says that the job never started there, and Skipped that it was not tried.
	Unreachable, Skipped bool
	// Grains is set when the job collected them. They are the host's own claims.
	Grains   *value.Dict
	Duration time.Duration
}

// masked returns the result as it may leave the controller.
func (c *Controller) masked(r Result) Result {
	r.Return, r.Reason = c.secrets.Value(r.Return), c.secrets.Text(r.Reason)
	if r.Grains != nil {
		r.Grains = c.secrets.Value(r.Grains).(*value.Dict)
	}
	return r
}

// listAhead lists the state tree while the hosts are still logging in, for a function that is sure to ask for it.
func (c *Controller) listAhead(request Request) {
	if strings.HasPrefix(request.Function, "state.") {
		c.files.ListAhead(cmp.Or(request.Args.Keywords.StringAt("saltenv"), c.Config.String("saltenv"), "base"))
	}
}
