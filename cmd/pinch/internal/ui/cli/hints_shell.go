package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/internal/lang/shlex"
	"pinch/internal/salt/cliarg"
)

// A shellLine is a line of pinch ssh or pinch call, read as if its last part were a command for a shell.
type shellLine struct {
	// start is the name of pinch's command, with the target if that takes one.
	start []string
	// options are pinch's own, but for -r.
	options []string
	raw     bool
	// function is cmd.run or its like, if that was typed.
	function string
	command  []string
	// loose is the command's first flag outside quotes, which pinch has tried to read.
	loose string
}

// asShellLine parts pinch's own flags from those of the command: the -la of `pinch ssh web1 ls -la --sudo`.
func (c command) asShellLine(words []string) shellLine {
	line, byName := shellLine{start: []string{c.name}}, c.optionsByName()
	for i := 0; i < len(words); i++ {
		word, next := words[i], ""
		if word == "--" {
			continue
		} else if !isFlag(word) {
			line.add(word)
			continue
		}
		if i+1 < len(words) {
			next = words[i+1]
		}
		o, known := byName[strings.TrimLeft(optionName(word), "-")]
		takesNext := o.argument != "" && o.takes == nil && !strings.Contains(word, "=") && i+1 < len(words)
		switch isOwn := known && (strings.HasPrefix(word, "--") || o.clearlyTakes(next)); {
		case len(line.command) > 0 && !isOwn:
			line.command, line.loose = append(line.command, word), cmp.Or(line.loose, word)
			continue
		case o.name() == "raw":
			line.raw = true
		case strings.HasSuffix(o.name(), "passwd"):
			line.options = append(line.options, optionName(word), "...")
		case takesNext:
			line.options = append(line.options, word, next)
		default:
			line.options = append(line.options, word)
		}
		if takesNext {
			i++
		}
	}
	return line
}

// clearlyTakes tells `-l debug` from the -l of `ls -l /tmp`.
func (o option) clearlyTakes(word string) bool {
	if o.name() == "config-dir" {
		return isFolder(word)
	}
	return o.name() == "log-level" && slices.Contains(o.choices(context.Background(), arrangement{}, ""), word)
}

func isFile(path string) bool { return exists(path) && !isFolder(path) }

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// takesCommand are the functions whose first argument is a command.
var takesCommand = []string{"cmd.run", "cmd.run_all", "cmd.run_stdout", "cmd.run_stderr", "cmd.retcode", "cmd.shell"}

func (l *shellLine) add(word string) {
	switch {
	case l.start[0] == "ssh" && len(l.start) == 1:
		l.start = append(l.start, word)
	case l.function == "" && len(l.command) == 0 && slices.Contains(takesCommand, word):
		l.function = word
	default:
		l.command = append(l.command, word)
	}
}

// with returns the line to type, with the command as one word after how, which is a function or -r.
func (l shellLine) with(how string) string {
	command := l.command[0]
	if len(l.command) > 1 && !strings.Contains(command, " ") {
		command = shlex.Join(l.command)
	} else if len(l.command) > 1 {
		command += " " + shlex.Join(l.command[1:])
	}
	if _, _, isKeyword := cliarg.Keyword(command); isKeyword && how != "-r" {
		command = "cmd=" + command
	}
	return toType(slices.Concat(l.start, l.options, []string{how, command})...)
}

// lacksFunction reports whether a command stands where the function belongs.
func (l shellLine) lacksFunction() bool {
	return !l.raw && l.function == "" && len(l.command) > 0 && l.command[0] != "" && controller.IsNoFunction(l.command[0])
}

func (l shellLine) functionAdvice() string {
	advice := "to run a shell command, use cmd.run: " + l.with("cmd.run")
	if l.start[0] == "ssh" {
		advice += "\nor -r, which needs no executor: " + l.with("-r")
	}
	return advice
}

func (l shellLine) quotingAdvice() string {
	line := l.with(cmp.Or(l.function, "-r"))
	if l.loose != "" {
		return "if " + optionName(l.loose) + " belongs to the command, put that in quotes: " + line
	}
	return "put the command in quotes: " + line
}

// shellHint is for a line on which pinch has taken the flags of a shell command for its own.
func (c command) shellHint(words []string) string {
	line := c.asShellLine(words)
	switch {
	case c.name != "ssh" && c.name != "call", line.loose == "" || slices.ContainsFunc(line.command, isFunction):
		return ""
	case slices.ContainsFunc(line.command, func(word string) bool { return c.isOurHabit(word, line) }):
		return ""
	case line.lacksFunction():
		return line.functionAdvice()
	case !line.raw && line.function == "":
		return ""
	}
	if own := c.optionAdvice(line.loose); own != "" {
		return line.quotingAdvice() + "\nif it is meant for pinch: " + own
	}
	return line.quotingAdvice()
}

// isOurHabit reports whether a flag was meant for pinch. Moved into the command, a --test would make a real run of it.
func (c command) isOurHabit(word string, line shellLine) bool {
	if !isFlag(word) {
		return false
	}
	name := strings.TrimLeft(optionName(word), "-")
	isQuoted := strings.Contains(line.command[0], " ")
	return isQuoted || name == "become" || mayBeSecret(name) || len(name) > 1 && c.habitAdvice(name) == previewAdvice
}

// mayBeSecret reports whether text names something whose value no hint should repeat.
func mayBeSecret(text string) bool {
	return slices.ContainsFunc([]string{"pass", "secret", "token"}, func(word string) bool { return strings.Contains(strings.ToLower(text), word) })
}

// helpHint is for the -h of `pinch ssh web1 df -h`, which has shown the help and run nothing.
func (c command) helpHint(words []string) string {
	if hint := c.shellHint(words); hint != "" {
		return fmt.Sprintf("nothing was run, since -h asks for this help\n%s", hint)
	}
	return ""
}
