package wrappers

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"pinch/internal/base/memo"
	"pinch/internal/lang/pyre"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/cliarg"
	"pinch/internal/salt/match"
)

// Fleet is the roster's hosts, as Peers needs them. Its methods are called concurrently.
type Fleet interface {
	// IDs lists the roster's hosts, sorted.
	IDs(ctx context.Context) ([]string, error)
	// Run calls a function on a host. If that fails, the error comes with whatever was returned.
	Run(ctx context.Context, id, function string, args value.Args) (value.Value, error)
	// Grains returns what is known of a host without connecting.
	Grains(id string) *value.Dict
	// Pillar renders the pillar of the host that has these grains.
	Pillar(ctx context.Context, grains *value.Dict) (*value.Dict, error)
}

// Peers serves the mine and publish functions for one job. It is safe for concurrent use.
type Peers struct {
	fleet   Fleet
	options peerOptions
	// gathered is by host, function and argument, pillars by host, and selections by kind and expression.
	gathered   memo.Map[[3]string, value.Value]
	pillars    memo.Map[string, *value.Dict]
	selections memo.Map[[2]string, []string]
	// mines are by kind, expression and function.
	mines memo.Map[[3]string, *mine]
}

// NewPeers takes the controller's settings, under Salt's names.
func NewPeers(fleet Fleet, opts *value.Dict) *Peers {
	return &Peers{fleet: fleet, options: bind.Settings[peerOptions](opts)}
}

// peerOptions are the settings that say whom a host may ask for what.
type peerOptions struct {
	Nodegroups *value.Dict `setting:"nodegroups"`
	Grants     *value.Dict `setting:"peer"`
}

// These bound what hosts can make the controller keep.
const maxGathered, maxSelections, maxNameBytes = 100_000, 1000, 256

// publishedKey marks the context of a function that one host has published to another.
type publishedKey struct{}

// once calls a function on a host the first time that any host of the job needs it.
func (p *Peers) once(ctx context.Context, id, function string, argument ...string) (value.Value, error) {
	reply, err := p.shared(ctx, id, function, argument...)
	return value.DeepCopy(reply), err
}

// shared is once for a caller that does not change the reply.
func (p *Peers) shared(ctx context.Context, id, function string, argument ...string) (value.Value, error) {
	key := [3]string{id, function, strings.Join(argument, "")}
	if len(key[2]) > maxNameBytes || p.gathered.Len() >= maxGathered && !p.gathered.Has(key) {
		return nil, fmt.Errorf("past the mine's limits of %d values in a job and %d bytes in a name", maxGathered, maxNameBytes)
	}
	return p.gathered.Get(ctx, key, func() (value.Value, error) {
		return p.fleet.Run(WithoutPeers(ctx), id, function, value.Args{Positional: value.ListOf(argument...).Items})
	})
}

// Grains asks a host for its grains, once in a job.
func (p *Peers) Grains(ctx context.Context, id string) (*value.Dict, error) {
	reply, err := p.once(ctx, id, "grains.items")
	grains, _ := reply.(*value.Dict)
	return grains.Copy(), err
}

// Answer is what one host said, or why it did not.
type Answer struct {
	ID    string
	Value value.Value
	Err   error
}

// Ask calls a function without arguments on the hosts that an expression selects, once in a job. It is for the controller, and asks no `peer` setting.
func (p *Peers) Ask(ctx context.Context, expression value.Value, kind, function string) ([]Answer, error) {
	ids, err := p.Select(ctx, expression, kind)
	if err != nil {
		return nil, err
	}
	answers := make([]Answer, len(ids))
	_ = each(ids, func(i int, id string) error { // Each failure is in its answer.
		answers[i].ID = id
		answers[i].Value, answers[i].Err = p.once(ctx, id, function)
		return nil
	})
	return answers, context.Cause(ctx) // A host that was not asked is not down.
}

// each does work for all hosts at once; the Fleet limits how many really run.
func each(ids []string, work func(i int, id string) error) error {
	problems := make([]error, len(ids))
	var running sync.WaitGroup
	for i, id := range ids {
		running.Go(func() {
			if err := work(i, id); err != nil {
				problems[i] = fmt.Errorf("%s: %w", id, err)
			}
		})
	}
	running.Wait()
	return errors.Join(problems...)
}

// inTurn is each for work that waits for nothing.
func inTurn(ids []string, work func(i int, id string) error) error {
	var problems []error
	for i, id := range ids {
		if err := work(i, id); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", id, err))
		}
	}
	return errors.Join(problems...)
}

type target struct {
	Expression value.Value `arg:"tgt,required"`
	Function   string      `arg:"fun,required"`
	Kind       string      `arg:"tgt_type" default:"glob"`
}

// hasPillarPattern reports whether an expression matches pillar by a glob or a regular expression.
func hasPillarPattern(kind, expression string) bool {
	for word := range strings.FieldsSeq(expression) {
		word = strings.TrimLeft(word, "(")
		byRegexp := kind == "pillar_pcre" || strings.HasPrefix(word, "J")
		onPillar := strings.HasPrefix(kind, "pillar") || strings.HasPrefix(word, "I") && strings.Contains(word, "@")
		if byRegexp || onPillar && strings.ContainsAny(word, "*?[") {
			return true
		}
	}
	return false
}

