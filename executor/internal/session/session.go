// Package session puts a host together from the tables of functions and states, and is the one
// way into the executor: for a job on a target, for the controller's own templates, and for a check.
// A session touches what its role allows.
package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/module"
	"pinch/executor/internal/module/statemod"
	"pinch/executor/internal/python"
	"pinch/executor/internal/system/tables"
	"pinch/internal/base/fault"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/render"
)

// Options say whom a session in the controller's process stands for, and what it can reach.
type Options struct {
	// ID, Grains and Pillar are what the functions take for the host's. Without
	// Grains they see this machine's.
	ID             string
	Grains, Pillar *value.Dict
	// AsksForPillar has Files render the pillar when it is needed, as on a target.
	AsksForPillar bool
	JID           string
	Opts          *value.Dict
	Role          role.Role
	// Files serves salt:// to the functions, which cache what they fetch in WorkDir.
	Files    wire.Controller
	Saltenvs []string
	WorkDir  string
	Log      *slog.Logger
	// Started, if set, is told of each state whose turn has come.
	Started func(id string)
	// Watch, if set, is given each event that is not for Log. Stream asks for those with the output of commands.
	Watch  func(wire.Event)
	Stream bool
	// Profile has each result say how long its SLS files took to render.
	Profile bool
	// Stages, Functions and States are those that only the controller has. They win over the built-in ones.
	Stages    map[string]render.StageFunc
	Functions host.Functions
	States    host.States
	// Python is the tree's own, which Files serves. Close ends its process.
	Python        wire.Python
	PythonOptions python.Options
}

// Session calls functions, renders templates and applies states for one host. It is not safe for concurrent use.
type Session struct {
	host   *host.Host
	python *python.Runtime
}

// ForJob returns the session for a job that a controller has sent.
func ForJob(link *wire.Link, workDir string) *Session {
	h := newHost(link.Job, link, workDir)
	h.Report, h.Lost, h.FirstEnviron = link.Report, link.Lost(), os.Environ()
	h.Lookup = func(ctx context.Context, table, key string) (string, error) {
		found, err := link.Call(ctx, wire.CallTable, value.ArgsOf(table, key))
		return value.Str(found), err
	}
	return withPython(h, python.Options{})
}

// New returns a session whose functions run in this process.
func New(o Options) *Session {
	type options struct {
		Strict bool `setting:"strict"`
	}
	h := newHost(wire.Job{
		JID: o.JID, ID: o.ID, Opts: o.Opts, Saltenvs: o.Saltenvs, LogLevel: slog.LevelDebug, Role: o.Role, Strict: bind.Settings[options](o.Opts).Strict,
		Python: o.Python, Profile: o.Profile, Stream: o.Stream,
	}, o.Files, o.WorkDir)
	h.Report = func(event wire.Event, _ bool) {
		if event.Log != nil {
			o.Log.Log(context.Background(), event.Log.Level, event.Log.Text)
			return
		}
		if event.Started != "" && o.Started != nil {
			o.Started(event.Started)
		}
		if o.Watch != nil {
			o.Watch(event)
		}
	}
	h.Lookup = func(_ context.Context, table, key string) (string, error) { return tables.Lookup(table, key) }
	h.SetGrains(o.Grains)
	if !o.AsksForPillar {
		h.SetPillar(o.Pillar.Copy())
	}
	h.Stages = o.Stages
	maps.Copy(h.Functions, o.Functions)
	maps.Copy(h.States, o.States)
	if o.Role == role.Check {
		Confine(h)
	}
	return withPython(h, o.PythonOptions)
}

func withPython(h *host.Host, options python.Options) *Session {
	runtime := python.New(h, options)
	h.Python = runtime
	maps.Copy(h.Functions, runtime.ControllerFunctions())
	return &Session{h, runtime}
}

// Close ends the session's Python, if that was started.
func (s *Session) Close(ctx context.Context) { s.python.Close(ctx) }

// ExtPillar runs an ext_pillar that is written in Python, which may change soFar. It reports false if there is none.
// builtIn says that the controller has one of this name, which only the tree's own replaces.
func (s *Session) ExtPillar(ctx context.Context, name string, builtIn bool, args value.Args, soFar *value.Dict) (data *value.Dict, found bool, err error) {
	data, err = s.python.ExtPillar(ctx, name, builtIn, args, soFar)
	if errors.Is(err, python.ErrNoExtPillar) {
		return nil, false, nil
	}
	return data, true, err
}

