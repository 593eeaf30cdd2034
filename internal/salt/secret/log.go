package secret

import (
	"context"
	"log/slog"
)

// Logger returns a logger that masks what it hands to log.
func (s *Set) Logger(log *slog.Logger) *slog.Logger { return slog.New(handler{log.Handler(), s}) }

type handler struct {
	slog.Handler
	secrets *Set
}

func (h handler) mask(a slog.Attr) slog.Attr {
	if text := h.secrets.Text(a.Value.String()); text != a.Value.String() {
		return slog.String(a.Key, text)
	}
	return a
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	masked := slog.NewRecord(r.Time, r.Level, h.secrets.Text(r.Message), r.PC)
	r.Attrs(func(a slog.Attr) bool {
		masked.AddAttrs(h.mask(a))
		return true
	})
	return h.Handler.Handle(ctx, masked)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	masked := make([]slog.Attr, len(attrs))
	for i, a := range attrs {
		masked[i] = h.mask(a)
	}
	return handler{h.Handler.WithAttrs(masked), h.secrets}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.secrets}
}
