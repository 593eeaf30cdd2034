// Package python runs a tree's own Python, and that of python_path, in the host's interpreter.
//
// A job has one process, which starts when it is first needed. Its source comes from the controller
// and is kept in the work folder. The two ends call each other through a pipe, so Python's __salt__ is
// the host's own table. The package touches whatever that Python does.
package python

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

const (
	// atexitTime bounds the functions that modules have left for the end of the process.
	atexitTime = 30 * time.Second
)

// Options are what the controller's own sessions add.
type Options struct {
	// Pool, if set, forks the process from one that all hosts share.
	Pool *Pool
	// Trusts says whether the operator has named a saltenv. On the controller, only the files of those are run.
	Trusts func(saltenv string) bool
	// Runners are the built-in ones, for the tree's to call.
	Runners host.Functions
}

// Runtime is the Python of one job. It implements host.Python.
type Runtime struct {
	Options
	host  *host.Host
	store store

	process *process
	// loaded has the full names of the functions of each plug-in that the process has loaded, by its Path.
	loaded map[string][]string
	found  map[[2]string]*callable // By kind and name.
	// depth counts the requests that are under way. The process is restarted only between them.
	depth      int
	restartDue bool
}

// New returns the runtime for a host. It reads and starts nothing yet.
func New(h *host.Host, options Options) *Runtime {
	return &Runtime{Options: options, host: h, store: store{host: h}}
}

func (r *Runtime) disabled() bool { return r.host.PythonSetting() == false }

// Restart implements host.Python.
func (r *Runtime) Restart() {
	r.restartDue = true
	if r.depth == 0 {
		r.Close(context.Background())
	}
}

// Close ends the process, if there is one.
func (r *Runtime) Close(ctx context.Context) {
	if p := r.process; p != nil {
		limited, cancel := context.WithTimeoutCause(ctx, atexitTime, fault.Other.Errorf("they took more than %s", atexitTime))
		defer cancel()
		r.depth++
		if _, err := p.ask(limited, r, "finish", nil); err != nil && ctx.Err() == nil {
			r.host.Logf(slog.LevelWarn, "the atexit functions of Python failed: %v", err)
		}
		r.depth--
		p.close(r.host)
	}
	r.forget()
	r.store.save()
}

func (r *Runtime) forget() {
	r.process, r.loaded, r.found, r.restartDue = nil, nil, nil, false
}

// start makes sure that there is a process. first is what it is needed for.
func (r *Runtime) start(ctx context.Context, first wire.Plugin) (err error) {
	if r.process != nil {
		return nil
	}
	if err := r.host.Reach(first.Origin); err != nil {
		return err
	}
	if r.disabled() {
		return fault.Other.Errorf("%s needs Python, but the setting python is False", first.Origin)
	}
	if r.Pool != nil {
		r.process, err = r.Pool.fork(ctx, r, first)
	} else {
		r.process, err = r.launch(ctx, first.Origin)
	}
	return err
}

// ask has the process, which must have been started, carry out an operation.
func (r *Runtime) ask(ctx context.Context, operation string, arguments ...value.Value) (value.Value, error) {
	p := r.process
	r.depth++
	answer, err := p.ask(ctx, r, operation, value.DictOf(arguments...))
	r.depth--
	switch {
	case p.ended != nil && r.process == p:
		r.forget()
	case r.restartDue && r.depth == 0:
		r.Close(ctx)
	}
	return answer, err
}

func (r *Runtime) interpreter(neededBy string) (string, error) {
	if path := r.host.Interpreter(); path != "" {
		return path, nil
	}
	if named, _ := r.host.PythonSetting().(string); named != "" {
		return "", fault.Missing.Errorf("%s needs Python, but the setting python names %s, which is not installed or cannot be run", neededBy, named).
			WithHint("without the setting, " + host.DefaultInterpreter + " is used")
	}
	return "", fault.Missing.Errorf("%s needs Python, but %s is not installed", neededBy, host.DefaultInterpreter).
		WithHint("install it, name another interpreter in the setting python, or set that to False to go without")
}

// launch starts an interpreter, and tells it where its code is.
func (r *Runtime) launch(ctx context.Context, neededBy string, more ...*os.File) (*process, error) {
	program, err := r.interpreter(neededBy)
	if err != nil {
		return nil, err
	}
	answers, err := r.store.get(ctx, wire.AskRuntime, wire.AskTree, wire.AskTopLevel)
	if err != nil {
		return nil, err
	}
	runtime, tree, top := answers[0], answers[1], answers[2]
	// Python 3.6 knows no -X utf8, and goes by the locale. The process is given the real environment once it runs.
	command := proc.Command{
		Argv: []string{program, "-u", "-X", "utf8", r.store.path(runtime.Folder + "/main.py")}, Env: []string{"LC_ALL=", "LC_CTYPE=C.UTF-8"}, KeepLocale: true,
	}
	p, err := startProcess(program, r.store.path(tree.Folder), command.Starter(ctx, more...))
	if err != nil {
		return nil, err
	}
	local, copied := r.host.Job.Python.LocalPath, ""
	if r.host.Job.Python.HasPath && len(local) == 0 {
		copied = r.store.path(top.Folder)
	}
	_, err = p.ask(ctx, bystander{r.host}, "set_up", value.DictOf(
		"origins", r.origins(p.tree), "log_level", pythonLevel(r.host.LogLevel),
		"utils", value.ListOf(filepath.Join(p.tree, wire.PluginUtils)), "top_level", top.Names, "local", local, "copy", copied,
	))
	if err != nil {
		p.close(r.host)
		return nil, fault.Other.Errorf("%s needs Python, which did not start: %w", neededBy, err)
	}
	return p, nil
}

// origins maps the tree's files to what the user calls them. A file that is no plug-in is taken to be in a saltenv.
func (r *Runtime) origins(tree string) *value.Dict {
	origins := value.NewDict()
	for _, p := range r.host.Job.Python.Plugins {
		origins.Set(filepath.Join(tree, p.Kind), "salt://_"+p.Kind)
		origins.Set(strings.TrimSuffix(filepath.Join(tree, p.Path), "/__init__.py"), strings.TrimSuffix(p.Origin, "/__init__.py"))
	}
	return origins
}

func (r *Runtime) plugins(kind string) []wire.Plugin {
	return slices.DeleteFunc(slices.Clone(r.host.Job.Python.Plugins), func(p wire.Plugin) bool { return p.Kind != kind })
}
