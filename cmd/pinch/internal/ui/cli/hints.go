package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/cmd/pinch/internal/report/output"
	"pinch/executor"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/shlex"
)

// A hinted error is followed by a line that says what to do next. Its exit status is that of its cause.
// Hints are worked out only once a command has failed, so they cost nothing to one that is right.
type hinted struct {
	error
	hint string
}

func (h *hinted) Unwrap() error { return h.error }

// withHint leaves an error alone that has a hint already: that one was made nearer to the mistake.
func withHint(err error, hint string) error {
	if _, has := errors.AsType[*hinted](err); has || err == nil || hint == "" {
		return err
	}
	return &hinted{err, hint}
}

// toType returns a line of pinch for a shell.
func toType(words ...string) string { return "pinch " + shlex.Join(words) }

// toTypeBefore is toType for the start of a line. It does not repeat the rest, which may hold a password.
func toTypeBefore(rest []string, words ...string) string {
	if len(rest) > 0 {
		return toType(words...) + " ..."
	}
	return toType(words...)
}

func isFunction(name string) bool { return slices.Contains(executor.FunctionNames(), name) }

func isRunner(name string) bool { return slices.Contains(runner.OperatorNames(), name) }

func commandNames() []string {
	var names []string
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

// otherCommands are what other tools call the work of ours.
var otherCommands = map[string]string{
	"apply": "ssh TARGET state.apply", "highstate": "ssh TARGET state.apply", "plan": "ssh TARGET state.apply test=True",
	"ping": "ssh TARGET test.ping", "exec": "ssh TARGET cmd.run COMMAND", "hosts": "ssh --hosts", "list": "ssh --hosts",
	"scp": "cp FILE TARGET:PATH", "copy": "cp FILE TARGET:PATH", "lint": "check", "validate": "check", "jobs": "history", "log": "history", "version": "--version", "doc": "call sys.doc FUNCTION",
}

// noSuchCommand is the error for a line whose first word is no command.
func noSuchCommand(words []string) error {
	name, names := words[0], commandNames()
	near := suggest.Hint(name, slices.Values(names))
	hint := "the commands are " + strings.Join(names, ", ")
	switch {
	case otherCommands[name] != "":
		near, hint = "", "try: pinch "+otherCommands[name]
	case isFunction(name):
		hint = fmt.Sprintf("to run it on hosts: %s; on this machine: %s", toTypeBefore(words[1:], "ssh", "TARGET", name), toTypeBefore(words[1:], "call", name))
	case isRunner(name):
		hint = "that is a runner: " + toTypeBefore(words[1:], "run", name)
	case near == "" && len(words) > 1 && controller.IsFunctionName(words[1]), len(words) > 1 && isFunction(words[1]) && !isSlipFor(name, "call"):
		near, hint = "", "a target comes after ssh: "+toTypeBefore(words[2:], "ssh", name, words[1])
	case near != "":
		hint = ""
	}
	return withHint(usageErrorf("there is no command %q%s", name, near), hint)
}

func isSlipFor(word, meant string) bool {
	return suggest.Closest(word, slices.Values([]string{meant})) != ""
}

// optionBeforeCommand is the error for a line that starts with a flag which pinch itself lacks.
func optionBeforeCommand(err error, words []string) error {
	hint := "a command comes first, as in: pinch ssh '*' test.ping"
	for _, word := range words {
		if slices.Contains(commandNames(), word) {
			hint = fmt.Sprintf("options go after the command: pinch %s %s ...", word, optionName(words[0]))
			break
		}
	}
	return withHint(&usageError{err}, hint)
}

// lineHint says what is probably wrong with the words of a command that has refused them.
func (c command) lineHint(words []string) string {
	if hint := c.shellHint(words); hint != "" {
		return hint
	}
	for _, word := range words {
		if word == "--" {
			break
		}
		if hint := c.optionHint(word); hint == previewAdvice {
			return c.previewHint(words, word)
		} else if hint != "" {
			return hint
		}
	}
	return misreadOptionHint(words)
}

// helpTopicHint is for `pinch help NAME`, where NAME is no command.
func helpTopicHint(words []string) string {
	if len(words) < 2 || words[0] != "help" {
		return ""
	}
	if controller.IsFunctionName(words[1]) {
		return "for a function: " + toType("call", "sys.doc", words[1]) + "; for a state: " + toType("call", "sys.state_doc", words[1])
	}
	return cmp.Or(suggest.Question(words[1], slices.Values(commandNames())), "pinch --help lists the commands")
}

// printHint prints each line of a hint, which may quote what was typed.
func printHint(stderr io.Writer, hint string) {
	for line := range strings.Lines(hint) {
		fmt.Fprintln(stderr, "hint: "+output.EscapeLine(strings.TrimSuffix(line, "\n")))
	}
}

// whole returns the command with all its options. One that is being run has only those that were typed.
func (c command) whole() command {
	c.options = slices.Concat(c.options, c.untyped)
	return c
}

// historyHint is for a word after pinch history that is no job's ID.
func historyHint(word string) string {
	switch {
	case strings.HasPrefix(word, "/"):
		return "for the jobs that changed a file: " + toType("history", "--path", word)
	case strings.Trim(word, "0123456789") == "":
		return "pinch history lists the jobs, and --limit N the newest"
	}
	return "pinch history lists the jobs; for those of one host: " + toType("history", "--host", word)
}
