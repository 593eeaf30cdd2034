package executor

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pinch/executor/internal/core/engine"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/module"
	"pinch/executor/internal/session"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/render"
)

// session returns one on the rig's tree. options has its role and its own tables.
func (r rig) session(options SessionOptions) *Session {
	job, files := r.job("")
	options.ID, options.Opts, options.Saltenvs = job.ID, job.Opts, job.Saltenvs
	options.Grains, options.Pillar = value.DictOf("id", job.ID, "os", "Debian"), value.DictOf("port", 80)
	options.Files, options.WorkDir, options.Log = files, r.work, slog.New(slog.DiscardHandler)
	options.Role = cmp.Or(options.Role, RoleController)
	return NewSession(options)
}

// results returns the `result` of each state of a run, and their comments.
func results(result wire.Result) (verdicts, comments string) {
	states, ok := result.Return.(*value.Dict)
	if !ok {
		return "", value.Str(result.Return)
	}
	all := value.NewList()
	for _, s := range states.Values() {
		all.Append(s.(*value.Dict).At("result"))
		comments += s.(*value.Dict).StringAt("comment") + "\n"
	}
	return value.Repr(all), comments
}

// scripted is a state whose plan a test writes.
type scripted struct {
	Name string `arg:"name"`
	plan func(ctx context.Context, h *Host) (Plan, error)
}

func (s scripted) Plan(ctx context.Context, h *Host) (Plan, error) { return s.plan(ctx, h) }

// applyScripted applies an SLS in which own.state has the given plan.
func (r rig) applyScripted(ctx context.Context, sls string, preview bool, plan func(context.Context, *Host) (Plan, error)) wire.Result {
	r.write("site.sls", sls)
	s := r.session(SessionOptions{States: States{"own.state": scripted{plan: plan}}})
	return s.Apply(ctx, []string{"site"}, value.DictOf("test", preview))
}

func stepOf(run func(ctx context.Context)) Step {
	return Step{Run: func(ctx context.Context) (Outcome, error) {
		run(ctx)
		return Outcome{}, nil
	}}
}

func (r rig) exists(name string) bool {
	_, err := os.Stat(filepath.Join(r.out, name))
	return err == nil
}

type double struct {
	N int `arg:"n,required"`
}

func (f double) Run(context.Context, *Host) (value.Value, error) { return 2 * f.N, nil }