// matching returns those of ids, which are sorted, that an expression selects.
func (p *Peers) matching(ctx context.Context, ids []string, expression value.Value, kind string) ([]string, error) {
	text := match.Joined(expression, kind)
	matcher, err := match.Compile(kind, text, match.Options{Nodegroups: p.options.Nodegroups})
	if err != nil {
		return nil, err
	}
	if matcher.NeedsPillar && hasPillarPattern(kind, text) {
		return nil, errors.New("a host can match another's pillar only exactly, since a pattern could spell out a secret")
	}
	if (kind == "glob" || kind == "compound") && match.IsID(text) {
		if _, listed := slices.BinarySearch(ids, text); listed {
			return []string{text}, nil
		}
		return nil, nil
	}
	asksHosts, forEach := matcher.NeedsGrains || matcher.NeedsPillar, inTurn
	if asksHosts {
		forEach = each
	}
	fits := make([]bool, len(ids))
	err = forEach(ids, func(i int, id string) (err error) {
		subject := match.Subject{ID: id}
		if asksHosts {
			subject.Grains = p.grainsToMatch(ctx, id)
		}
		if matcher.NeedsPillar {
			subject.Pillar, err = p.pillars.Get(ctx, id, func() (*value.Dict, error) {
				return p.fleet.Pillar(WithoutPeers(ctx), value.DeepCopy(subject.Grains))
			})
		}
		if err == nil {
			fits[i], err = matcher.Match(subject)
		}
		return err
	})
	var selected []string
	for i, id := range ids {
		if fits[i] {
			selected = append(selected, id)
		}
	}
	return selected, err
}

// grainsToMatch gives, for a host that is down, what was remembered of it. The caller must not change them.
func (p *Peers) grainsToMatch(ctx context.Context, id string) *value.Dict {
	live, err := p.shared(ctx, id, "grains.items")
	if err != nil {
		return p.fleet.Grains(id)
	}
	return value.AsDict(live).Copy()
}

// keyOf stands for a text that a host has chosen, in a bounded number of bytes.
func keyOf(text string) string {
	sum := sha256.Sum256([]byte(text))
	return string(sum[:])
}

// Select returns the roster's hosts that an expression selects, sorted. The caller must not change them.
func (p *Peers) Select(ctx context.Context, expression value.Value, kind string) ([]string, error) {
	choose := func() ([]string, error) {
		ids, err := p.fleet.IDs(ctx)
		if err != nil {
			return nil, err
		}
		return p.matching(ctx, ids, expression, kind)
	}
	key := [2]string{keyOf(kind), keyOf(match.Joined(expression, kind))}
	if p.selections.Len() >= maxSelections && !p.selections.Has(key) {
		return choose()
	}
	return p.selections.Get(ctx, key, choose)
}

type publication struct {
	target
	Arguments []value.Value `arg:"arg"`
}

// Publish runs a function on other hosts for the host caller, if the `peer`
// setting allows it. It returns {ID: {ret: VALUE, success: BOOL}}.
func (p *Peers) Publish(ctx context.Context, caller string, args value.Args) (value.Value, error) {
	call, err := bind.Strict(publication{}, args)
	if err != nil {
		return nil, err
	}
	if ctx.Value(publishedKey{}) != nil || IsWithoutPeers(ctx) {
		return nil, errors.New("a function that one host runs for another cannot publish")
	}
	ctx = context.WithValue(ctx, publishedKey{}, true)
	ids, err := p.Select(ctx, call.Expression, call.Kind)
	if err == nil {
		err = p.authorise(ctx, caller, call.Function, ids)
	}
	if err != nil {
		return nil, err
	}
	replies := make([]*value.Dict, len(ids))
	_ = each(ids, func(i int, id string) error { // Each failure is in its reply.
		returned, err := p.fleet.Run(ctx, id, call.Function, call.arguments())
		replies[i] = value.DictOf("ret", returned, "success", err == nil)
		return nil
	})
	all := value.NewDict()
	for i, id := range ids {
		all.Set(id, replies[i])
	}
	return all, nil
}

func (c publication) arguments() value.Args {
	var args value.Args
	for _, item := range c.Arguments {
		text, _ := item.(string)
		if key, text, isKeyword := cliarg.Keyword(text); isKeyword {
			args = args.With(key, cliarg.Typed(text))
		} else {
			args.Positional = append(args.Positional, item)
		}
	}
	return args
}

// authorise reads `peer`: {CALLER: [FUNCTION, {TARGET: [FUNCTION]}]}, where CALLER
// and FUNCTION are regular expressions for a whole name.
func (p *Peers) authorise(ctx context.Context, caller, function string, ids []string) error {
	names := func(patterns value.Value, name string) bool {
		return slices.ContainsFunc(value.OneOrMany(patterns), func(pattern value.Value) bool {
			text, isText := pattern.(string)
			re, err := pyre.Compile(`\A(?:`+text+`)\Z`, 0)
			if err != nil || !isText {
				return false
			}
			found, _ := re.Search(name)
			return found != nil
		})
	}
	allowed := map[string]bool{}
	for callers, grants := range p.options.Grants.All() {
		if !names(value.Str(callers), caller) {
			continue
		}
		if names(grants, function) {
			return nil
		}
		for _, grant := range value.OneOrMany(grants) {
			byTarget, _ := grant.(*value.Dict)
			for expression, functions := range byTarget.All() {
				if selected, err := p.matching(ctx, ids, expression, "compound"); err == nil && names(functions, function) {
					for _, id := range selected {
						allowed[id] = true
					}
				}
			}
		}
	}
	if len(allowed) == 0 || slices.ContainsFunc(ids, func(id string) bool { return !allowed[id] }) {
		return fmt.Errorf("%s may not publish %s to these hosts: the controller's `peer` setting does not allow it", caller, function)
	}
	return nil
}
