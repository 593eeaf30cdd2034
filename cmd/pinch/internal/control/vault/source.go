package vault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"pinch/cmd/pinch/internal/control/extpillar"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/nested"
)

// Job is what the ext_pillar needs of the job.
type Job interface {
	// Vault returns the one client of the job. In a check it gives a fault of the kind NeedsHost.
	Vault(ctx context.Context) (*Client, error)
	// Warn says each text once.
	Warn(error)
}

// Source returns the declaration of the ext_pillar. trustsHost lets the job's pillar= choose paths.
func Source(job Job, trustsHost bool) extpillar.Source {
	return source{job: job, trustsHost: trustsHost}
}

type source struct {
	Conf       string     `arg:"conf,required"`
	NestingKey string     `arg:"nesting_key"`
	Strategy   string     `arg:"merge_strategy"`
	MergeLists bool       `arg:"merge_lists"`
	_          bind.Inert `arg:"extra_minion_data"`

	job        Job
	trustsHost bool
}

// merging is how the secrets of one pattern are merged, unless the source says otherwise.
type merging struct {
	Strategy string `setting:"pillar_source_merging_strategy"`
	Lists    bool   `setting:"pillar_merge_lists"`
}

func (s source) Read(ctx context.Context, request extpillar.Request) (*value.Dict, error) {
	p, err := s.pattern()
	if err != nil {
		return nil, err
	}
	client, err := s.job.Vault(ctx)
	if err != nil {
		return nil, err
	}
	host := subject{id: request.ID, pillar: request.SoFar}
	if !s.trustsHost {
		host.claimed = request.Renderer.Pillar
	}
	paths, err := p.paths(host)
	if errors.Is(err, errNotInPillar) {
		s.job.Warn(fmt.Errorf("%s: the ext_pillar vault reads nothing for %s: %w", request.ID, p.text, err))
	} else if err != nil {
		return nil, err
	}
	usual := bind.Settings[merging](request.Renderer.Opts)
	data := value.NewDict()
	for _, path := range paths {
		secret, err := client.read(ctx, path, p.fixed)
		if errors.Is(err, ErrMissing) {
			request.Log.Info(request.ID + ": Vault: " + err.Error()) // Not every host has secrets.
			continue
		}
		if err != nil {
			return nil, err
		}
		if data, err = nested.Merge(data, secret.Data, cmp.Or(s.Strategy, usual.Strategy), s.MergeLists || usual.Lists); err != nil {
			return nil, err
		}
	}
	if s.NestingKey != "" {
		return value.DictOf(s.NestingKey, data), nil
	}
	return data, nil
}

// pattern finds the first word that starts with path=. Older versions of Salt had the name of a profile before it.
func (s source) pattern() (pattern, error) {
	var found string
	var others []string
	for word := range strings.FieldsSeq(s.Conf) {
		if text, isPath := strings.CutPrefix(word, "path="); isPath && found == "" {
			found = text
		} else {
			others = append(others, word)
		}
	}
	if found == "" {
		return pattern{}, fmt.Errorf("%q names no path; write it as path=secret/hosts/{minion}", s.Conf)
	}
	if len(others) > 0 {
		s.job.Warn(fmt.Errorf("the ext_pillar vault reads only path=%s, so %q has no effect", found, strings.Join(others, " ")))
	}
	return parsePattern(found)
}
