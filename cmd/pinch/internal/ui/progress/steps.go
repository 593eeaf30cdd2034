package progress

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/report/output"
	"pinch/cmd/pinch/internal/report/result"
)

// Steps follows an orchestration. It shows nothing until the first state's turn.
type Steps struct {
	screen  *Screen
	started time.Time

	mu       sync.Mutex
	stopTick func()
	state    string
	// running are the steps' jobs. There are several under salt.parallel_runners.
	running []*Display
}

// NewSteps returns the display of an orchestration that begins now. Stop must be called.
func NewSteps(screen *Screen) *Steps { return &Steps{screen: screen, started: time.Now()} }

// State shows that a state's turn has come.
func (s *Steps) State(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = id
	if s.stopTick == nil {
		s.stopTick = s.screen.showEvery(s.status)
	}
}

// Job shows a step's job on these hosts until end is called, and hands each result on to done.
func (s *Steps) Job(step, function string, ids []string, done func(result.Result)) (observer controller.Observer, end func()) {
	hosts := strings.Join(ids[:min(len(ids), maxHostLines)], ", ")
	if len(ids) > maxHostLines {
		hosts += fmt.Sprintf(" and %d more", len(ids)-maxHostLines)
	}
	d := newDisplay(s.screen, len(ids))
	d.step = step
	fmt.Fprintln(d.lines, output.EscapeLine(fmt.Sprintf("step %s: %s on %s", step, function, hosts)))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, d)
	return d.Observer(done), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running = slices.DeleteFunc(s.running, func(other *Display) bool { return other == d })
	}
}

func (s *Steps) status() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.running) == 0 {
		return []string{output.EscapeLine(fmt.Sprintf("step %.100s: on the controller", s.state))}
	}
	var lines []string
	for _, d := range s.running {
		lines = append(lines, d.status()...)
	}
	return lines
}

// Stop takes the status away.
func (s *Steps) Stop() {
	s.mu.Lock()
	stop := s.stopTick
	s.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// Summary closes the orchestration with a line of totals.
func (s *Steps) Summary(jid string, whole result.Summary) {
	fmt.Fprintf(s.screen.Above(s.screen.to), "job %s: %d steps ok, %d changed, %d failed (%s)\n",
		jid, whole.States.OK, whole.States.Changed, whole.States.Failed, seconds(time.Since(s.started)))
}
