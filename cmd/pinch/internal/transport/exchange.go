package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"pinch/internal/proto/startup"
)

// maxPending bounds a line of noise or an announcement while we wait for its end.
const maxPending = 8 << 10

// role is the user that a session runs as.
type role bool

const (
	asLogin  role = false
	asTarget role = true // Through sudo, if the roster says so.
)

// exchange is a session before its tunnel starts: it reads announcements out of
// the noise, and answers sudo.
type exchange struct {
	*Process
	conn       *Conn
	nonce      string
	pending    []byte // Read from stdout and not yet used.
	said       Tail
	copyStderr *rawStderr
	stderrDone chan struct{}
	announced  map[string][]string // The announcements so far.

	become     bool
	password   string
	prompts    atomic.Int32
	authorized atomic.Bool // sudo has let the command through.
}

// asTargetUntil runs the command that build makes for a fresh nonce, and reads up
// to one of the words. A session that ends first is returned with word "". Where
// sudo is missing it tries doas, and where su wants a terminal it asks for one.
func (c *Conn) asTargetUntil(ctx context.Context, stderr *rawStderr, build func(nonce string) []string, words ...string) (e *exchange, word string, err error) {
	e = &exchange{nonce: newNonce(), copyStderr: stderr, become: c.host.Sudo}
	run := c.run
	if isRaw := stderr != nil; isRaw && e.become && c.host.IsBehindCommand() {
		run = c.runSweepable
	}
	if e, err = run(ctx, e, build(e.nonce)); err != nil {
		return nil, "", err
	}
	word = e.await(words...)
	if word == "" && e.suNeedsTerminal() && !c.host.TTY && !c.host.IsBehindCommand() {
		c.host.TTY = true
		return c.asTargetUntil(ctx, stderr, build, words...)
	}
	if word == "" && e.lacksSudo() && !c.host.Doas && !c.host.SudoLogin {
		c.host.Doas = true
		if stderr != nil {
			stderr.Reset()
		}
		if again, word, err := c.asTargetUntil(ctx, stderr, build, words...); err != nil || !again.lacksSudo() {
			return again, word, err
		}
	}
	return e, word, nil
}

func (c *Conn) exec(ctx context.Context, nonce string, argv []string, as role) (*exchange, error) {
	return c.run(ctx, &exchange{nonce: nonce, become: as == asTarget && c.host.Sudo}, argv)
}

func (c *Conn) run(ctx context.Context, e *exchange, argv []string) (*exchange, error) {
	argv = startup.WithPath(c.host.SetPath, argv)
	if e.become {
		e.password = cmp.Or(c.host.SudoPasswd, c.host.Passwd)
		switch {
		case c.host.Su:
			options := startup.SuOptions{Caller: c.terms.User, User: c.runAs(), Login: c.host.SudoLogin, MayHaveTerminal: !c.host.IsBehindCommand()}
			argv = startup.RunSu(e.nonce, options, argv)
		case c.host.Doas:
			argv = startup.RunDoas(e.nonce, c.runAs(), e.password != "" && c.host.TTY, argv)
		case c.host.SudoLogin:
			argv = startup.SudoLogin(e.nonce, c.runAs(), e.password != "", argv)
		default:
			argv = startup.Sudo(e.nonce, c.runAs(), e.password != "", argv)
		}
		argv = startup.WithPath(c.host.SetPath, argv) // Once more, to find sudo, which then resets it.
	}
	return c.begin(ctx, e, Request{Command: startup.CommandLine(argv), PTY: c.host.TTY})
}

func (c *Conn) begin(ctx context.Context, e *exchange, r Request) (*exchange, error) {
	watchdog := NewWatchdog(c.terms.Timeout, c.link.Close)
	defer watchdog.Stop()
	p, err := c.link.Start(ctx, r)
	if fault, ok := errors.AsType[*Error](err); ok && c.host.IsBehindCommand() {
		return nil, fault
	}
	if err != nil {
		return nil, &Error{Stage: StageStart, Err: fmt.Errorf("opening a session: %w", cmp.Or(c.link.Lost(), err))}
	}
	e.Process, e.conn, e.announced, e.stderrDone = p, c, map[string][]string{}, make(chan struct{})
	go e.readStderr()
	return e, nil
}

