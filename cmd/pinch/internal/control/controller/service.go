package controller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"pinch/cmd/pinch/internal/control/plugins"
	"pinch/executor"
	"pinch/fileserver"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
	"pinch/wrappers"
)

// systemBundles are where systems keep their certificate authorities, for `ca_bundle: True`.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// maxPillarFaults bounds what a host can make the controller keep by asking again and again.
const maxPillarFaults = 100

// A service answers one executor.
type service struct {
	*fileserver.View
	controller *Controller
	job        wire.Job
	tree       tree
	pipes      wire.Pipes
	noLog      bool
	// tookInput says that the host has asked for what --stdin gives.
	tookInput atomic.Bool
	// hasCachedPython and hasFiles say what the host has been given, of a tree that was read from cached commits.
	hasCachedPython, hasFiles atomic.Bool

	mu sync.Mutex // One pillar at a time, however many a host asks for.
	// pillarFaults are the details that the host was not told.
	pillarFaults []string

	// reviewer is nil without a saved plan, and once the host has been reviewed.
	reviewer Reviewer
	// previewedPillar is the first that was rendered for a review.
	previewedPillar *value.Dict
}

// Call implements wire.Controller.
func (s *service) Call(ctx context.Context, function string, args value.Args) (value.Value, error) {
	switch function {
	case wire.CallPillar:
		return s.pillar(ctx, args)
	case wire.CallTable:
		return executor.Table(args)
	case wire.CallReview:
		return s.review(args)
	case wire.CallCABundle:
		return s.controller.caBundle()
	case wire.CallPython:
		if err := s.give(ctx, &s.hasCachedPython); err != nil {
			return nil, err
		}
		s.controller.git.Note(s.tree.cached...)
		return s.tree.python.ForHost(s.job.ID).Call(ctx, args)
	case wire.CallSaltenvsWith:
		return s.controller.saltenvsWith(ctx, args)
	case wire.CallPythonSaltenvs:
		return value.ListOf(s.tree.python.Saltenvs()...), nil
	case wire.CallSDB, wire.CallVaultRead, wire.CallVaultList:
		return s.controller.callSecrets(ctx, s.job.Role, function, args)
	}
	return s.controller.callPeers(ctx, s.job.ID, function, args)
}

// List implements wire.Controller.
func (s *service) List(ctx context.Context, saltenv string) ([]wire.Entry, error) {
	if err := s.give(ctx, &s.hasFiles); err != nil {
		return nil, err
	}
	return s.View.List(ctx, saltenv)
}

// give notes that the host gets Python or files, unless it would then have those from different commits.
func (s *service) give(ctx context.Context, has *atomic.Bool) error {
	has.Store(true)
	if len(s.tree.cached) > 0 && s.hasCachedPython.Load() && s.hasFiles.Load() {
		return s.controller.refuseMixture(ctx, s.tree)
	}
	return nil
}

type pillarCall struct {
	Grains    *value.Dict `arg:"grains"`
	Saltenv   string      `arg:"saltenv"`
	Pillarenv string      `arg:"pillarenv"`
	Override  *value.Dict `arg:"pillar"`
}

// pillar returns the pillar, or a list of what is wrong with it.
func (s *service) pillar(ctx context.Context, args value.Args) (value.Value, error) {
	call, err := bind.Strict(pillarCall{}, args)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if reviewed := s.takeReviewedPillar(); reviewed != nil {
		return reviewed, nil
	}
	options := s.controller.options
	pillar, err := s.controller.pillarUnder(ctx, s.job.Opts, s.trustedGrains(call.Grains), call.Saltenv, call.Pillarenv, call.Override)
	if err == nil && s.reviewer != nil && s.previewedPillar == nil {
		s.previewedPillar = pillar
	}
	if !errors.As(err, new(*wrappers.PillarFault)) {
		return pillar, err
	}
	problems := value.NewList()
	for _, err := range fault.List(err) {
		broken, _ := errors.AsType[*wrappers.PillarFault](err)
		if !options.SafeRenderError || broken.Summary == err.Error() {
			problems.Append(err.Error())
			continue
		}
		problems.Append(broken.Summary)
		if len(s.pillarFaults) < maxPillarFaults && !slices.Contains(s.pillarFaults, err.Error()) {
			s.pillarFaults = append(s.pillarFaults, err.Error())
		}
	}
	return problems, nil
}

// trustedGrains lays what the roster says over the grains that a host claims.
func (s *service) trustedGrains(claimed *value.Dict) *value.Dict {
	grains := claimed.Copy()
	grains.Update(value.DeepCopy(s.job.Grains.Copy()))
	grains.Set("id", s.job.ID)
	return grains
}

func (s *service) explain(reason string) string {
	return strings.TrimSpace(reason + "\n" + strings.Join(s.pillarFaults, "\n"))
}

func (c *Controller) caBundle() (value.Value, error) {
	paths := systemBundles
	if path, ok := c.options.CABundle.(string); ok {
		paths = []string{path}
	} else if !value.Truth(c.options.CABundle) {
		return nil, errors.New("ca_bundle is not set on the controller")
	}
	var err error
	for _, path := range paths {
		var pem []byte
		if pem, err = os.ReadFile(path); err == nil {
			return certificatesIn(string(pem)), nil
		}
	}
	return nil, fmt.Errorf("ca_bundle: %w", err)
}

// certificatesIn leaves out all else that a PEM file may hold, such as a private key.
func certificatesIn(pem string) string {
	const begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
	var certificates strings.Builder
	for _, part := range strings.Split(pem, begin)[1:] {
		body, _, _ := strings.Cut(part, end)
		certificates.WriteString(begin + body + end + "\n")
	}
	return certificates.String()
}

// ownFiles serves the functions that the controller's own templates call.
type ownFiles struct {
	*fileserver.View
	controller *Controller
	id         string
	python     *plugins.Selection // May be nil.
}

// List implements wire.Controller.
func (o ownFiles) List(ctx context.Context, saltenv string) ([]wire.Entry, error) {
	if err := o.controller.refuseBranch(ctx, saltenv); err != nil {
		return nil, err
	}
	return o.View.List(ctx, saltenv)
}

// Call implements wire.Controller.
func (o ownFiles) Call(ctx context.Context, function string, args value.Args) (value.Value, error) {
	switch function {
	case wire.CallCABundle:
		return o.controller.caBundle()
	case wire.CallPillar:
		return value.NewDict(), nil // A pillar that is being rendered cannot read itself.
	case wire.CallSaltenvsWith, wire.CallPythonSaltenvs:
		return value.ListOf(o.controller.python.Saltenvs()...), nil
	case wire.CallSDB, wire.CallVaultRead, wire.CallVaultList:
		return o.controller.callSecrets(ctx, o.controller.role, function, args)
	}
	if function == wire.CallPython && o.python != nil {
		return o.python.Call(ctx, args)
	}
	reply, err := o.controller.callPeers(ctx, o.id, function, args)
	return value.DeepCopy(reply), err // A template may change it.
}
