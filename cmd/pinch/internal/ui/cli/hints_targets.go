package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/shlex"
	"pinch/internal/platform/address"
)

// A missedTarget is a target that has matched no host.
type missedTarget struct {
	text, kind string
	// rest are the arguments after it.
	rest []string
	// options are the other flags that were typed. A line without them might reach other hosts, or all at once.
	options []string
	// selects returns the IDs that another target would match, and ids are all of them.
	selects func(expression, kind string) []string
	ids     []string
}

// targetHint says why the first word has matched nothing.
func (in *invocation) targetHint(ctx context.Context, c *controller.Controller) string {
	t := missedTarget{text: in.words[0], kind: cmp.Or(string(in.settings.TargetType), "glob"), rest: in.words[1:]}
	if in.settings.ListHosts {
		t.rest = []string{"--hosts"}
	} else if in.settings.RawShell {
		t.rest = slices.Insert(slices.Clone(t.rest), 0, "-r")
	}
	t.options = slices.DeleteFunc(slices.Clone(in.commandLine), func(word string) bool {
		return !isFlag(word) || slices.Contains([]string{"--hosts", "-H", "-r", "-L", "-E", "-G", "-C", "-N"}, word)
	})
	t.selects = c.Selector(ctx)
	t.ids = t.selects("*", "glob")
	return cmp.Or(misreadOptionHint(in.commandLine), t.misplaced(), t.otherKind(), t.nearID(), t.grainsHint(), in.rosterHint(t.ids))
}

// retyped returns the line with another target.
func (t missedTarget) retyped(target ...string) string {
	if len(t.rest) == 0 { // The target is a part of an operand of pinch cp.
		return shlex.Join(target)
	}
	return t.toTypeBefore(t.rest[1:], slices.Concat([]string{"ssh"}, target, t.rest[:1])...)
}

func (t missedTarget) toTypeBefore(rest []string, words ...string) string {
	return toTypeBefore(slices.Concat(rest, t.options), words...)
}

const expandedGlobAdvice = "the shell has replaced the target with names of files; put it in quotes, as in: pinch ssh '*' test.ping"

// misplaced is for a first word that was never meant as the target.
func (t missedTarget) misplaced() string {
	switch {
	case isFunction(t.text) && len(t.rest) > 0 && len(t.selects(t.rest[0], t.kind)) > 0:
		return "the target comes before the function: " + t.toTypeBefore(t.rest[1:], "ssh", t.rest[0], t.text)
	case isFunction(t.text):
		return "a target comes before the function: " + t.toTypeBefore(t.rest, "ssh", "TARGET", t.text)
	case t.isExpandedGlob():
		return expandedGlobAdvice
	}
	return ""
}

func (t missedTarget) isExpandedGlob() bool {
	if !exists(t.text) || len(t.rest) == 0 {
		return false
	}
	isOnlyMatch := func(pattern string) bool {
		files, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
		return len(files) == 1 && len(t.selects(pattern, "glob")) > 0
	}
	for end := range len(t.text) {
		if isOnlyMatch(t.text[:end] + "*") {
			return true
		}
	}
	return exists(t.rest[0])
}

