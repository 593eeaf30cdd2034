package transport

import (
	"context"
	"strconv"
	"sync"
	"time"
)

// watchdog ends a stage that makes no progress.
type watchdog struct {
	timer *time.Timer
	limit time.Duration

	mu sync.Mutex
}

func newWatchdog(limit time.Duration, expire func(error)) *watchdog {
	return &watchdog{limit: limit, timer: time.AfterFunc(limit, func() { expire(timeoutError(limit)) })}
}

func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
}

func (w *watchdog) restart() { w.timer.Reset(w.limit) }

// progressed gives the stage its whole time again, unless the watchdog has stopped.
func (w *watchdog) progressed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer.Stop() {
		w.restart()
	}
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return "timed out: no answer within " + strconv.FormatFloat(time.Duration(e).Seconds(), 'f', -1, 64) + " s"
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
