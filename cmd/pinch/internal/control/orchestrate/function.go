package orchestrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/executor"
	"pinch/internal/lang/value"
	"pinch/internal/salt/cliarg"
)

// functionStep is salt.function: it calls the function that its name gives on hosts.
type functionStep struct {
	hostStep
	Args     value.Value `arg:"arg"`
	Keywords *value.Dict `arg:"kwarg"`
	// Judge is called on the controller with each host's return, and gives a false value for a failure.
	Judge string `arg:"fail_function"`
}

func (s functionStep) Plan(ctx context.Context, h *executor.Host) (executor.Plan, error) {
	if !controller.IsFunctionName(s.Name) || s.Name == controller.RawFunction {
		return executor.Plan{}, errors.New("the name must be a function's, such as test.ping")
	}
	if s.Judge != "" {
		if _, err := h.FindFunction(ctx, s.Judge); err != nil {
			return executor.Plan{}, fmt.Errorf("fail_function: %w", err)
		}
	}
	var plan executor.Plan
	words := value.OneOrMany(s.Args)
	if text, isText := s.Args.(string); isText {
		words, plan.Warnings = value.ListOf(strings.Fields(text)...).Items, []string{"Please specify 'arg' as a list of arguments."}
	}
	job, err := s.prepare(controller.Request{Function: s.Name, Args: arguments(words, s.Keywords)})
	if err != nil {
		return plan, err
	} else if len(job.Hosts) == 0 {
		return plan, noMatch("No minions responded", job)
	}
	plan.Steps = []executor.Step{{
		Predicted: executor.Outcome{Comment: fmt.Sprintf("Function %s would be executed on target %s", s.Name, value.Str(s.Target))},
		Run:       func(ctx context.Context) (executor.Outcome, error) { return s.call(ctx, h, job) },
	}}
	return plan, nil
}

// arguments reads them as a minion does: a text of the form KEY=VALUE is a keyword, and any other stays as it is.
func arguments(words []value.Value, keywords *value.Dict) value.Args {
	args := value.Args{Keywords: value.NewDict()}
	for _, word := range words {
		var given *value.Dict
		switch word := word.(type) {
		case string:
			given = cliarg.Parse([]string{word}, nil).Keywords
		case *value.Dict:
			given = word.Copy()
			if _, isMarked := given.Delete("__kwarg__"); !isMarked {
				given = nil
			}
		}
		if given.Len() == 0 {
			args.Positional = append(args.Positional, word)
		}
		args.Keywords.Update(given)
	}
	args.Keywords.Update(keywords)
	return args
}

func (s functionStep) call(ctx context.Context, h *executor.Host, job hostJob) (executor.Outcome, error) {
	var mu sync.Mutex // h is not safe for concurrent use.
	v, err := s.run(job, func(r result.Result) string {
		if r.Return == false {
			return "it returned False"
		} else if s.Judge == "" {
			return ""
		}
		mu.Lock()
		defer mu.Unlock()
		passes, err := h.Call(ctx, s.Judge, value.ArgsOf(r.Return))
		if err != nil {
			return "fail_function: " + err.Error()
		} else if !value.Truth(passes) {
			return "fail_function gave " + value.Repr(passes)
		}
		return ""
	})
	outcome := executor.Outcome{Own: s.own(v), Pending: slices.ContainsFunc(v.results, leftPending)}
	returns := value.NewDict()
	for _, r := range v.results {
		if !r.Skipped {
			returns.Set(r.ID, r.Return)
		}
	}
	if returns.Len() > 0 {
		outcome.Changes = value.DictOf("ret", returns)
	}
	ran, failure := sentence("Function "+s.Name+" ran on", value.Strings(returns.Keys())), s.failure(v, "Running function "+s.Name)
	switch {
	case err != nil:
		return outcome, err
	case failure != nil:
		return outcome, fmt.Errorf("%w%s", failure, ran)
	case returns.Len() == 0:
		return outcome, errors.New("No minions responded")
	}
	outcome.Comment = "Function ran successfully." + ran
	return outcome, nil
}
