package controller

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/dial"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/roster"
)

// Fleet runs jobs on hosts over SSH.
type Fleet struct {
	*Controller
	dialer *dial.Dialer
	// borrowed says that the dialer is an orchestration's, and outlasts this fleet.
	borrowed bool
	extra    []transport.ExtraFile
	// startSecret is nil where none can be kept.
	startSecret func() []byte
}

// Fleet prepares for SSH. prompt asks the user for a password, and is nil when nobody can answer.
func (c *Controller) Fleet(prompt transport.Prompt) (*Fleet, error) {
	extra, err := c.extraFiles()
	if err != nil {
		return nil, err
	}
	f := &Fleet{Controller: c, extra: extra, borrowed: c.shared != nil, startSecret: sync.OnceValue(c.loadStartSecret)}
	if f.borrowed {
		f.dialer = c.shared.dialer
	} else {
		f.dialer, err = dial.New(transport.Options{Settings: bind.Settings[transport.Settings](c.Config.Opts), Prompt: prompt, Log: c.Log})
	}
	f.enablePeers()
	return f, err
}

// Close ends the connections and the Python that hosts share.
func (f *Fleet) Close() error {
	f.pool.Close()
	if f.borrowed {
		return nil
	}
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
func (f *Fleet) parallelism() int { return max(min(f.options.MaxProcs, openLimit()), 1) }

// openLimit is how many hosts the file descriptors suffice for.
func openLimit() int {
	const reserved, perHost = 48, 5
	limit := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // Without an answer there is no limit.
	return (int(min(limit.Cur, math.MaxInt32)) - reserved) / perHost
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
			r = InternalError(p)
		}
		r.ID, r.Started, r.Duration = host.ID, started, time.Since(started)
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

func (f *Fleet) connectAndRun(ctx context.Context, host roster.Host, request Request, observer Observer) result.Result {
	if IsNoFunction(request.Function) { // No host need be asked.
		return f.masked(noFunction(request.Function, "cmd.run or -r"))
	}
	host, err := host.Resolve(ctx)
	if err != nil {
		return f.masked(unreachable(err))
	}
	if request.Raw != "" {
		return f.masked(f.runRaw(ctx, host, request, observer))
	}
	prepare := sync.OnceValues(func() (*service, error) { return f.remoteService(ctx, host, request) })
	start := transport.StartOptions{Extra: f.extraFor(host.ID), Early: f.earlyJob(host, request, observer, prepare)}
	var tunnel dial.Tunnel
	if err := f.await(ctx, host, request, observer, func(ctx context.Context) (err error) {
		tunnel, err = f.dialer.Open(ctx, host, start)
		return err
	}); err != nil {
		return f.masked(unreachable(err))
	}
	r := f.runWhole(ctx, tunnel, host, prepare, observer)
	masked := f.masked(r)
	f.remember(host, masked)
	if request.forPeer {
		return r
	}
	return masked
}

// await is Dialer.Await for as long as --wait says. What a peer is asked cannot wait.
func (f *Fleet) await(ctx context.Context, host roster.Host, request Request, observer Observer, try func(context.Context) error) error {
	if request.forPeer {
		return try(ctx)
	}
	return f.dialer.Await(ctx, host, f.options.Wait, func() { observer.state(host.ID, "waiting for it to come up") }, try)
}

// runWhole runs a job to its end, through as many reboots as it asks for.
func (f *Fleet) runWhole(ctx context.Context, tunnel dial.Tunnel, host roster.Host, prepare func() (*service, error), observer Observer) result.Result {
	defer tunnel.Release()
	s, err := prepare()
	if err != nil {
		tunnel.Close()
		return result.Result{Return: err.Error(), Retcode: retcodeFailed}
	}
	r, paused := f.runJob(ctx, tunnel, s, observer, tunnel.Diagnosis)
	var renders []result.Render
	for paused != nil {
		tunnel.Release()
		renders = append(renders, resultOf(*paused).Renders...)
		r, paused = f.resume(ctx, host, s, paused, observer)
	}
	r.Renders = append(renders, r.Renders...)
	return r
}

func (f *Fleet) runRaw(ctx context.Context, host roster.Host, request Request, observer Observer) result.Result {
	var conn *transport.Conn
	if err := f.await(ctx, host, request, observer, func(ctx context.Context) (err error) {
		if conn, err = f.dialer.Dial(ctx, host); err != nil || f.options.Wait == 0 {
			return err
		}
		// The system's ssh logs in only for a command, and the user's must not be tried twice.
		if _, _, _, err = conn.Raw(ctx, ":"); err != nil {
			conn.Close()
		}
		return err
	}); err != nil {
		return unreachable(err)
	}
	defer conn.Close()
	var live transport.Live
	if request.Input != nil {
		reading, stopReading := context.WithCancel(ctx)
		defer stopReading()
		live.Stdin = &inputReader{ctx: reading, input: request.Input}
	}
	follower := f.newFollower(ctx, host.ID, request.NoLog, observer.Output)
	if follower.output != nil {
		live.Stdout, live.Stderr = &follower.output.stdout, &follower.output.stderr
	}
	stdout, stderr, retcode, err := conn.RawLive(ctx, request.Raw, live)
	if follower.output != nil {
		follower.output.end(err != nil)
	}
	if err != nil {
		stderr, retcode = stderr+err.Error(), retcodeUnreachable
	}
	return result.Result{Return: value.DictOf("retcode", retcode, "stdout", stdout, "stderr", stderr), Retcode: retcode}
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
	if host.IsBehindCommand() {
		opts.Set("__behind_command", true)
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
