package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/engine"
	"pinch/executor/internal/core/host"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// state judges one state. Unless whole, what other files add to it by `extend` is missing.
func (j run) state(ctx context.Context, c compile.Chunk, whole bool) {
	h, certain := j.host(), j.certain(ctx, c.Place.File)
	declaration, err := engine.Lookup(ctx, h, c)
	if _, ok := declaration.(host.Refused); ok {
		bound, _ := engine.Bind(declaration, c, nil) // What is wrong with its arguments is told below.
		err = bound.State.(host.Refused).Refusal()
	}
	if err != nil {
		j.tell(Finding{Severity: Error, File: c.Place.File, Line: j.lineOfFunction(ctx, c), Message: err.Error(), absent: true})
		return
	}
	if own, inPython := declaration.(interface{ Origin() string }); inPython {
		message := fmt.Sprintf("state %q (%s) comes from %s, which a check does not run", c.ID, c.FullName(), own.Origin())
		j.tell(Finding{Severity: NotJudged, File: c.Place.File, Line: j.lineOfFunction(ctx, c), Message: message})
		return
	}
	bound, err := engine.Bind(declaration, c, nil)
	for _, slip := range bound.Unknown {
		j.tell(findingOf(errorIf(j.Strict), slip.At(c.At(slip.Subject))))
	}
	for _, err := range fault.List(errors.Join(err, engine.Refusal(bound.Empty), engine.CheckGlobals(c))) {
		argument := fault.Of(err).Subject
		p, _ := bind.Of(declaration).Lookup(argument)
		noExtendCanCure := whole || c.Low.Has(argument)
		j.complain(c, argument, p.Kind == bind.Lacked || certain && noExtendCanCure, err.Error())
	}
	if c.Module == "module" || c.FullName() == "salt.function" {
		j.calls(ctx, c)
	}
	j.sources(ctx, c, certain)
}

func (j run) complain(c compile.Chunk, argument string, certain bool, message string) {
	j.tell(complaint(c, argument, certain, message))
}

// miss is complain for a file or a function that the tree does not have.
func (j run) miss(c compile.Chunk, argument string, certain bool, message string) {
	f := complaint(c, argument, certain, message)
	f.absent = true
	j.tell(f)
}

func complaint(c compile.Chunk, argument string, certain bool, message string) Finding {
	at := c.At(argument)
	return Finding{Severity: errorIf(certain), File: at.File, Line: at.Line, Message: fmt.Sprintf("state %q (%s): %s", c.ID, c.FullName(), message)}
}

// lineOfFunction finds the line that names a state's function, at or after that of its ID.
func (j run) lineOfFunction(ctx context.Context, c compile.Chunk) int {
	return j.sourceFacts(ctx, c.Place.File).lineStarting(c.FullName(), c.Place.Line)
}

// calls looks for the functions of a module.run, in either of its forms, or of a salt.function.
func (j run) calls(ctx context.Context, c compile.Chunk) {
	arguments := slices.DeleteFunc(value.Strings(c.Low.Keys()), func(key string) bool { return !strings.Contains(key, ".") })
	need := func(argument, function string) {
		if _, err := j.host().FindFunction(ctx, function); err != nil {
			j.miss(c, argument, true, err.Error())
		}
	}
	if len(arguments) == 0 {
		need("name", c.Name)
	}
	for _, argument := range arguments {
		function, _, _ := strings.Cut(argument, ":")
		need(argument, function)
	}
}
