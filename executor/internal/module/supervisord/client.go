package supervisord

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/salt/bind"
)

// client is how supervisorctl is run.
type client struct {
	_        bind.Incomparable
	User     string    `arg:"user"`      // The system user who runs supervisorctl.
	ConfFile bind.Path `arg:"conf_file"` // The daemon's configuration file.
	BinEnv   bind.Path `arg:"bin_env"`   // supervisorctl, or the virtualenv that has it.
}

func (c client) run(ctx context.Context, words ...string) (proc.Result, error) {
	program := cmp.Or(string(c.BinEnv), "supervisorctl")
	if c.BinEnv != "" && place.IsDir(program) {
		program = filepath.Join(program, "bin", "supervisorctl")
	}
	argv := slices.Concat([]string{program}, proc.Flag(c.ConfFile != "", "-c", string(c.ConfFile)), words)
	return proc.Command{Argv: argv, User: c.User}.Run(ctx)
}

// failure judges what supervisorctl did. Before version 4 it exits with 0 whatever happens, and
// since then with another status also for a process that is already as it was asked to be.
func failure(r proc.Result) error {
	says := func(line string, texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(line, text) })
	}
	complains, excused := false, false
	for line := range strings.Lines(r.Stdout) {
		if says(line, "(already started)", "(not running)", "already active") {
			excused = true
		} else if says("\n"+line, "\nERROR", ": ERROR", "\nFAILED", "\nerror: ") {
			complains = true
		}
	}
	if complains || (r.Retcode != 0 && !excused) {
		return fmt.Errorf("supervisorctl: %s", strings.TrimSpace(r.Stdout+r.Stderr))
	}
	return nil
}

func (c client) do(ctx context.Context, words ...string) (string, error) {
	r, err := c.run(ctx, words...)
	if err != nil {
		return "", err
	}
	return r.Stdout, failure(r)
}

// A process is a line of `supervisorctl status`. Its name is group:process, unless the two are the same.
type process struct{ name, state, reason string }

func (p process) group() string {
	group, _, _ := strings.Cut(p.name, ":")
	return group
}

// isAlive counts BACKOFF, from which the daemon starts the process again.
func (p process) isAlive() bool {
	return p.state != "STOPPED" && p.state != "EXITED" && p.state != "FATAL"
}

func (c client) processes(ctx context.Context) ([]process, error) {
	r, err := c.run(ctx, "status")
	if err != nil {
		return nil, err
	}
	known := strings.Fields("STOPPED STARTING RUNNING BACKOFF STOPPING EXITED FATAL UNKNOWN")
	var all []process
	for line := range strings.Lines(r.Stdout) {
		words := strings.Fields(line)
		if len(words) < 2 || !slices.Contains(known, words[1]) {
			all, r.Retcode = nil, 1
			break
		}
		_, reason, _ := strings.Cut(line, " "+words[1])
		all = append(all, process{words[0], words[1], strings.TrimSpace(reason)})
	}
	// The status is not 0 either when a process is stopped.
	if r.Retcode != 0 && all == nil {
		return nil, fault.Missing.Errorf("supervisord does not answer: %s", strings.TrimSpace(r.Stdout+r.Stderr))
	}
	return all, nil
}

// A target is what users call processes by: all, a process, or a group, with : or :* after it or without.
type target string

func (t target) group() string { return process{name: string(t)}.group() }

// plain is the name as Salt gives it in comments and changes.
func (t target) plain() string {
	if strings.HasSuffix(string(t), ":*") {
		return t.group() + ":"
	}
	return string(t)
}

func (t target) has(p process) bool {
	_, member, _ := strings.Cut(t.plain(), ":")
	if member == "" {
		return t == "all" || p.group() == t.group()
	}
	return p.name == string(t) || (p.name == member && member == t.group())
}

func (c client) find(ctx context.Context, t target) ([]process, error) {
	all, err := c.processes(ctx)
	return slices.DeleteFunc(all, func(p process) bool { return !t.has(p) }), err
}

func namesOf(processes []process, wanted func(process) bool) []string {
	var names []string
	for _, p := range processes {
		if wanted(p) {
			names = append(names, p.name)
		}
	}
	return names
}
