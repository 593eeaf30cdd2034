package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/internal/base/suggest"
	"pinch/internal/lang/shlex"
	"pinch/internal/salt/cliarg"
)

// A habit is a flag or a keyword from another tool, with what pinch has in its place.
type habit struct {
	names    string // With spaces between them.
	commands string // Those to which the advice applies.
	advice   string
}

const (
	jobCommands   = "ssh call run"
	loginCommands = "ssh run cp"
	previewAdvice = "to preview states, add the argument test=True, as in: state.apply test=True"
)

var habits = []habit{
	{"test check dry-run dry_run dryrun noop no-op preview whatif what-if n", jobCommands, previewAdvice},
	{"check noop preview n", "cp", "use --test"},
	{"diff", jobCommands, "changes are always shown; " + previewAdvice},
	{"pillar extra-vars vars e", jobCommands, `pillar for one job is an argument, as in: state.apply 'pillar={"key": "value"}'`},
	{"saltenv env environment", jobCommands, "the environment is an argument, as in: state.apply saltenv=dev"},
	{"pillarenv", jobCommands, "that is an argument, as in: state.apply pillarenv=dev"},
	{"exclude skip-tags", jobCommands, "that is an argument, as in: state.apply exclude=NAME"},
	{"tags state states sls", "ssh call", "name the SLS files after the function, as in: state.apply nginx,users"},
	{"limit target host all", "ssh", "the first argument chooses the hosts, as in: pinch ssh 'web*' test.ping"},
	{"limit host hosts", "check diff", "use --target GLOB"},
	{"m module-name a args", "ssh", "the function and its arguments follow the target, as in: pinch ssh '*' cmd.run uptime"},
	{"inventory inventory-file", "ssh run cp check diff", "use --roster-file FILE, with --roster=ansible for an Ansible inventory"},
	{"become root", loginCommands, "use --sudo"},
	{"become-user sudo-user", loginCommands, "use --sudo, with sudo_user in the roster"},
	{"become sudo", "call", "pinch call runs as the user who starts it: sudo pinch call ..."},
	{"u username login remote-user", loginCommands, "use --user USER"},
	{"k K ask-pass ask-become-pass password", loginCommands, "use --askpass"},
	{"key key-file private-key identity identity-file", loginCommands, "use --priv FILE"},
	{"p port", "ssh", "set port in the roster, or write the target as HOST:PORT"},
	{"a avz av az archive", "cp", "folders, links and modes are always copied, and -p keeps the times"},
	{"z compress", "cp", "leave it out: what shrinks is always compressed"},
	{"q quiet", "cp", "use --out=quiet"},
	{"F", "cp", "set ssh_config_file in the master file"},
	{"delete", "cp", "pinch cp removes nothing; the state file.recurse does, with clean: True"},
	{"rerun-failed", "cp", "run the same command again, which skips what is already there"},
	{"P port", "cp", "set port in the roster"},
	{"f forks parallel", loginCommands, "use --max-procs N"},
	{"live follow tail", jobCommands, "use --stream"},
	{"serial", "ssh", "use --batch-size N"},
	{"o", loginCommands, "use --out FORMAT for the output, or --ssh-option OPTION for a line of ssh_config"},
	{"o format", "ssh call run check diff history", "use --out FORMAT"},
	{"json", "ssh call run check diff history", "use --out=json"},
	{"yaml", "ssh call run history", "use --out=yaml"},
	{"q quiet", jobCommands, "use --out=quiet"},
	{"debug v verbose", "ssh call run check diff history api", "use -l debug"},
	{"config", "ssh call run check diff history api", "use -c DIR, with the folder that holds the master file"},
	{"list-hosts", "ssh", "use --hosts"},
	{"last since tail", "history", "use --limit N for the newest jobs"},
	{"target minion", "history", "use --host ID"},
}

// habitAdvice returns what this command has in place of a flag, which is named without its dashes.
func (c command) habitAdvice(name string) string {
	for _, h := range habits {
		if slices.Contains(strings.Fields(h.names), name) && slices.Contains(strings.Fields(h.commands), c.name) {
			return h.advice
		}
	}
	return ""
}

// optionName returns a flag as it was typed, but without its value, which may be a password.
func optionName(word string) string {
	name, _, _ := strings.Cut(word, "=")
	return name
}

