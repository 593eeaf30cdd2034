package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/report/output"
)

// logLevels are Salt's names for the levels.
var logLevels = map[string]slog.Level{
	"all": slog.LevelDebug, "garbage": slog.LevelDebug, "trace": slog.LevelDebug, "debug": slog.LevelDebug,
	"profile": slog.LevelInfo, "info": slog.LevelInfo, "warning": slog.LevelWarn, "warn": slog.LevelWarn,
	"error": slog.LevelError, "critical": slog.LevelError + 4, "quiet": slog.LevelError + 8,
}

// logLevelNames are those that the help names.
func logLevelNames() []string { return []string{"debug", "info", "warning", "error", "quiet"} }

func (in *invocation) openLog() (closeLog func(), err error) {
	level := func(name string) slog.Level {
		level, known := logLevels[strings.ToLower(name)]
		if !known {
			err = usageErrorf("%q is not a log level; use debug, info, warning, error or quiet", name)
		}
		return level
	}
	handlers := []slog.Handler{&lineHandler{to: in.stderr, level: level(in.settings.LogLevel)}}
	closeLog = func() {}
	if path := in.settings.LogFile; path != "" {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		fileLevel := level(cmp.Or(string(in.settings.LogFileLevel), in.settings.LogLevel))
		handlers, closeLog = append(handlers, &lineHandler{to: f, level: fileLevel, dated: true}), func() { f.Close() }
	}
	in.log = in.config.Secrets().Logger(slog.New(slog.NewMultiHandler(handlers...)))
	return closeLog, err
}

// A lineHandler writes records as Salt's console log does. Hosts write to the log too, so all is escaped.
type lineHandler struct {
	mu    sync.Mutex
	to    io.Writer
	level slog.Level
	dated bool
	attrs string
}

func (h *lineHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h *lineHandler) Handle(_ context.Context, r slog.Record) error {
	line := fmt.Sprintf("[%-8s] %s%s", strings.Replace(r.Level.String(), "WARN", "WARNING", 1), r.Message, h.attrs)
	r.Attrs(func(a slog.Attr) bool {
		line += " " + a.String()
		return true
	})
	if h.dated {
		line = r.Time.Format(time.DateTime+",000 ") + line
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	_, err := fmt.Fprintln(h.to, output.Escape(line))
	return err
}

func (h *lineHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	with := &lineHandler{to: h.to, level: h.level, dated: h.dated, attrs: h.attrs}
	for _, a := range attrs {
		with.attrs += " " + a.String()
	}
	return with
}

func (h *lineHandler) WithGroup(string) slog.Handler { return h }
