package extpillar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"pinch/internal/lang/value"
	"pinch/internal/salt/nested"
)

// stack is PillarStack: each config is a template that lists YAML files, and each of those is a template that sees the ones before it.
type stack struct {
	Configs []string `arg:"*args"`
	// Matchers maps pillar:KEY, grains:KEY or opts:KEY to the configs for each value of that key.
	Matchers *value.Dict `arg:"**kwargs"`
}

func (s stack) Read(ctx context.Context, request Request) (*value.Dict, error) {
	if len(s.Configs) == 0 && s.Matchers.Len() == 0 {
		return nil, errors.New("it names no config file")
	}
	configs := s.Configs
	for matcher, choices := range s.Matchers.All() {
		chosen, err := chooseConfigs(request, value.Str(matcher), choices)
		if err != nil {
			return nil, fmt.Errorf("'%s': %w", value.Str(matcher), err)
		}
		configs = append(configs, chosen...)
	}
	data := value.NewDict()
	for _, config := range configs {
		path, err := request.locate(ctx, config)
		if err != nil {
			return nil, err
		}
		run := stackRun{Request: request, config: path, folder: filepath.Dir(path), data: data}
		if err := run.mergeAll(ctx); err != nil {
			return nil, err
		}
		data = run.data
	}
	return data, nil
}

func chooseConfigs(request Request, matcher string, written value.Value) ([]string, error) {
	kind, key, hasKey := strings.Cut(matcher, ":")
	subject, isKnown := map[string]*value.Dict{"pillar": request.SoFar, "grains": request.Renderer.Grains, "opts": stackOpts(request)}[kind]
	if !hasKey || !isKnown {
		return nil, errors.New("a matcher must start with pillar:, grains: or opts:")
	}
	choices, isDict := written.(*value.Dict)
	if !isDict {
		return nil, fmt.Errorf("it must map values to config files, but is of type %s", value.TypeName(written))
	}
	actual, _ := nested.Traverse(value.From(subject), key, "")
	if value.CheckHashable(actual) != nil {
		return nil, fmt.Errorf("the host's value is a %s, which cannot choose a config file", value.TypeName(actual))
	}
	options := request.settings()
	env := cmp.Or(options.Pillarenv, options.Saltenv, "base")
	// Of __env__ and the environment's own name, the later one counts.
	var chosen value.Value
	for choice, paths := range choices.All() {
		if choice == "__env__" {
			choice = env
		}
		if value.Equal(choice, actual) {
			chosen = paths
		}
	}
	var configs []string
	for _, path := range value.Strings(value.OneOrMany(chosen)) {
		// A host may ask for any pillarenv.
		if strings.Contains(path, "__env__") && !isPathElement(env) {
			return nil, fmt.Errorf("the environment %q cannot stand for __env__: it is not one element of a path", env)
		}
		configs = append(configs, strings.ReplaceAll(path, "__env__", env))
	}
	return configs, nil
}

// stackOpts is __opts__.
func stackOpts(request Request) *value.Dict {
	opts := request.Renderer.Opts.Copy()
	opts.Update(value.DictOf("grains", request.Renderer.Grains, "minion_id", request.ID))
	return opts
}

// locate makes a path of the settings absolute.
func (j *Job) locate(ctx context.Context, path string) (string, error) {
	if filepath.IsAbs(path) {
		return path, nil
	}
	if _, err := j.disk.stat(ctx, path); isAbsent(err) {
		path = filepath.Join(j.ConfigDir, path)
	}
	return filepath.Abs(path)
}
