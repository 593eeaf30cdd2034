package controller

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/executor"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/roster"
)

// Local runs jobs on this machine, with the executor in this process.
type Local struct{ *Controller }

// Local makes the executor's work folder, which is cachedir.
func (c *Controller) Local() (Local, error) {
	return Local{c}, os.MkdirAll(c.Config.CacheDir(), 0o700)
}

// Run is Fleet.Run for hosts that all stand for this machine. Their IDs only name the results.
func (l Local) Run(ctx context.Context, hosts []roster.Host, request Request, observer Observer) {
	defer l.expect(ctx, request)()
	defer l.pool.Close()
	for _, host := range hosts {
		started := time.Now()
		own := observer
		if observer.Output != nil { // The lines are named as the result is.
			own.Output = func(_ string, isStderr bool, lines []string) { observer.Output(host.ID, isStderr, lines) }
		}
		r := l.runOne(ctx, request, own)
		r.ID, r.Started, r.Duration = host.ID, started, time.Since(started)
		observer.Done(r)
	}
}

func (l Local) runOne(ctx context.Context, request Request, observer Observer) result.Result {
	if IsNoFunction(request.Function) {
		return l.masked(noFunction(request.Function, "cmd.run"))
	}
	opts := l.Config.TargetOpts()
	opts.Update(value.DictOf("__cli", "salt-call", "config_dir", l.Config.Dir))
	// The executor gets its opts whole, and a ping reads none.
	if request.Function != "test.ping" {
		if err := l.resolveOpts(ctx, opts); err != nil {
			return l.masked(result.Result{Return: err.Error(), Retcode: retcodeFailed})
		}
	}
	id := l.localID(ctx)
	ctx, cancel := request.withTimeout(ctx)
	defer cancel()
	s, err := l.newService(ctx, role.Local, id, request, opts, l.options.Grains)
	if err != nil {
		return result.Result{Return: err.Error(), Retcode: retcodeFailed}
	}
	ours, theirs := net.Pipe()
	served := make(chan error, 1)
	// An interrupt reaches the executor as it does over SSH: as a message.
	go func() { served <- executor.Serve(context.WithoutCancel(ctx), theirs, l.Config.CacheDir()) }()
	r, _ := l.runJob(ctx, ours, s, observer, func() string { return "" }) // No run pauses here.
	r = l.masked(failIfStopped(ctx, r))
	if err := <-served; err != nil {
		l.Log.Debug("the executor: " + err.Error())
	}
	return r
}

func (c *Controller) localID(ctx context.Context) string {
	if c.options.ID != "" {
		return c.options.ID
	}
	text, _ := os.ReadFile(filepath.Join(c.Config.Dir, "minion_id")) // Most machines have none.
	if id := strings.TrimSpace(string(text)); id != "" {
		return id
	}
	renderer, err := executor.NewSession(c.sessionOptions("", nil, nil, c.files, "")).Renderer(ctx)
	if err != nil {
		return "" // It was interrupted, and so is whatever needs the ID.
	}
	return renderer.Grains.StringAt("fqdn")
}
