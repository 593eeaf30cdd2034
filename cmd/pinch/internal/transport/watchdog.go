package transport

import (
	"errors"
	"strconv"
	"sync"
	"time"
)

// Watchdog ends a stage that makes no progress.
type Watchdog struct {
	timer *time.Timer
	limit time.Duration

	mu sync.Mutex
}

// NewWatchdog calls expire after limit, unless it is stopped.
func NewWatchdog(limit time.Duration, expire func(error)) *Watchdog {
	return &Watchdog{limit: limit, timer: time.AfterFunc(limit, func() { expire(timeoutError(limit)) })}
}

// Stop holds the watchdog until Restart.
func (w *Watchdog) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
}

// Restart gives the stage its whole time again.
func (w *Watchdog) Restart() { w.timer.Reset(w.limit) }

// progressed is Restart, unless the watchdog has stopped.
func (w *Watchdog) progressed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer.Stop() {
		w.Restart()
	}
}

type timeoutError time.Duration

func (e timeoutError) Error() string {
	return "timed out: no answer within " + strconv.FormatFloat(time.Duration(e).Seconds(), 'f', -1, 64) + " s"
}

// TimedOut reports whether a Watchdog caused err.
func TimedOut(err error) bool { return errors.As(err, new(timeoutError)) }
