package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// slips returns warnings about a call that runs as it does in Salt, but hardly as it was meant.
func (c command) slips(in *invocation) []string {
	var warnings []string
	call := c.call(in)
	switch {
	case len(call) == 0 || os.Getenv(detachedVariable) != "": // The first process of --async has said it.
	case in.settings.Async && controller.IsNoFunction(call[0]): // Its failure would be seen only in the history.
		warnings = strings.Split(c.functionHint(in, call), "\n")
	case strings.HasPrefix(call[0], "pillar."):
		warnings = []string{in.pillarSlip()}
	case appliesTree(call[0]):
		warnings = stateSlips(call, in.request(call).Args)
	}
	return slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" })
}

func stateSlips(call []string, args value.Args) (warnings []string) {
	// test is the first argument that goes by position, after the SLS names.
	before := 1
	if call[0] == "state.highstate" {
		before = 0
	}
	isSplitPillar := args.Keywords.Has("pillar") && !isDict(args.Keywords.At("pillar")) // That fails, and has its own hint.
	if len(args.Positional) > before && !isSplitPillar {
		warnings = append(warnings, strayWordSlip(args.Positional[before], before > 0))
	}
	if text, isText := args.Keywords.At("test").(string); isText && bind.Truth(text) && !strings.EqualFold(text, "true") {
		warnings = append(warnings, fmt.Sprintf("test=%s counts as true, so this is only a preview; write test=True or test=False", text))
	}
	for key, v := range args.Keywords.DictAt("pillar").All() {
		if v == nil && (strings.ContainsAny(value.Str(key), ":=") || !strings.Contains(strings.Join(call, ""), ":")) {
			return append(warnings, "pillar has a key without a value, since a colon and a space must follow each key; "+pillarAdvice)
		}
	}
	return warnings
}

func strayWordSlip(word value.Value, followsNames bool) string {
	text, isText := word.(string)
	if !isText || !bind.Truth(text) || strings.EqualFold(text, "true") {
		return ""
	}
	advice := "name several SLS files with commas and no spaces, as in: state.apply nginx,users"
	if strings.HasPrefix(strings.ToLower(text), "test") {
		advice = "write test=True, with no spaces"
	} else if !followsNames {
		advice = "state.apply takes the names of SLS files"
	}
	return fmt.Sprintf("%q stands where the argument test does, so this is only a preview; %s", text, advice)
}