// otherKind is for a target that lacks its flag, or has the wrong one.
func (t missedTarget) otherKind() string {
	use := func(what, flag, target string) string {
		return fmt.Sprintf("%s needs %s: %s", what, flag, t.retyped(flag, target))
	}
	matchesAs := func(kind string) bool { return kind != t.kind && len(t.selects(t.text, kind)) > 0 }
	parts := strings.FieldsFunc(t.text, func(r rune) bool { return strings.ContainsRune(", :;", r) })
	isPlain := t.kind == "glob" || t.kind == "list"
	areHosts := len(parts) > 1 && len(t.selects(parts[0], "glob")) > 0 && !isEndpoint(t.text)
	isList := areHosts || t.kind == "glob" && len(parts) > 1 && strings.ContainsAny(t.text, ", ") && !strings.ContainsAny(t.text, ":{(")
	switch {
	case matchesAs("glob"):
		return "that is an ID or a glob, which needs no option: " + t.retyped(t.text)
	case t.kind != "compound" && isCompound(t.text):
		return use("a compound target", "-C", t.text)
	case !isPlain:
		return ""
	case matchesAs("nodegroup"):
		return use("a group", "-N", t.text)
	case t.text == "all":
		return "a star matches all hosts: " + t.retyped("*")
	case isList && strings.ContainsAny(t.text, "!&"):
		return "to combine targets use -C, as in: pinch ssh -C 'web* and not web1' test.ping"
	case isList && strings.ContainsAny(t.text, "*?"):
		return "-L takes only whole IDs, and " + use("a list of globs", "-C", strings.Join(parts, " or "))
	case isList && !strings.Contains(t.text, "[") && (t.kind == "glob" || strings.Join(parts, ",") != t.text):
		return use("a list of hosts", "-L", strings.Join(parts, ","))
	case strings.Contains(t.text, "[") && matchesAs("range"):
		return use("a range", "-R", t.text)
	case strings.Contains(t.text, "/") && matchesAs("ipcidr"):
		return use("a subnet", "-S", t.text)
	case strings.ContainsAny(t.text, `\^$+|(`) || strings.Contains(t.text, ".*"):
		if matchesAs("pcre") {
			return use("a regular expression", "-E", t.text)
		}
	case strings.ContainsAny(t.text, ":=") && !isEndpoint(t.text):
		return use("a grain", "-G", strings.Replace(t.text, "=", ":", 1)) +
			"\nfor a key of the pillar use -I, and for a list of hosts -L, with commas"
	}
	return ""
}

func isEndpoint(text string) bool {
	_, err := address.ParseEndpoint(text)
	return err == nil
}

func isCompound(text string) bool {
	return slices.ContainsFunc(strings.Fields(text), func(word string) bool {
		hasPrefix := len(word) > 2 && word[1] == '@' && strings.Contains("GPIJLNSER", word[:1])
		return hasPrefix || word == "and" || word == "or" || word == "not"
	})
}

// nearID is for a slip in an ID, or in the fixed part of a glob.
func (t missedTarget) nearID() string {
	if t.kind != "glob" && t.kind != "list" || t.text == "" {
		return ""
	}
	if len(t.selects(t.text+"*", "glob")) > 0 {
		return "a target matches whole IDs; for those that start so: " + t.retyped(t.text+"*")
	}
	stem, isGlob := strings.CutSuffix(t.text, "*")
	if !isGlob {
		return suggest.Question(t.text, slices.Values(t.ids))
	}
	var globs []string
	for _, id := range t.ids {
		globs = append(globs, id[:min(len(stem), len(id))]+"*")
	}
	return suggest.Question(t.text, slices.Values(globs))
}

func (t missedTarget) grainsHint() string {
	byGrain := strings.HasPrefix(t.kind, "grain") || t.kind == "compound" && (strings.Contains(t.text, "G@") || strings.Contains(t.text, "P@"))
	if !byGrain || len(t.ids) == 0 {
		return ""
	}
	return "a target sees only the grains of the roster and of earlier jobs; to collect and show them: pinch ssh '*' grains.items"
}

// rosterHint is the last resort. ids are the roster's.
func (in *invocation) rosterHint(ids []string) string {
	if len(ids) > 0 {
		return "to list the roster's hosts: pinch ssh --hosts"
	}
	if exists(filepath.Join(in.config.Dir, "roster")) {
		return "a roster has an entry for each host, as in: web1: {host: 203.0.113.7, user: deploy}"
	}
	for _, name := range []string{"roster.yaml", "roster.yml", "Roster"} {
		if exists(name) {
			return "rename " + name + " to roster, or add --roster-file " + name
		}
	}
	for _, above := range []string{"..", "../..", "../../.."} {
		if exists(above + "/roster") {
			return "there is a roster in " + above + ": run pinch there, or add -c " + above
		}
	}
	return "pinch also reads a file named roster in the current folder, with lines such as: web1: {host: 203.0.113.7, user: deploy}"
}
