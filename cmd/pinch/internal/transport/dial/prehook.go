package dial

import (
	"context"
	"fmt"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/platform/program"
	"pinch/roster"
)

// runPreHook runs the host's ssh_pre_hook on the controller, once however often the host is dialled, until RenewHook.
// It comes before any key is read, since it is what signs a short-lived certificate.
func (d *Dialer) runPreHook(ctx context.Context, host roster.Host) error {
	if len(host.PreHook) == 0 {
		return nil
	}
	_, err := d.hooked.Get(ctx, host.ID, func() (struct{}, error) {
		return struct{}{}, program.Run(ctx, program.Command(ctx, host.PreHook[0], host.PreHook[1:]...))
	})
	if err != nil {
		return &transport.Error{Stage: transport.StagePreHook, Err: fmt.Errorf("%s: %w", host.PreHook[0], err), Hint: "check `ssh_pre_hook` in the roster"}
	}
	return nil
}

// RenewHook has the hook run again before the host's next login. What it signed may have expired by then.
func (d *Dialer) RenewHook(host roster.Host) { d.hooked.Forget(host.ID) }
