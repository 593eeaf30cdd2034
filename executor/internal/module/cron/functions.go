package cron

import (
	"context"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

type userArg struct {
	_    bind.Incomparable
	User string `arg:"user,required"`
}

// edit saves the tab if change, which returns Salt's word for what it did, did anything.
func (o userArg) edit(ctx context.Context, h *host.Host, change func(*tab) string) (value.Value, error) {
	t, err := readTab(ctx, h, o.User)
	if err != nil {
		return nil, err
	}
	status := change(t)
	if status == "present" || status == "absent" {
		return status, nil
	}
	return status, t.save(ctx)
}

// rawCron returns a user's crontab as text.
type rawCron struct{ userArg }

func (f rawCron) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	t, err := readTab(ctx, h, f.User)
	if err != nil {
		return nil, err
	}
	return t.raw, nil
}

// listTab returns a user's crontab as data.
type listTab struct{ userArg }

func (f listTab) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	t, err := readTab(ctx, h, f.User)
	if err != nil {
		return nil, err
	}
	crons, special, env := value.NewList(), value.NewList(), value.NewList()
	for _, e := range t.entries {
		if e.isVariable() {
			env.Append(value.DictOf("name", e.name, "value", e.value))
		}
		j := e.job
		if j == nil {
			continue
		}
		entry := value.DictOf("cmd", j.command, "identifier", orNone(j.identifier), "comment", orNone(j.comment), "commented", j.disabled)
		if j.isSpecial() {
			entry.Set("spec", j.when[0])
			special.Append(entry)
			continue
		}
		for i, field := range []string{"minute", "hour", "daymonth", "month", "dayweek"} {
			entry.Set(field, j.when[i])
		}
		crons.Append(entry)
	}
	return value.DictOf("pre", t.before, "crons", crons, "special", special, "env", env), nil
}

func orNone(text string) value.Value {
	if text == "" {
		return nil
	}
	return text
}

type jobArgs struct {
	Cmd string `arg:"cmd,required"`
	labels
	Identifier string `arg:"identifier"`
}

// setJob adds or changes a job.
type setJob struct {
	userArg
	times
	jobArgs
}

func (f setJob) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.edit(ctx, h, func(t *tab) string { return t.set(f.Cmd, f.Identifier, "", f.times, f.labels) })
}

// setSpecial adds or changes a job whose time is a word such as @daily.
type setSpecial struct {
	userArg
	Special string `arg:"special,required"`
	jobArgs
}

func (f setSpecial) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.edit(ctx, h, func(t *tab) string { return t.set(f.Cmd, f.Identifier, f.Special, times{}, f.labels) })
}

// removeJob removes a job, if it has the times that are given.
type removeJob struct {
	userArg
	Cmd        string `arg:"cmd,required"`
	Minute     string `arg:"minute"`
	Hour       string `arg:"hour"`
	DayMonth   string `arg:"daymonth"`
	Month      string `arg:"month"`
	DayWeek    string `arg:"dayweek"`
	Identifier string `arg:"identifier"`
}

func (f removeJob) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.edit(ctx, h, func(t *tab) string {
		return t.remove(f.Cmd, f.Identifier, f.Minute, f.Hour, f.DayMonth, f.Month, f.DayWeek)
	})
}

// removeSpecial removes a job whose time is a word such as @daily.
type removeSpecial struct {
	userArg
	Cmd        string `arg:"cmd,required"`
	Special    string `arg:"special"`
	Identifier string `arg:"identifier"`
}

func (f removeSpecial) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.edit(ctx, h, func(t *tab) string { return t.remove(f.Cmd, f.Identifier, f.Special) })
}

// removeEnv removes a variable.
type removeEnv struct {
	userArg
	Name string `arg:"name,required"`
}

func (f removeEnv) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.edit(ctx, h, func(t *tab) string { return t.removeEnv(f.Name) })
}

// setEnv sets a variable.
type setEnv struct {
	removeEnv
	Value string `arg:"value"`
}

func (f setEnv) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.edit(ctx, h, func(t *tab) string { return t.setEnv(f.Name, f.Value) })
}
