package engine

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"pinch/executor/internal/core/compile"
	"pinch/executor/internal/core/state"
	"pinch/internal/base/sorting"
	"pinch/internal/lang/value"
	"pinch/internal/platform/umask"
	"pinch/internal/proto/wire"
)

// A command with `parallel`, and a service that has been started, let later states go on while they wait.
// Such a turn is a coroutine: only the waiting itself is concurrent, and the Host has one user at a time.

// overlap is what a run knows of the turns that are waiting.
type overlap struct {
	waiting []*waiter
	// woken takes each waiter whose wait is over.
	woken chan *waiter
	// numbers counts those of the waiters that have yet to be recorded under the number that they were given.
	numbers int
}

// A waiter is a turn that can be put aside.
type waiter struct {
	node     *compile.Node
	parallel bool
	resume   func() (state.Waiting, bool)
	wait     state.Waiting
	overtook overtaken
	// woke is when its last wait was over.
	woke time.Time
	// A turn may change these two for its own length, by no_log and umask.
	report func(wire.Event, bool)
	mask   int
}

// overtaken is what keeps the result of a turn that has waited as it would be without the states that came between.
type overtaken struct {
	hasNumber bool
	number    int
	// idle is how long it was ready to go on while another had the host.
	idle time.Duration
}

func (r *run) failsHard(n *compile.Node) bool {
	if written, ok := n.Low.Get("failhard"); ok {
		return value.Truth(written)
	}
	return r.Failhard
}

func (r *run) isParallel(n *compile.Node) bool {
	return n.Module == "cmd" && value.Truth(n.Low.At("parallel")) && !r.failsHard(n)
}

func (r *run) commandsInParallel() (count int) {
	for _, w := range r.waiting {
		if w.parallel {
			count++
		}
	}
	return count
}

func (r *run) mayStepAside(n *compile.Node) bool {
	switch {
	case r.Test:
		return false
	case n.Module == "cmd":
		// A plain command admits no later state, but those that run beside it can end or be retried.
		return r.isParallel(n) || r.commandsInParallel() > 0
	case n.Module == "service":
		// With one of these, more of the turn is left after its wait than a look.
		goesOn := slices.ContainsFunc([]string{"retry", "check_cmd", "reload_grains", "reload_pillar", "reload_modules"}, func(argument string) bool {
			return n.Low.Has(argument)
		})
		return !goesOn && !r.failsHard(n)
	}
	return false
}

// makeWay returns once the states in needed have ended, and all others that are waiting admit n.
func (r *run) makeWay(n *compile.Node, needed []*compile.Node) {
	if len(r.waiting) == 0 {
		return
	}
	// A reboot would cut the others short, and a state with failhard must know how they have gone.
	standsAlone := n.Module == "system" || r.failsHard(n)
	isInTheWay := func(w *waiter) bool {
		return standsAlone || w.node == n || slices.Contains(needed, w.node) || !w.parallel && (w.wait.Admits == nil || !w.wait.Admits(n.Low))
	}
	isFull := func() bool { return r.MaxParallel > 0 && r.isParallel(n) && r.commandsInParallel() >= r.MaxParallel }
	r.attend(func() bool { return isFull() || slices.ContainsFunc(r.waiting, isInTheWay) })
	if r.commandsInParallel() > 0 {
		r.host.MachineMayHaveChanged()
	}
}

// attend lets each waiter go on whose wait is over, and waits for more of them for as long as it must.
func (r *run) attend(must func() bool) {
	for {
		select {
		case w := <-r.woken:
			r.goOn(w)
		default:
			if !must() {
				return
			}
			for _, w := range r.waiting {
				if work := w.wait.Meanwhile; work != nil {
					w.wait.Meanwhile = nil
					work()
				}
			}
			r.goOn(<-r.woken)
		}
	}
}

// finishAll waits for every turn, and puts the results in the order in which their states began.
func (r *run) finishAll() {
	if r.woken == nil {
		return
	}
	r.attend(func() bool { return len(r.waiting) > 0 })
	number := func(tag value.Value) int64 { n, _ := r.Results.DictAt(tag).At("__run_num__").(int64); return n }
	tags := r.Results.Keys()
	sorting.Stable(tags, func(a, b value.Value) int { return cmp.Compare(number(a), number(b)) })
	sorted := value.NewDict()
	for _, tag := range tags {
		sorted.Set(tag, r.Results.At(tag))
	}
	r.Results = sorted
}

// takeTurn runs take and gives its result to record. Both may be after it has returned, if the state steps aside.
func (r *run) takeTurn(n *compile.Node, take func(stepAside func(state.Waiting)) *result, record func(*result)) {
	if !r.mayStepAside(n) {
		record(take(nil))
		return
	}
	w := &waiter{node: n, parallel: r.isParallel(n), report: r.host.Report, mask: umask.Get()}
	w.resume, _ = iter.Pull(func(yield func(state.Waiting) bool) { // finishAll runs it to its end.
		res := take(func(waiting state.Waiting) { yield(waiting) })
		if res.overtook = w.overtook; w.overtook.hasNumber {
			r.numbers--
		}
		record(res)
	})
	r.waiting = append(r.waiting, w)
	r.goOn(w)
}

// goOn runs a turn up to its next wait, or its end.
func (r *run) goOn(w *waiter) {
	if !w.woke.IsZero() {
		w.overtook.idle += time.Since(w.woke)
	}
	report, mask := r.host.Report, umask.Set(w.mask)
	r.host.Report = w.report
	waiting, waits := w.resume()
	w.report, w.mask = r.host.Report, umask.Set(mask)
	r.host.Report = report
	if !waits {
		r.waiting = slices.DeleteFunc(r.waiting, func(other *waiter) bool { return other == w })
		return
	}
	if !w.overtook.hasNumber {
		w.overtook.hasNumber, w.overtook.number = true, r.nextNumber()
		r.numbers++
	}
	if r.woken == nil {
		r.woken = make(chan *waiter)
	}
	w.wait = waiting
	go func() {
		waiting.Until()
		w.woke = time.Now()
		r.woken <- w
	}()
}

// nextNumber is the __run_num__ of the next state to begin.
func (r *run) nextNumber() int { return r.Results.Len() + r.numbers }
