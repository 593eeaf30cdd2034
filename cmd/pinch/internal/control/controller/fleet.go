package controller

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/dial"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/roster"
)

// Fleet runs jobs on hosts over SSH.
type Fleet struct {
	*Controller
	dialer *dial.Dialer
	extra  []transport.ExtraFile
}

// Fleet prepares for SSH. prompt asks the user for a password, and is nil when nobody can answer.
func (c *Controller) Fleet(prompt transport.Prompt) (*Fleet, error) {
	extra, err := c.extraFiles()
	if err != nil {
		return nil, err
	}
	dialer, err := dial.New(transport.Options{Settings: bind.Settings[transport.Settings](c.Config.Opts), Prompt: prompt, Log: c.Log})
	f := &Fleet{c, dialer, extra}
	f.enablePeers()
	return f, err
}

// Close ends the connections and the Python that hosts share.
func (f *Fleet) Close() error {
	f.pool.Close()
	return f.dialer.Close()
}

// extraFiles finds the files and folders that extra_filerefs names.
func (c *Controller) extraFiles() ([]transport.ExtraFile, error) {
	var extra []transport.ExtraFile
	for _, url := range c.options.ExtraFiles {
		path, saltenv, _ := strings.Cut(strings.TrimPrefix(url, "salt://"), "?saltenv=")
		saltenv = cmp.Or(saltenv, c.options.Saltenv, "base")
		files, err := c.files.Locate(saltenv, strings.Trim(path, "/"))
		if err != nil {
			return nil, fmt.Errorf("extra_filerefs: %w", err)
		}
		for name, local := range files {
			extra = append(extra, transport.ExtraFile{Name: saltenv + "/" + name, LocalPath: local})
		}
	}
	return extra, nil
}

// parallelism is ssh_max_procs, or less if there are too few file descriptors for that.
func (f *Fleet) parallelism() int {
	const reserved, perHost = 48, 5
	n := max(f.options.MaxProcs, 1)
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil && limit.Cur < uint64(reserved+n*perHost) {
		n = max((int(limit.Cur)-reserved)/perHost, 1)
	}
	return n
}

// Run runs a job on the hosts, several at a time. Each gets exactly one Result,
// whatever happens on it or on the others.
func (f *Fleet) Run(ctx context.Context, hosts []roster.Host, request Request, observer Observer) {
	defer f.expect(ctx, request)()
	slots := make(chan struct{}, f.parallelism())
	var running sync.WaitGroup
	for _, host := range hosts {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			observer.Done(f.RunOne(ctx, host, request, observer))
		})
	}
	running.Wait()
}

// RunOne runs a job on one host.
func (f *Fleet) RunOne(ctx context.Context, host roster.Host, request Request, observer Observer) (r result.Result) {
	started := time.Now()
	defer func() {
		if p := recover(); p != nil {
			f.Log.Debug(string(debug.Stack()))
			r = result.Result{Return: fmt.Sprintf("internal error on the controller: %v", p), Retcode: retcodeFailed}
		}
		r.ID, r.Duration = host.ID, time.Since(started)
	}()
	refusal := context.Cause(ctx)
	if refusal == nil && observer.Admit != nil {
		refusal = observer.Admit()
	}
	if refusal != nil {
		return result.Result{Return: "not started: " + refusal.Error(), Retcode: retcodeFailed, Skipped: true}
	}
	if observer.Started != nil {
		observer.Started(host.ID)
	}
	ctx, cancel := request.withTimeout(ctx)
	defer cancel()
	return failIfStopped(ctx, f.connectAndRun(ctx, host, request, observer))
}

func (f *Fleet) connectAndRun(ctx context.Context, host roster.Host, request Request, observer Observer) (r result.Result) {
	host, err := host.Resolve(ctx)
	if err != nil {
		return f.masked(unreachable(err))
	}
	conn, err := f.dialer.Dial(ctx, host)
	if err != nil {
		return f.masked(unreachable(err))
	}
	defer conn.Close()
	if request.Raw != "" {
		stdout, stderr, retcode, err := conn.Raw(ctx, request.Raw)
		if err != nil {
			stderr, retcode = stderr+err.Error(), retcodeUnreachable
		}
		return f.masked(result.Result{Return: value.DictOf("retcode", retcode, "stdout", stdout, "stderr", stderr), Retcode: retcode})
	}
	session, err := conn.StartExecutor(ctx, transport.StartOptions{Extra: f.extraFor(host.ID)})
	if err != nil {
		return f.masked(unreachable(err))
	}
	s, err := f.newService(ctx, role.Remote, host.ID, request, f.optsFor(host), f.grainsFor(host))
	if err != nil {
		tunnel{session, conn}.Close()
		return result.Result{Return: err.Error(), Retcode: retcodeFailed}
	}
	r = f.runJob(ctx, tunnel{session, conn}, s, observer, session.Diagnosis)
	masked := f.masked(r)
	f.remember(host, masked)
	if request.forPeer {
		return r
	}
	return masked
}

// A tunnel's Close also ends a write that is blocked on a stalled host.
type tunnel struct {
	*transport.Session
	conn *transport.Conn
}

func (t tunnel) Close() error {
	const closeTimeout = 15 * time.Second
	time.AfterFunc(closeTimeout, func() { t.conn.Close() })
	return t.Session.Close()
}

func unreachable(err error) result.Result {
	return result.Result{Return: err.Error(), Retcode: retcodeUnreachable, Unreachable: true}
}

// extraFor leaves out what file_acl hides from the host.
func (f *Fleet) extraFor(id string) []transport.ExtraFile {
	var allowed []transport.ExtraFile
	view := f.files.For(id)
	for _, file := range f.extra {
		if saltenv, path, _ := strings.Cut(file.Name, "/"); view.Sees(saltenv, path) {
			allowed = append(allowed, file)
		}
	}
	return allowed
}

func (f *Fleet) optsFor(host roster.Host) *value.Dict {
	opts := value.DictOf("__cli", "salt-ssh", "config_dir", "/etc/salt", "root_dir", "/", "ca_bundle", value.Truth(f.options.CABundle))
	opts.Update(f.hostOpts(host))
	for _, name := range config.ControllersOwn {
		if host.MinionOpts.Has(name) {
			f.Log.Warn(fmt.Sprintf("%s: %s in minion_opts has no effect: only the controller reads it", host.ID, name))
		}
	}
	if host.Python != nil {
		opts.Set("python", host.Python)
	}
	mine := value.NewDict()
	for _, layer := range []*value.Dict{f.Config.Opts, opts} {
		functions, _ := bind.Settings[hostOptions](layer).MineFunctions.(*value.Dict)
		mine.Update(functions)
	}
	opts.Set("mine_functions", mine)
	opts.Set("roster_mine_functions", host.MineFunctions)
	return f.withoutVaultCredentials(opts)
}

func (c *Controller) grainsFor(host roster.Host) *value.Dict {
	grains := grainsIn(c.options.MinionOpts).Copy()
	grains.Update(c.options.SSHGrains)
	grains.Update(grainsIn(host.MinionOpts))
	grains.Update(host.Grains)
	return grains
}

func grainsIn(minionOpts *value.Dict) *value.Dict {
	grains, _ := bind.Settings[hostOptions](minionOpts).Grains.(*value.Dict)
	return grains
}