// Runner runs a runner that is written in Python. It reports false if there is none.
func (s *Session) Runner(ctx context.Context, name string, args value.Args) (result wire.Result, found bool, err error) {
	outcome, err := s.python.Runner(ctx, name, args)
	if errors.Is(err, python.ErrNoRunner) {
		return result, false, nil
	} else if err != nil {
		return result, true, err
	}
	return resultOf(*outcome), true, nil
}

// Confine gives a host the role Check.
func Confine(h *host.Host) {
	h.Role = role.Check
	h.Strict = true                                    // A check names what a run would only warn of.
	h.Files = fileclient.New(h.Controller, "", h.Opts) // Without a folder it caches nothing.
}

func newHost(job wire.Job, controller wire.Controller, workDir string) *host.Host {
	// Templates read these.
	job.Opts = job.Opts.Copy()
	job.Opts.Update(value.DictOf("id", job.ID, "cachedir", workDir))
	for _, fallback := range [][2]string{{"__role", "minion"}, {"user", userName()}} {
		if !job.Opts.Has(fallback[0]) {
			job.Opts.Set(fallback[0], fallback[1])
		}
	}
	return &host.Host{
		Job: job, WorkDir: workDir, Controller: controller, Functions: module.Functions(), States: module.States(),
		Files: fileclient.New(controller, workDir, job.Opts),
	}
}

func userName() string {
	if os.Geteuid() == 0 {
		return "root"
	}
	return os.Getenv("USER")
}

// Host returns what a session's functions are given. It is no method, so that it stays within the executor.
func Host(s *Session) *host.Host { return s.host }

// Call runs a function as a job: its arguments are bound strictly, and whatever goes wrong is in the result.
func (s *Session) Call(ctx context.Context, function string, args value.Args) (result wire.Result) {
	h := s.host
	h.Function, h.Args = function, args
	defer func() {
		if p := recover(); p != nil {
			h.Logf(slog.LevelDebug, "%s", debug.Stack())
			result = wire.Result{Return: fmt.Sprintf("ERROR: internal error in %s: %v", function, p), Retcode: 1}
		}
		result.Grains, result.Renders = h.CollectedGrains(), h.Renders
	}()
	if paused := h.Resume; paused != nil {
		h.Resume = nil
		return resultOf(statemod.Resume(ctx, h, *paused))
	}
	if _, err := h.FindFunction(ctx, function); errors.Is(err, fault.Unavailable) {
		return wire.Result{Return: err.Error(), Retcode: 1}
	} else if err != nil {
		return wire.Result{Return: "ERROR: " + err.Error(), Retcode: 1}
	}
	outcome, err := h.InvokeJob(ctx, function, args)
	if err != nil {
		failed := wire.Result{Return: "ERROR: " + err.Error(), Retcode: 1}
		if errors.Is(err, fault.Argument) {
			failed.Reason = "sys.doc " + function + " shows the arguments"
		}
		return failed
	}
	return resultOf(outcome)
}

func resultOf(outcome host.Outcome) wire.Result {
	// As in Salt, a function can also fail by saying so in what it returns.
	said, _ := outcome.Value.(*value.Dict)
	saysItFailed := said.At("result") == false || said.At("success") == false
	if outcome.Retcode == 0 && saysItFailed {
		outcome.Retcode = 1
	}
	return wire.Result{
		Return: outcome.Value, Retcode: outcome.Retcode, Reason: outcome.Reason, Outputter: outcome.Outputter,
		Previewed: outcome.Previewed, Reboot: outcome.Reboot,
	}
}

// Apply applies the named SLS files or, without names, the highstate. keywords are those of state.apply, such as test.
func (s *Session) Apply(ctx context.Context, names []string, keywords *value.Dict) wire.Result {
	return s.Call(ctx, "state.apply", value.Args{Positional: []value.Value{value.From(names)}, Keywords: keywords})
}

// Renderer returns a renderer whose templates call this session's functions.
func (s *Session) Renderer(ctx context.Context) (*render.Renderer, error) {
	r, err := s.host.Renderer(ctx)
	if err == nil {
		r.Pillar = r.Pillar.Copy() // What a template sets in it is not seen through functions.
	}
	return r, err
}
