package cron

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/manage/linefile"
	"pinch/executor/internal/system/account"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
)

// The marks that Salt puts in a crontab.
const (
	managedMark    = "# Lines below here are managed by Salt, do not edit"
	identifierMark = "SALT_CRON_IDENTIFIER:"
	disabledMark   = "#DISABLED#"
)

// A job is one command with its times.
type job struct {
	when                         []string // Five fields, or one such as @daily.
	command, comment, identifier string
	disabled                     bool
}

func (j job) isSpecial() bool { return len(j.when) == 1 }

// is reports whether j is the job with this command and identifier. Without an identifier of its own, its command names it.
func (j job) is(command, identifier string) bool {
	if j.identifier == "" {
		return j.command == command
	}
	return j.identifier == identifier
}

// runsAt reports whether j has these times, of which an empty one stands for any.
func (j job) runsAt(when []string) bool {
	for i, field := range when {
		if field != "" && (len(when) != len(j.when) || field != j.when[i]) {
			return false
		}
	}
	return true
}

func (j job) lines() []string {
	var lines []string
	heading := j.comment
	if j.identifier != "" {
		heading = strings.TrimLeft(heading+" "+identifierMark+j.identifier, " ")
	}
	for _, line := range linefile.Split(heading) {
		lines = append(lines, "# "+line)
	}
	line := strings.Join(j.when, " ") + " " + j.command
	if j.disabled {
		line = disabledMark + line
	}
	return append(lines, line)
}

// An entry is a job with the comments above it, a variable, or any other line.
type entry struct {
	// written is its lines, which are kept as they are until a state changes this very entry.
	written []string
	job     *job
	name    string // Of a variable.
	value   string
}

// A tab is one user's crontab.
type tab struct {
	user, raw string
	before    []string // All that is above the mark.
	entries   []entry
	claims    linefile.Claims // Set by cron.present.
	warnings  []string
}

// crontab runs the program of that name on a user's crontab. stdin may be nil.
func crontab(ctx context.Context, user, argument string, stdin io.Reader) (string, error) {
	current, err := account.Current()
	if err != nil {
		return "", err
	}
	argv := slices.Concat([]string{"crontab"}, proc.Flag(user != current.Name, "-u", user), []string{argument})
	return proc.Command{Argv: argv, Stdin: stdin}.Output(proc.WithDefaultUser(ctx, ""))
}

func readTab(ctx context.Context, h *host.Host, user string) (*tab, error) {
	lines, err := host.Cached[spool](h).read(ctx, user)
	t := &tab{user: user, before: lines}
	t.raw, _ = linefile.Join(lines)
	if at := slices.Index(lines, managedMark); at >= 0 {
		t.before = lines[:at]
		t.parse(lines[at+1:])
	}
	return t, err
}

// assignment is a line that sets a variable, as crontab(5) allows it.
var assignment = regexp.MustCompile(`^\s*([^\s#=@*][^\s=]*)\s*=\s*(.*)`)

func (t *tab) parse(lines []string) {
	var above []string // The comments that may turn out to be a job's.
	flush := func() {
		if above != nil {
			t.entries, above = append(t.entries, entry{written: above}), nil
		}
	}
	for _, line := range lines {
		looksLikeComment := line == "#" || strings.HasPrefix(line, "# ") || strings.HasPrefix(line, "#"+identifierMark)
		isComment := looksLikeComment && line != managedMark
		identified := strings.Contains(strings.Join(above, ""), identifierMark)
		if isComment || (identified && strings.TrimSpace(line) == "") {
			above = append(above, line)
			continue
		}
		e := entry{written: []string{line}}
		if match := assignment.FindStringSubmatch(line); match != nil {
			e.name, e.value = match[1], match[2]
		} else if e.job = parseJob(above, line); e.job != nil {
			e.written, above = append(above, line), nil
		}
		flush()
		t.entries = append(t.entries, e)
	}
	flush()
}

// parseJob returns nil for a line that is none.
func parseJob(above []string, line string) *job {
	j := &job{}
	j.command, j.disabled = strings.CutPrefix(line, disabledMark)
	words, fields := strings.Fields(j.command), 5
	if len(words) > 0 && words[0][0] == '@' {
		fields = 1
	}
	if len(words) <= fields || words[0][0] == '#' || assignment.MatchString(j.command) {
		return nil
	}
	j.when = words[:fields]
	for _, field := range j.when {
		j.command = strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(j.command, " \t"), field), " \t")
	}
	var comments []string
	for _, line := range above {
		comment, identifier, found := strings.Cut(strings.TrimLeft(line, "# "), identifierMark)
		if found {
			j.identifier, comment = identifier, strings.TrimRight(comment, " ")
		}
		if strings.TrimSpace(line) != "" {
			comments = append(comments, comment)
		}
	}
	j.comment = strings.Join(comments, "\n")
	return j
}

func (t *tab) text() (string, error) {
	lines := slices.Concat(t.before, []string{managedMark})
	for _, e := range t.entries {
		lines = append(lines, e.written...)
	}
	return linefile.Join(lines)
}

func (t *tab) save(ctx context.Context) error {
	text, err := t.text()
	if err != nil {
		return err
	}
	return install(ctx, t.user, text)
}

func install(ctx context.Context, user, text string) error {
	if _, err := crontab(ctx, user, "-", strings.NewReader(text)); err != nil {
		return fmt.Errorf("the crontab of %s failed to commit: %w", user, err)
	}
	return nil
}

// readTabIfAny takes a host without the user, or without cron, to have an empty crontab.
func readTabIfAny(ctx context.Context, h *host.Host, user string) (*tab, error) {
	t, err := readTab(ctx, h, user)
	if errors.Is(err, fault.Missing) {
		return &tab{user: user}, nil
	}
	return t, err
}
