package dial

import (
	"context"
	"fmt"
	"sync"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/proto/startup"
	"pinch/internal/proto/wire"
	"pinch/roster"
)

// keptLogins are the logins that last until the Dialer closes. Without room, none does.
type keptLogins struct {
	mu     sync.Mutex
	room   int
	byHost map[string]*keptLogin
}

// Keep has the logins of up to so many hosts kept for later jobs. Each holds a resident executor, so that
// a further job needs no session, no sudo and, with the system's ssh too, no login.
func (d *Dialer) Keep(hosts int) {
	d.kept.mu.Lock()
	defer d.kept.mu.Unlock()
	d.kept.room, d.kept.byHost = hosts, map[string]*keptLogin{}
}

// RereadKnownHosts is for a run in which an earlier job may have added to them.
func (d *Dialer) RereadKnownHosts() { d.native.RereadKnownHosts() }

// Close ends the logins that are kept, and what the transports share.
func (d *Dialer) Close() error {
	d.kept.mu.Lock()
	defer d.kept.mu.Unlock()
	var closing sync.WaitGroup
	for _, login := range d.kept.byHost {
		closing.Go(func() {
			login.turn <- struct{}{}
			defer func() { <-login.turn }()
			login.drop()
		})
	}
	closing.Wait()
	return d.Shared.Close()
}

// of returns nil for a host whose login is not kept.
func (k *keptLogins) of(host roster.Host) *keptLogin {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.room == 0 {
		return nil
	}
	// The roster may change between two jobs, and the host then be another machine or the user another one.
	key := fmt.Sprintf("%#v", []any{
		host.ID, host.Host, host.Port, host.User, host.ProxyJump, host.SSHOptions, host.Sudo, host.Doas, host.SudoUser,
		host.ThinDir, host.Executor, host.SetPath, host.CmdUmask, host.Su, host.SudoLogin, host.Command,
	})
	if k.byHost[key] == nil && len(k.byHost) < k.room {
		k.byHost[key] = &keptLogin{turn: make(chan struct{}, 1)}
	}
	return k.byHost[key]
}

// A keptLogin is one host's. Several jobs may run on it at once.
type keptLogin struct {
	turn     chan struct{} // Guards the rest.
	login    ownLogin
	resident *wire.Resident // Nil without a login.
	wasUsed  bool           // There has been a login, and no try since it was lost.
}

// open logs in only the first time, and when the login has been lost, as by a reboot.
func (k *keptLogin) open(ctx context.Context, logIn func() (ownLogin, error)) (Tunnel, error) {
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return nil, &transport.Error{Stage: transport.StageConnect, Err: context.Cause(ctx)}
	}
	if k.resident != nil {
		if tunnel, err := k.startGuest(ctx); err == nil || ctx.Err() != nil {
			return tunnel, err
		}
		k.drop()
	}
	var err error
	k.login, err = logIn()
	k.wasUsed = err == nil
	if err != nil {
		return nil, err
	}
	if k.resident, err = wire.NewResident(k.login, k.login.MaxSilence()); err != nil {
		k.login.Release()
		return nil, &transport.Error{Stage: transport.StageStart, Err: err}
	}
	return k.startGuest(ctx)
}

func (k *keptLogin) startGuest(ctx context.Context) (Tunnel, error) {
	guest, line, err := k.resident.Open(ctx)
	if err == nil && !startup.GuestIsReady(line) {
		guest.Close()
		err = fmt.Errorf("it said %.200q", line)
	}
	if err != nil {
		return nil, &transport.Error{Stage: transport.StageStart, Err: fmt.Errorf("the executor did not start for this job: %w", err), CutOff: k.login.conn.IsLost()}
	}
	return guestTunnel{guest}, nil
}

func (k *keptLogin) drop() {
	if k.resident != nil {
		k.resident.Close()
		k.login.Release()
	}
	k.resident = nil
}

// A guestTunnel is a Tunnel on a login that is kept.
type guestTunnel struct{ *wire.Guest }

func (g guestTunnel) Diagnosis() string { return transport.Printable(g.Guest.Diagnosis()) }

func (guestTunnel) Release() {}
