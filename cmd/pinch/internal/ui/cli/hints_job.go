package cli

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/executor"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
	"pinch/internal/salt/cliarg"
)

// call returns FUNCTION [ARG...] as it was typed, or nil for a command that has none.
func (c command) call(in *invocation) []string {
	switch {
	case c.name == "ssh" && len(in.words) > 1 && !in.settings.RawShell && !in.settings.ListHosts:
		return in.words[1:]
	case c.name == "call" && len(in.words) > 0 && !in.settings.ShowDoc && !in.settings.ShowGrains:
		return in.words
	}
	return nil
}

// jobHint says what was probably meant by a job that has failed.
func (c command) jobHint(in *invocation, err error) string {
	if _, wrongRunner := errors.AsType[*runner.UsageError](err); wrongRunner && c.name == "run" {
		return runnerHint(in.words)
	}
	if errors.Is(err, jobs.ErrNotFound) {
		return "pinch history lists the jobs"
	}
	_, failed := errors.AsType[*hostsFailed](err)
	_, passed := errors.AsType[*passedStatus](err)
	call := c.call(in)
	if call == nil || in.settings.Async {
		return ""
	} else if !failed && !passed {
		return c.looseFlagHint(in)
	}
	hint := cmp.Or(c.functionHint(in, call), c.argumentHint(in, call), misreadOptionHint(in.commandLine))
	if hint == "" && strings.HasPrefix(call[0], "state.") {
		return in.rootsHint(call)
	}
	return hint
}

// looseFlagHint is for a job that did not start, where a flag such as the -R of `ls -R` may have changed the target's kind.
func (c command) looseFlagHint(in *invocation) string {
	if words := in.commandWords(c); c.whole().asShellLine(words).lacksFunction() {
		return c.whole().shellHint(words)
	}
	return ""
}

func runnerHint(words []string) string {
	switch name := words[0]; {
	case strings.HasPrefix(name, "state.orch") && len(words) == 1:
		return "name the SLS file of the orchestration: pinch run state.orchestrate NAME"
	case strings.HasPrefix(name, "jobs.") && isRunner(name) && len(words) == 1:
		return "pinch history lists the jobs"
	case isRunner(name):
		return ""
	case isFunction(name):
		return "pinch run is for the controller's own functions; on hosts: " + toTypeBefore(words[1:], "ssh", "TARGET", name)
	}
	return "pinch run --help lists the runners; an orchestration is run as: pinch run state.orchestrate NAME"
}

// functionHint is for something else in the function's place.
func (c command) functionHint(in *invocation, call []string) string {
	name, rest := call[0], call[1:]
	if name == "" || isFunction(name) {
		return ""
	}
	line := c.whole().asShellLine(in.commandWords(c))
	start := slices.Concat(line.start, line.options)
	instead := func(rest []string, words ...string) string { return toTypeBefore(rest, slices.Concat(start, words)...) }
	sls := strings.TrimSuffix(strings.TrimPrefix(name, "salt/"), ".sls")
	switch at := slices.IndexFunc(call, isFunction); {
	case isRunner(name):
		return "that is a runner, which runs on the controller: " + toTypeBefore(rest, "run", name)
	case at > 0 && c.name == "call":
		return "pinch call runs on this machine, and takes no target; for hosts: " + toTypeBefore(call[at+1:], "ssh", name, call[at])
	case at > 0 && exists(name) && exists(in.words[0]):
		return expandedGlobAdvice
	case at > 0:
		return "a list of hosts needs -L: " + toTypeBefore(slices.Concat(call[at+1:], line.options), "ssh", "-L", strings.Join(in.words[:at+1], ","), call[at])
	case len(rest) > 0 && isFunction(name+"."+rest[0]):
		return "a function is written with a dot: " + instead(rest[1:], name+"."+rest[0])
	case strings.HasSuffix(name, ".sls"):
		return "to apply an SLS file: " + instead(rest, "state.apply", sls)
	case strings.HasSuffix(name, ".sh") && !line.lacksFunction():
		return "to run a script of the tree: " + instead(rest, "cmd.script", "salt://"+name)
	case !line.lacksFunction():
		return ""
	}
	advice := line.functionAdvice()
	if in.hasSLS(name) {
		advice = "to apply the SLS file: " + instead(rest, "state.apply", name) + "\n" + advice
	}
	if c.name == "ssh" && slices.Contains([]string{"cp", "scp", "copy"}, name) {
		advice = "to copy a file from this machine: " + toType("cp", "FILE", in.words[0]+":PATH") + "\n" + advice
	}
	for _, module := range []string{"test", "state"} {
		if isFunction(module+"."+name) && len(rest) == 0 || module == "state" && name == "apply" {
			return "did you mean " + module + "." + name + "?\n" + advice
		}
	}
	if near := suggest.Question(name, slices.Values(executor.FunctionNames())); near != "" && strings.ContainsAny(name, "_-:,") {
		return near + "\n" + advice
	}
	return advice
}

// commandWords returns what was typed after the command's name.
func (in *invocation) commandWords(c command) []string {
	if in.program == c.saltName {
		return in.commandLine[1:]
	}
	return in.commandLine[2:]
}

// argumentHint is for a function that is right, with words after it that the shell or pinch has read in another way than was meant.
func (c command) argumentHint(in *invocation, call []string) string {
	args, isState := in.request(call).Args, strings.HasPrefix(call[0], "state.")
	if slices.Contains(takesCommand, call[0]) && len(args.Positional) > 1 && args.Keywords.Len() == 0 {
		// The second argument is the folder to run in.
		if line := c.whole().asShellLine(in.commandWords(c)); !filepath.IsAbs(value.Str(args.Positional[1])) {
			return line.quotingAdvice()
		}
	}
	for i, word := range call[1:] {
		key, text, isKeyword := cliarg.Keyword(word)
		isPreview := len(word) > 1 && c.habitAdvice(strings.ToLower(cmp.Or(key, strings.TrimSuffix(word, ":True")))) == previewAdvice
		switch {
		case isState && !isKeyword && i == 0 && isPreview && !in.hasSLS(word) && !in.servesGit():
			return previewAdvice
		case !isKeyword:
		case isState && isPreview && key != "test" && appliesTree(call[0]):
			return previewAdvice
		case key == "test" && slices.Contains(takesCommand, call[0]):
			return "only states have a preview, as in: state.single cmd.run COMMAND test=True"
		case key == "pillar" && !isDict(cliarg.Typed(text)):
			return pillarAdvice
		case key == "out" || key == "output":
			return "the format is an option: --out=FORMAT"
		}
	}
	return ""
}

const pillarAdvice = `write the pillar as one quoted mapping: 'pillar={"key": "value"}'`

func isDict(v value.Value) bool {
	_, ok := v.(*value.Dict)
	return ok
}

func appliesTree(function string) bool {
	return function == "state.apply" || function == "state.sls" || function == "state.highstate"
}
