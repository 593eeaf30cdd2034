package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/nested"
)

// checkConditions sets res.skipWatch when onlyif, unless or creates holds the state back.
func (t turn) checkConditions(ctx context.Context, g globals, res *result) error {
	var comments []string
	for _, condition := range []struct {
		name    string
		entries []value.Value
		skipsIf bool
	}{{"onlyif", g.OnlyIf, false}, {"unless", g.Unless, true}} {
		if len(condition.entries) == 0 {
			continue
		}
		holds, err := t.allHold(ctx, g, condition.name, condition.entries, res)
		if err != nil {
			return fmt.Errorf("%s: %w", condition.name, err)
		}
		res.skipWatch = res.skipWatch || holds == condition.skipsIf
		comments = append(comments, fmt.Sprintf("%s condition is %t", condition.name, holds))
	}
	if paths := value.Strings(value.OneOrMany(g.Creates)); len(paths) > 0 {
		comment := "All files in creates exist"
		if _, single := g.Creates.(string); single {
			comment = paths[0] + " exists"
		}
		if slices.ContainsFunc(paths, func(path string) bool { _, err := os.Stat(homedir.Expand(path)); return err != nil }) {
			comment = "Creates files not found"
		} else {
			res.skipWatch = true
		}
		comments = append(comments, comment)
	}
	if res.skipWatch {
		res.comments = comments
	}
	return nil
}

func (t turn) allHold(ctx context.Context, g globals, condition string, entries []value.Value, res *result) (bool, error) {
	for _, entry := range entries {
		var holds bool
		var err error
		call, _ := entry.(*value.Dict)
		switch command, isCommand := entry.(string); {
		case isCommand:
			// The shell would call this true, and so skip a state whose command a template left out.
			if strings.TrimSpace(command) == "" {
				return false, t.located(errors.New("the command is empty"))
			}
			holds, err = t.succeeds(ctx, command, t.commandOptions(g, condition))
			// As in Salt, an onlyif whose user or folder is not there is false.
			if condition == "onlyif" && errors.Is(err, fault.Missing) && !t.context.EarlierPending {
				err = nil
			}
		case call.Has("fun"):
			holds, err = t.functionHolds(ctx, call)
		case call.Len() > 0:
			// Most likely a command with ": " in it. Salt would run the state without its guard.
			err = fmt.Errorf("no `fun` in %s", value.Repr(entry))
		default:
			// Salt lets the state run, whatever the value.
			slip := t.chunk.At(condition).Errorf("%s: %s is neither a command nor a function call, and does not hold the state back", condition, value.Repr(entry))
			res.warnings = append(res.warnings, slip.Error())
			return condition == "onlyif", nil
		}
		if err != nil || !holds {
			return false, err
		}
	}
	return true, nil
}

// commandOptions are the state's arguments that also apply to its conditions.
func (t turn) commandOptions(g globals, condition string) *value.Dict {
	names := []string{"cwd", "runas", "env", "prepend_path", "umask"}
	// In other states these mean something else, such as a user's login shell.
	if t.chunk.Module == "cmd" {
		names = append(names, "shell", "root", "timeout", "success_retcodes")
	}
	options := value.NewDict()
	for _, name := range names {
		v := t.chunk.Low.At(name)
		_, isText := v.(string)
		namesSaltenv := name == "env" && isText // Salt once called the saltenv so.
		if v != nil && !slices.Contains(g.CmdOptsExclude, name) && !namesSaltenv {
			options.Set(name, v)
		}
	}
	if _, err := os.Stat(options.StringAt("cwd")); err != nil && condition == "unless" {
		options.Delete("cwd")
	}
	return options
}

func (t turn) succeeds(ctx context.Context, command string, options *value.Dict) (bool, error) {
	outcome, err := t.host.Ask(ctx, "cmd.retcode", value.Args{Positional: []value.Value{command}, Keywords: options}.With("python_shell", true))
	return outcome.Value == int64(0), err
}

// functionHolds judges {fun: NAME, args: [...], get_return: KEY, other keywords}.
func (t turn) functionHolds(ctx context.Context, entry *value.Dict) (bool, error) {
	filled, err := t.fillSlots(ctx, entry)
	if err != nil {
		return false, err
	}
	keywords := filled.(*value.Dict).Copy()
	function, _ := keywords.Delete("fun")
	positional, _ := keywords.Delete("args")
	key, _ := keywords.Delete("get_return")
	outcome, err := t.host.Ask(ctx, value.Str(function), value.Args{Positional: value.OneOrMany(positional), Keywords: keywords})
	if key != nil {
		outcome.Value, _ = nested.Traverse(outcome.Value, key, nested.DefaultDelimiter)
	}
	return outcome.Retcode == 0 && value.Truth(outcome.Value), err
}

// checkCommands lets check_cmd decide the state's result, whatever the state itself said.
func (t turn) checkCommands(ctx context.Context, commands []string, res *result, earlier error) error {
	res.comments = nil
	if earlier != nil {
		res.warnings = append(res.warnings, "before check_cmd: "+earlier.Error())
	}
	for _, command := range commands {
		if ok, err := t.succeeds(ctx, command, nil); err != nil {
			return fmt.Errorf("check_cmd: %w", err)
		} else if !ok {
			return errors.New("check_cmd determined the state failed")
		}
	}
	res.comments = []string{"check_cmd determined the state succeeded"}
	return nil
}
