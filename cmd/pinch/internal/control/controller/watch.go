package controller

import (
	"context"
	"fmt"
	"io"
	"strings"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// withTimeout ends the context when the request's time is up.
func (r Request) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.Timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("timed out after %s", r.Timeout))
}

// failIfStopped fails the result of a job that was told to stop. A function may
// take a killed command for an answer, so what it returned proves nothing.
func failIfStopped(ctx context.Context, r result.Result) result.Result {
	if ctx.Err() == nil {
		return r
	}
	if r.Retcode == 0 {
		r.Retcode = retcodeFailed
	}
	text, _ := r.Return.(string)
	cause := context.Cause(ctx).Error()
	if !strings.Contains(r.Reason+text, cause) { // It is shown once.
		r.Reason = strings.TrimSpace(cause + "\n" + r.Reason)
	}
	if !value.Truth(r.Return) && r.Reason != "" {
		r.Return, r.Reason = r.Reason, ""
	}
	return r
}

// metered tells the observer how much file content a host is sent.
func (o Observer) metered(id string, service wire.Controller) wire.Controller {
	if o.Sent == nil {
		return service
	}
	return meteredService{service, func(n int) { o.Sent(id, n) }}
}

type meteredService struct {
	wire.Controller
	sent func(n int)
}

func (m meteredService) Read(ctx context.Context, saltenv string, paths []string) (wire.Contents, error) {
	contents, err := m.Controller.Read(ctx, saltenv, paths)
	if err != nil {
		return nil, err
	}
	return meteredContents{contents, m.sent}, nil
}

type meteredContents struct {
	wire.Contents
	sent func(n int)
}

func (m meteredContents) Next() io.Reader { return io.TeeReader(m.Contents.Next(), m) }

func (m meteredContents) Write(p []byte) (int, error) {
	m.sent(len(p))
	return len(p), nil
}
