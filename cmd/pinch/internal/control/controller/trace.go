package controller

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// A tracedService logs what a host asks for.
type tracedService struct {
	wire.Controller
	id  string
	log *slog.Logger
}

func (t tracedService) took(ctx context.Context, what string, since time.Time) {
	if t.log.Enabled(ctx, slog.LevelDebug) {
		t.log.Debug(fmt.Sprintf("%s: %s took %s", t.id, what, time.Since(since).Round(10*time.Microsecond)))
	}
}

// state logs the time that the host measured, since its events arrive in batches.
func (t tracedService) state(ctx context.Context, tag string, result value.Value) {
	if d, ok := result.(*value.Dict); ok && t.log.Enabled(ctx, slog.LevelDebug) {
		t.log.Debug(fmt.Sprintf("%s: state %s took %sms", t.id, tag, value.Str(d.At("duration"))))
	}
}

func (t tracedService) List(ctx context.Context, saltenv string) ([]wire.Entry, error) {
	defer t.took(ctx, "listing saltenv "+saltenv, time.Now())
	return t.Controller.List(ctx, saltenv)
}

func (t tracedService) Call(ctx context.Context, function string, args value.Args) (value.Value, error) {
	defer t.took(ctx, strings.TrimPrefix(function, "_")+" on the controller", time.Now())
	return t.Controller.Call(ctx, function, args)
}

func (t tracedService) Read(ctx context.Context, saltenv string, paths []string) (wire.Contents, error) {
	if t.log.Enabled(ctx, slog.LevelDebug) {
		for _, path := range paths {
			t.log.Debug(fmt.Sprintf("%s: pulls salt://%s from %s", t.id, path, saltenv))
		}
	}
	return t.Controller.Read(ctx, saltenv, paths)
}
