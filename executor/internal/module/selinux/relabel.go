package selinux

import (
	"context"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

type relabelArgs struct {
	Name      string `arg:"name,required"` // The file or folder.
	Recursive bool   `arg:"recursive"`     // Also all that is below it.
}

func (a relabelArgs) command(options ...string) []string {
	return slices.Concat([]string{"restorecon", "-v"}, options, proc.Flag(a.Recursive, "-R"), []string{"--", a.Name})
}

// pending returns what restorecon would change.
func (a relabelArgs) pending(ctx context.Context, options ...string) (string, error) {
	// restorecon would do nothing, and succeed.
	if fsPath() == "" {
		return "", fault.Missing.Errorf("SELinux is disabled, so files cannot be labelled")
	}
	out, err := proc.Output(ctx, a.command(append(options, "-n")...)...)
	if err != nil && strings.Contains(err.Error(), "No such file or directory") {
		return "", fault.Missing.Errorf("%w", err)
	}
	return strings.TrimSpace(out), err
}

// parseRelabels returns, for each file in restorecon's output, the parts of its label that change.
func parseRelabels(text string) *value.Dict {
	changes := value.NewDict()
	forms := [][3]string{{"Would relabel ", " from ", " to "}, {"Relabeled ", " from ", " to "}, {"restorecon reset ", " context ", "->"}}
	for line := range strings.Lines(text) {
		for _, form := range forms {
			rest, ok := strings.CutPrefix(strings.TrimSpace(line), form[0])
			at := strings.LastIndex(rest, form[1])
			if !ok || at < 0 {
				continue
			}
			from, to, _ := strings.Cut(rest[at+len(form[1]):], form[2])
			before, after := parseLabel(from), parseLabel(to)
			for _, key := range parseLabel("").Keys() {
				if before.At(key) == after.At(key) {
					before.Delete(key)
					after.Delete(key)
				}
			}
			changes.Set(rest[:at], state.Change(before, after))
		}
	}
	return changes
}

// relabelFunction gives files the labels that the policy has for them (apply_policy), or returns restorecon's lines on those that differ.
//
//	selinux.fcontext_apply_policy /srv/www recursive=True
//
//	selinux.fcontext_policy_is_applied /srv/www
type relabelFunction struct {
	relabelArgs
	apply bool
}

func (f relabelFunction) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	text, err := f.pending(ctx)
	if err != nil || !f.apply {
		return text, err
	}
	result, err := runAll(ctx, f.command("-F"))
	result.Set("changes", parseRelabels(result.StringAt("stdout")))
	return judged(result, err)
}

// relabelState gives files the labels that the policy has for them, if the type of one differs.
//
//	/srv/www:
//	  selinux.fcontext_policy_applied: [recursive: true]
//
// Unlike Salt, it fails for a path that does not exist and where SELinux is disabled, and its changes also
// show the users, roles and levels that it resets.
type relabelState struct{ relabelArgs }

func (s relabelState) Plan(ctx context.Context, _ *host.Host) (state.Plan, error) {
	text, err := s.pending(ctx)
	if err != nil || parseRelabels(text).Len() == 0 {
		return state.Plan{Comment: `SElinux policies are already applied for filespec "` + s.Name + `"`}, err
	}
	if text, err = s.pending(ctx, "-F"); err != nil {
		return state.Plan{}, err
	}
	return state.Do(state.Step{
		Predicted: state.Outcome{Changes: parseRelabels(text), Comment: s.Name + " would be relabelled"},
		Run: func(ctx context.Context) (state.Outcome, error) {
			result, err := proc.Command{Argv: s.command("-F")}.Run(ctx)
			outcome := state.Outcome{Changes: parseRelabels(result.Stdout)}
			if err == nil && result.Retcode != 0 {
				err = &proc.ExitError{Program: "restorecon", Result: result}
			}
			return outcome, err
		},
	})
}
