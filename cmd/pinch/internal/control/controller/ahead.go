package controller

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/platform/atomicfile"
	"pinch/internal/proto/startup"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
	"pinch/roster"
)

// startSecretFile is in the work folder. Each host's key for early jobs is derived from it.
const startSecretFile = "start.key"

// stateRuns are the functions that change a host only in steps, which wait until the controller is heard.
var stateRuns = []string{"state.apply", "state.highstate", "state.sls"}

// remoteService is newService for a host of the roster.
func (f *Fleet) remoteService(ctx context.Context, host roster.Host, request Request) (*service, error) {
	s, err := f.newService(ctx, role.Remote, host.ID, request, f.optsFor(host), f.grainsFor(host))
	if err == nil && slices.Contains(stateRuns, request.Function) {
		s.answerAhead(ctx)
	}
	return s, err
}

// answerAhead has the job bring the answers to a state run's first two requests, if the pillar cannot depend on
// the host's grains. Any other pillar takes a round trip, which the listing shares. A request reports what fails here.
func (s *service) answerAhead(ctx context.Context) {
	c, given := s.controller, s.job.Args.Keywords
	asksForAnother := given.Has("pillar") || given.Has("pillarenv") || given.Has("saltenv")
	if asksForAnother || s.reviewer != nil || len(c.options.ExtPillar) > 0 || !c.pillar.Files().IsEmpty() {
		return
	}
	own := bind.Settings[hostOptions](s.job.Opts)
	traced := tracedService{s, s.job.ID, c.Log}
	reply, err := traced.Call(ctx, wire.CallPillar, value.ArgsOf(value.NewDict(), string(own.Saltenv), string(own.Pillarenv)))
	if pillar, rendered := reply.(*value.Dict); err != nil || !rendered || pillar.Len() > 0 {
		return
	}
	s.job.Ahead.NoPillar = true
	saltenv := cmp.Or(string(own.Saltenv), "base")
	if entries, err := traced.List(ctx, saltenv); err == nil {
		s.job.Ahead.Saltenv, s.job.Ahead.Listing = saltenv, c.listings.Digest(entries)
	}
}

// earlyJob returns nil for a job that must wait for the tunnel: one that would change a host
// which then counts as not reached, and one with a pillar=, which is to be in no log even when sealed.
func (f *Fleet) earlyJob(host roster.Host, request Request, observer Observer, prepare func() (*service, error)) *transport.EarlyJob {
	isHarmless := request.Function == "test.ping" || slices.Contains(stateRuns, request.Function)
	isPlain := observer.Output == nil && request.Input == nil && request.Review == nil && !request.Args.Keywords.Has("pillar")
	if !isHarmless || !isPlain || f.options.Wait > 0 || f.borrowed {
		return nil
	}
	secret := f.startSecret()
	if secret == nil {
		return nil
	}
	key := hmac.New(sha256.New, secret)
	fmt.Fprintf(key, "%q %q %v %q", host.ID, host.Host, host.Port, host.User)
	return &transport.EarlyJob{Key: key.Sum(nil), Encode: func() []byte {
		s, err := prepare()
		if err != nil {
			return nil
		}
		job, _ := wire.Marshal(s.job) // The tunnel reports a job that cannot be sent.
		return job
	}}
}

// loadStartSecret makes a new one where there is none. It returns nil if that cannot be kept.
func (c *Controller) loadStartSecret() []byte {
	path := filepath.Join(c.Config.WorkDir(), startSecretFile)
	if secret, err := os.ReadFile(path); err == nil && len(secret) == startup.KeyBytes {
		return secret
	}
	secret := make([]byte, startup.KeyBytes)
	rand.Read(secret)
	if os.MkdirAll(filepath.Dir(path), 0o700) != nil || atomicfile.Write(path, bytes.NewReader(secret), 0o600) != nil {
		return nil
	}
	return secret
}