// noSuchOption is the error for a flag that the command lacks. name has no dashes.
func (c command) noSuchOption(word, name string) error {
	near := ""
	if strings.HasPrefix(word, "--") && c.habitAdvice(name) == "" {
		near = strings.Replace(suggest.Hint(name, maps.Keys(c.longOptions())), "mean ", "mean --", 1)
	}
	return usageErrorf("pinch %s has no option %s%s", c.name, optionName(word), near)
}

func (c command) longOptions() map[string]option {
	byName := c.optionsByName()
	maps.DeleteFunc(byName, func(name string, _ option) bool { return len(name) == 1 })
	return byName
}

// optionAdvice says what to type in place of a flag, if that is known.
func (c command) optionAdvice(word string) string {
	name := strings.TrimLeft(optionName(word), "-")
	o, known := c.optionsByName()[name]
	_, text, hasText := strings.Cut(word, "=")
	switch {
	case !known:
		return c.habitAdvice(name)
	case len(name) > 1 && !strings.HasPrefix(word, "--"):
		return "a long option has two dashes: --" + name
	case hasText && o.argument == "" && !isBool(text):
		return cmp.Or(c.habitAdvice(name), "--"+o.name()+" is a switch, and takes no value")
	}
	return ""
}

// optionHint is optionAdvice for any word, and leads to the help where nothing better is known.
func (c command) optionHint(word string) string {
	if !isFlag(word) {
		return ""
	}
	if advice := c.optionAdvice(word); advice != "" {
		return advice
	}
	hasSuggestion := strings.HasPrefix(word, "--") && suggest.Closest(optionName(word)[2:], maps.Keys(c.longOptions())) != ""
	if _, err := c.arrange([]string{word, ""}); err == nil || hasSuggestion {
		return ""
	}
	return "pinch " + c.name + " --help lists the options; an argument that starts with a dash goes after --"
}

// previewHint is for a flag such as --test. Only state functions heed test=True, and others might go ahead in spite of it.
func (c command) previewHint(words []string, flag string) string {
	at := slices.Index(words, flag)
	rest := slices.Delete(slices.Clone(words), at, at+1)
	if at < len(rest) && isBool(rest[at]) {
		rest = slices.Delete(rest, at, at+1)
	}
	switch line := strings.Join(rest, " "); {
	case !slices.ContainsFunc(rest, func(word string) bool { return strings.HasPrefix(word, "state.") }):
		return "only states have a preview, with the argument test=True, as in: state.apply test=True"
	case strings.ContainsAny(line, "={") || mayBeSecret(line):
		return previewAdvice // The line may hold a password.
	}
	return "to preview, add the argument test=True: " + toType(slices.Concat([]string{c.name}, rest, []string{"test=True"})...)
}

// misreadOptionHint is for the flags that mean something else, or take another value, in other tools.
func misreadOptionHint(words []string) string {
	for i, word := range words {
		flag, next, hasValue := strings.Cut(word, "=")
		if !hasValue && i+1 < len(words) {
			next = words[i+1]
		}
		_, _, isKeyword := cliarg.Keyword(next)
		switch {
		case flag == "-i" && isFile(next):
			return "-i accepts a new host key, and takes no file; use --roster-file FILE for an inventory, or --priv FILE for a key"
		case flag == "--pillar" && (strings.HasPrefix(next, "{") || isKeyword):
			return "--pillar chooses hosts by their pillar; to give a job pillar, " + pillarAdvice
		case flag == "--timeout" && isDuration(next):
			d, _ := time.ParseDuration(next) // isDuration has read it.
			return fmt.Sprintf("give it in seconds: --timeout %g", d.Seconds())
		case flag == "--roster" && isFile(next) && (next == "roster" || strings.ContainsAny(next, "./")):
			return "--roster takes a kind of roster; for a file, use --roster-file " + shlex.Quote(next)
		case flag == "-t" && next != "" && strings.Trim(next, "0123456789") == "":
			return "-t sends the executor again, and takes no number; use --timeout " + next
		}
	}
	return ""
}

func isBool(text string) bool {
	_, err := strconv.ParseBool(text)
	return err == nil
}

func isDuration(text string) bool {
	d, err := time.ParseDuration(text)
	return err == nil && d > 0
}