func TestSessionCallsRendersAndApplies(t *testing.T) {
	r := newRig(t)
	r.write("site.sls", "OUT/f: {file.managed: [contents: '{{ salt.own.double(pillar.port) }} {{ grains.os }}']}")
	s := r.session(SessionOptions{Functions: Functions{"own.double": double{}}})

	if got := s.Call(t.Context(), "own.double", value.ArgsOf(21)); got.Return != int64(42) || got.Retcode != 0 {
		t.Errorf("the call gave %+v", got)
	}
	renderer, err := s.Renderer(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := renderer.Text(t.Context(), "jinja", render.Source{Text: "{{ salt['own.double'](4) }}"}); got != "8" {
		t.Errorf("the template gave %q, %v", got, err)
	}
	if verdicts, comments := results(s.Apply(t.Context(), []string{"site"}, nil)); verdicts != "[True]" {
		t.Fatalf("the run gave %s: %s", verdicts, comments)
	}
	if got, _ := os.ReadFile(filepath.Join(r.out, "f")); string(got) != "160 Debian\n" {
		t.Errorf("the file holds %q", got)
	}
	if got := r.session(SessionOptions{}).Call(t.Context(), "own.double", value.ArgsOf(1)); got.Retcode == 0 {
		t.Error("another session has this one's function")
	}
}

func TestStageSeesItsSource(t *testing.T) {
	stage := func(_ context.Context, data value.Value, src render.Source) (value.Value, error) {
		return value.ListOf[value.Value](src.Saltenv, src.Path, data), nil
	}
	r := newRig(t)
	r.write("a/b.yaml", "#!yaml|own\nk: v")
	s := r.session(SessionOptions{Stages: map[string]render.StageFunc{"own": stage}})
	got := s.Call(t.Context(), "slsutil.renderer", value.ArgsOf("salt://a/b.yaml"))
	if text := value.Repr(got.Return); text != "['base', 'a/b.yaml', {'k': 'v'}]" {
		t.Errorf("got %s", text)
	}
}

func TestCheckRunsOnlyPureFunctions(t *testing.T) {
	r := newRig(t)
	r.write("f", "in the tree")
	s := r.session(SessionOptions{Role: RoleCheck, Functions: Functions{"own.double": double{}}})
	for _, c := range []struct {
		function string
		arg      value.Value
		want     string
	}{
		{"grains.get", "os", "Debian"},
		{"cp.get_file_str", "salt://f", "in the tree"},
		{"cp.get_file_str", filepath.Join(r.tree, "f"), "ERROR: cp.get_file_str is not run by a check"},
		{"slsutil.renderer", filepath.Join(r.tree, "f"), "ERROR: slsutil.renderer is not run by a check"},
		{"file.touch", filepath.Join(r.out, "f"), "ERROR: file.touch is not run by a check"},
		{"own.double", 1, "ERROR: own.double is not run by a check"},
	} {
		if got := s.Call(t.Context(), c.function, value.ArgsOf(c.arg)); got.Return != c.want {
			t.Errorf("%s %v gave %v, want %s", c.function, c.arg, got.Return, c.want)
		}
	}
	if cached, _ := os.ReadDir(r.work); len(cached) > 0 || r.exists("f") {
		t.Errorf("the check wrote something: %v", cached)
	}
}

// A declaration that embeds a pure one is pure too, so each is listed here by one who has thought about it.
func TestPureFunctions(t *testing.T) {
	listed, err := os.ReadFile("testdata/pure.txt")
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Fields(string(listed))
	for name, declaration := range module.Functions() {
		_, pure := declaration.(interface{ IsPure() bool })
		if pure != slices.Contains(want, name) {
			t.Errorf("%s: its declaration says pure: %t, and testdata/pure.txt the opposite", name, pure)
		}
	}
}

func TestPanicFailsOnlyItsState(t *testing.T) {
	result := newRig(t).applyScripted(t.Context(), "a: own.state\nb: test.nop", false, func(context.Context, *Host) (Plan, error) {
		panic(io.ErrShortWrite)
	})
	if verdicts, comments := results(result); result.Retcode == 0 || verdicts != "[False, True]" {
		t.Errorf("got %s: %s", verdicts, comments)
	}
}

func TestStateCalledByNameActsOnlyFromAStepOfARun(t *testing.T) {
	for preview, want := range map[bool]string{true: "plan:None probe:None ", false: "plan:None step:True "} {
		r, got := newRig(t), ""
		r.applyScripted(t.Context(), "a: own.state", preview, func(ctx context.Context, h *Host) (Plan, error) {
			from := func(where string) func(context.Context) {
				return func(ctx context.Context) {
					result := engine.Call(ctx, h, "file.managed", value.DictOf("name", filepath.Join(r.out, where), "contents", "x"))
					got += where + ":" + value.Str(result.At("result")) + " "
				}
			}
			from("plan")(ctx)
			probe := stepOf(from("probe"))
			return Plan{Steps: []Step{stepOf(from("step"))}, Probe: &probe}, nil
		})
		if got != want || r.exists("plan") || r.exists("probe") || r.exists("step") == preview {
			t.Errorf("preview %t: got %q, want %q; the step's file exists: %t", preview, got, want, r.exists("step"))
		}
	}
}

func TestProbeCanBePendingWithoutChanges(t *testing.T) {
	for pending, want := range map[bool]string{true: "[None]", false: "[True]"} {
		result := newRig(t).applyScripted(t.Context(), "a: own.state", true, func(context.Context, *Host) (Plan, error) {
			return Plan{Probe: &Step{Run: func(context.Context) (Outcome, error) { return Outcome{Pending: pending}, nil }}}, nil
		})
		if verdicts, comments := results(result); verdicts != want {
			t.Errorf("got %s, want %s: %s", verdicts, want, comments)
		}
	}
}

// asFunction does what a state does, as file.replace and its kin do.
type asFunction struct{ state scripted }

func (f asFunction) Run(ctx context.Context, h *Host) (value.Value, error) {
	return h.Apply(ctx, f.state)
}

func TestHaltIsNoticedBetweenSteps(t *testing.T) {
	for _, through := range []string{"a state", "a function"} {
		ctx, cancel := context.WithCancel(t.Context())
		ran := 0
		step := stepOf(func(context.Context) {
			ran++
			cancel()
		})
		plan := func(context.Context, *Host) (Plan, error) { return state.Do(step, step) }
		var result wire.Result
		r := newRig(t)
		if through == "a state" {
			result = r.applyScripted(ctx, "a: own.state", false, plan)
		} else {
			result = r.session(SessionOptions{Functions: Functions{"own.f": asFunction{scripted{plan: plan}}}}).Call(ctx, "own.f", value.Args{})
		}
		if ran != 1 || result.Retcode == 0 {
			t.Errorf("through %s: %d steps ran, and the retcode is %d", through, ran, result.Retcode)
		}
	}
}

func TestWhatWasReadIsForgottenWhenTheMachineMayHaveChanged(t *testing.T) {
	type reading struct{ known bool }
	r := newRig(t)
	s := r.session(SessionOptions{})
	h := session.Host(s)
	for _, c := range []struct {
		what string
		act  func()
		kept bool
	}{
		{"a pure function", func() { s.Call(t.Context(), "grains.items", value.Args{}) }, true},
		{"a condition", func() { _, _ = h.Ask(t.Context(), "file.file_exists", value.ArgsOf(r.out)) }, true},
		{"another function", func() { s.Call(t.Context(), "file.touch", value.ArgsOf(filepath.Join(r.out, "f"))) }, false},
		{"saltutil.refresh_modules", func() { s.Call(t.Context(), "saltutil.refresh_modules", value.Args{}) }, false},
		{"a step", func() { _, _ = h.RunStep(t.Context(), stepOf(func(context.Context) {})) }, false},
	} {
		host.Cached[reading](h).known = true
		c.act()
		if kept := host.Cached[reading](h).known; kept != c.kept {
			t.Errorf("after %s it is kept: %t", c.what, kept)
		}
	}
}

func TestInterruptedGrainsAreNotRemembered(t *testing.T) {
	h := session.Host(newRig(t).session(SessionOptions{}))
	h.SetGrains(nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := h.Grains(ctx); !errors.Is(err, context.Canceled) || h.CollectedGrains() != nil {
		t.Errorf("got %v, and the grains %s", err, value.Repr(h.CollectedGrains()))
	}
}