// readStderr never stops reading, because unread stderr stalls the whole channel.
func (e *exchange) readStderr() {
	defer close(e.stderrDone)
	prompt := []byte(startup.SudoPrompt(e.nonce))
	var window []byte
	su := suPrompts{marker: startup.Marker(e.nonce)}
	for buf := make([]byte, 2048); ; {
		n, err := e.Stderr.Read(buf)
		_, _ = e.said.Write(buf[:n])
		if e.copyStderr != nil {
			_, _ = e.copyStderr.Write(buf[:n])
		}
		if e.bySu() {
			if su.endsInPrompt(buf[:n]) && !e.authorized.Load() {
				e.answerPrompt()
			}
		} else if e.password != "" && !e.authorized.Load() {
			window = append(window, buf[:n]...)
			if _, after, found := bytes.Cut(window, prompt); found {
				window = after
				e.answerPrompt()
			}
			window = window[max(len(window)-len(prompt), 0):]
		}
		if err != nil {
			return
		}
	}
}

var errWrongPassword = errors.New("the password was refused")

// answerPrompt sends the password once. A second prompt means that it was wrong.
func (e *exchange) answerPrompt() {
	if e.password == "" { // su cannot be told not to ask.
		e.conn.link.Close(errNoPassword)
		return
	}
	if e.prompts.Add(1) > 1 {
		e.conn.link.Close(errWrongPassword)
		return
	}
	_, _ = io.WriteString(e.Stdin, e.password+"\n")
}

// await reads up to the next of the given announcements. At the session's end it returns "".
func (e *exchange) await(words ...string) string {
	watchdog := NewWatchdog(e.conn.terms.Timeout, e.conn.link.Close)
	defer watchdog.Stop()
	return e.awaitUnder(watchdog, words...)
}

func (e *exchange) awaitUnder(watchdog *Watchdog, words ...string) string {
	var arrived string
	for buf := make([]byte, 2048); ; {
		for {
			line, after, whole := bytes.Cut(e.pending, []byte("\n"))
			if !whole && len(line) < maxPending {
				break
			}
			e.pending = after
			word, text := e.readLine(line)
			if slices.Contains(words, word) {
				return word
			}
			if word == startup.Progress && text != arrived {
				arrived = text
				watchdog.progressed()
			}
		}
		if e.promptOnTerminal() {
			_, _ = e.said.Write(e.pending)
			e.pending = nil
			e.answerPrompt()
		}
		n, err := e.Stdout.Read(buf)
		e.pending = append(e.pending, buf[:n]...)
		if n == 0 && err != nil {
			_, _ = e.said.Write(e.pending)
			e.pending = nil
			e.wait()
			return ""
		}
	}
}

// maxAnnouncements bounds how many of one word we keep from a host.
const maxAnnouncements = 32

func (e *exchange) readLine(line []byte) (word, text string) {
	noise, announcement, found := bytes.Cut(line, []byte(startup.Marker(e.nonce)))
	if len(noise) > 0 {
		_, _ = e.said.Write(append(bytes.Clone(noise), '\n'))
	}
	if !found {
		return "", ""
	}
	word, text, _ = strings.Cut(strings.TrimRight(string(announcement), "\r"), " ")
	if word != startup.Doas && word != startup.Su {
		e.authorized.Store(true)
	}
	if len(e.announced) < maxAnnouncements && len(e.announced[word]) < maxAnnouncements {
		e.announced[word] = append(e.announced[word], text)
	}
	return word, text
}

// promptOnTerminal finds the prompt in standard output, where a pty puts it.
func (e *exchange) promptOnTerminal() bool {
	if e.bySu() {
		return e.has(startup.Su) && !e.authorized.Load() && isSuPrompt(e.pending)
	}
	if e.password == "" || e.authorized.Load() {
		return false
	}
	if e.has(startup.Doas) {
		return bytes.Contains(e.pending, []byte("doas (")) && bytes.HasSuffix(e.pending, []byte(") password: "))
	}
	return bytes.Contains(e.pending, []byte(startup.SudoPrompt(e.nonce)))
}

func (e *exchange) has(word string) bool { return len(e.announced[word]) > 0 }

func (e *exchange) text(word string) string { return cmp.Or(e.announced[word]...) }

// rest is standard output after the last announcement.
func (e *exchange) rest() io.Reader { return io.MultiReader(bytes.NewReader(e.pending), e.Stdout) }

func (e *exchange) wait() {
	<-e.Done
	<-e.stderrDone
}

// afterPrompts drops our mark from a raw command's standard error, and with it
// sudo's lecture and prompt, and what a login prints. sudo-rs puts words of its own on both sides of ours.
func (e *exchange) afterPrompts(stderr string) string {
	before, after, _ := strings.Cut(stderr, startup.Marker(e.nonce)+startup.Shell+"\n")
	if e.prompts.Load() > 0 || e.bySu() || e.become && e.conn.host.SudoLogin {
		return after
	}
	return before + after
}
