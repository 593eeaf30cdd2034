package command

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/proto/startup"
)

// maxAnnouncements bounds what we keep of a host's greeting.
const maxAnnouncements = 32

// shell is a process that has greeted us, and waits for its command.
type shell struct {
	*process
	nonce     string
	user      string
	announced map[string][]string
	said      transport.Tail
}

// open runs the host's command up to the end of the greeting. Its error is a *transport.Error.
func (l *link) open(alive context.Context) (*shell, error) {
	s := &shell{nonce: rand.Text()[:16], announced: map[string][]string{}}
	argv := slices.Concat(l.host.Command, []string{"sh", "-c", startup.Greeting(s.nonce)})
	var err error
	if s.process, err = l.transport.start(alive, argv); err != nil {
		return nil, &transport.Error{
			Stage: transport.StageCommand, Err: fmt.Errorf("`%s` cannot be run: %w", l.host.Host, err),
			Hint: "install " + argv[0] + " on this machine, or give its full path in the roster's `command`",
		}
	}
	_, _ = io.WriteString(s.Stdin, s.nonce+"\n") // If it has ended already, what it said tells why.
	if !s.readGreeting() {
		s.CloseStdin()
		_, _ = io.Copy(&s.said, s.Stderr)
		s.endsWithin(terminateWait)
		return nil, s.fault(l.host.Host, context.Cause(alive))
	}
	return s, nil
}

// readGreeting reports whether the shell is ready.
func (s *shell) readGreeting() bool {
	out := bufio.NewReader(s.Stdout)
	s.Stdout = out
	for count := 0; count < maxAnnouncements; {
		line, err := out.ReadSlice('\n')
		noise, announcement, found := strings.Cut(string(line), startup.Marker(s.nonce))
		_, _ = io.WriteString(&s.said, noise)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false
		}
		if !found {
			continue
		}
		word, text, _ := strings.Cut(transport.Printable(strings.TrimSpace(announcement)), " ")
		if word == startup.Ready {
			pid, names, _ := strings.Cut(text, " ")
			user, _, _ := strings.Cut(names, " ")
			s.isOurChild.Store(pid == strconv.Itoa(s.pid))
			s.user = cmp.Or(user, "unknown")
			return true
		}
		s.announced[word] = append(s.announced[word], text)
		count++
	}
	s.terminate()
	return false
}

func (s *shell) has(word string) bool { return len(s.announced[word]) > 0 }

func (s *shell) run(command string) error {
	s.hasBegun.Store(true)
	_, err := io.WriteString(s.Stdin, startup.SessionLine(command))
	return err
}

// fault explains a greeting that did not end well. stopped is why we gave up on it, if we did.
// Only what may pass, such as a container that is not up yet, has the stage that --wait tries again.
func (s *shell) fault(command string, stopped error) *transport.Error {
	fault := &transport.Error{Stage: transport.StageCommand, Said: s.said.String()}
	said := strings.ToLower(fault.Said)
	var what string
	switch {
	case s.has(startup.Terminal), strings.Contains(said, "not a tty"):
		what, fault.Hint = "asks for a terminal", "leave -t out of the roster's `command`, and keep -i"
	case s.has(startup.NoInput), s.has(startup.Shell) && transport.TimedOut(stopped):
		what, fault.Hint = "does not pass its input on", "add -i to the roster's `command`, as in [docker, exec, -i, NAME]"
	case s.has(startup.NoNull):
		what = "leads to a system that has no /dev/null, and none can be made there"
		fault.Hint = "mount /dev in it, as with `mount --bind /dev DIR/dev`"
	case stopped != nil:
		fault.Stage, fault.Err = transport.StageConnect, fmt.Errorf("`%s` started no shell: %w", command, stopped)
		if transport.TimedOut(stopped) {
			fault.Hint = "it must run the `sh -c` that follows it without asking anything; if it is only slow, raise `timeout`"
		}
		return fault
	default:
		fault.Stage, what, fault.Hint = transport.StageConnect, "started no shell: "+s.howItEnded(), hintFor(command, said)
	}
	fault.Err = fmt.Errorf("`%s` %s", command, what)
	return fault
}

func (s *shell) howItEnded() string {
	select {
	case <-s.Done:
		return s.Status.String()
	default:
		return "it closed its output"
	}
}

func hintFor(command, said string) string {
	has := func(texts ...string) bool {
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(said, text) })
	}
	switch {
	case has(`"sh"`, "'sh'", "‘sh’", "`sh`") && has("not found", "no such file"):
		return "the target needs `sh` on its PATH, and the libraries that it is linked to"
	case has("operation not permitted", "permission denied", "password is required", "terminal is required"):
		return "this user may not run it: run pinch as one who may, or put `sudo, -n` first in the roster's `command`"
	}
	return "check that its target exists and is running: `" + command + " sh -c id` must work on this machine"
}
