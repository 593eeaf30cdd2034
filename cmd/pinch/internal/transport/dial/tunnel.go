package dial

import (
	"context"
	"io"
	"time"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/proto/wire"
	"pinch/roster"
)

// closeTimeout is how long a stalled host may keep a tunnel from closing.
const closeTimeout = 15 * time.Second

// A Tunnel leads to an executor that is ready for one job.
type Tunnel interface {
	io.ReadWriteCloser
	wire.Remote
	// Diagnosis says what became of an executor that gave no result.
	Diagnosis() string
	// Release ends the login, unless that is kept. Call it last.
	Release()
}

// Open logs in and starts the executor, or uses a login that is kept. Its error is a *transport.Error, and then no job has begun.
func (d *Dialer) Open(ctx context.Context, host roster.Host, options transport.StartOptions) (Tunnel, error) {
	if kept := d.kept.of(host); kept != nil {
		return kept.open(ctx, func() (ownLogin, error) {
			options.Resident = true
			if kept.wasUsed {
				d.RenewHook(host)
			}
			return d.start(ctx, host, options)
		})
	}
	return d.start(ctx, host, options)
}

func (d *Dialer) start(ctx context.Context, host roster.Host, options transport.StartOptions) (ownLogin, error) {
	conn, err := d.Dial(ctx, host)
	if err != nil {
		return ownLogin{}, err
	}
	session, err := conn.StartExecutor(ctx, options)
	if err != nil {
		conn.Close()
		return ownLogin{}, err
	}
	return ownLogin{session, conn}, nil
}

// An ownLogin is a Tunnel that has a login to itself.
type ownLogin struct {
	*transport.Session
	conn *transport.Conn
}

// Close also ends a write that is blocked on a stalled host.
func (t ownLogin) Close() error {
	time.AfterFunc(closeTimeout, t.Release)
	return t.Session.Close()
}

func (t ownLogin) Release() { t.conn.Close() }
