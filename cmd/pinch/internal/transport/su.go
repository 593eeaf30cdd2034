package transport

import (
	"bytes"
	"errors"
	"strings"

	"pinch/internal/proto/startup"
)

var errNoPassword = errors.New("su asks for a password, and none was given")

// isSuPrompt judges a line that has not ended. PAM's modules word it differently, as in "Password for root@REALM: ".
func isSuPrompt(line []byte) bool {
	return bytes.Contains(bytes.ToLower(line), []byte("password")) && bytes.HasSuffix(bytes.TrimRight(line, " "), []byte(":"))
}

// suPrompts finds su's prompts in standard error. It goes by the marks in that same stream,
// since standard output may be read later: what a command prints must never pass for a prompt.
type suPrompts struct {
	marker      string
	line        []byte
	began, over bool
}

// endsInPrompt takes the next bytes of the stream.
func (s *suPrompts) endsInPrompt(more []byte) bool {
	for piece := range bytes.Lines(more) {
		if s.over {
			return false
		}
		s.line = append(s.line[max(len(s.line)-maxPending, 0):], piece...)
		if line, whole := bytes.CutSuffix(s.line, []byte("\n")); whole {
			s.began = s.began || bytes.HasSuffix(line, []byte(s.marker+startup.Su))
			s.over = bytes.HasSuffix(line, []byte(s.marker+startup.Became))
			s.line = nil
		}
	}
	if !s.began || !isSuPrompt(s.line) {
		return false
	}
	s.line = nil
	return true
}

// suNeedsTerminal reads the complaint of shadow's su, and of old ones.
func (e *exchange) suNeedsTerminal() bool {
	said := e.said.String()
	return e.bySu() && !e.authorized.Load() && (strings.Contains(said, "must be run from a terminal") || strings.Contains(said, "must be a tty"))
}

func (e *exchange) bySu() bool { return e.become && e.conn.host.Su }

// suVerdict says why su let nothing through. Unlike sudo it does not ask again after a wrong password, but ends.
func (e *exchange) suVerdict(why error, said string) (hint string, cause error) {
	lower := strings.ToLower(said)
	has := func(text string) bool { return strings.Contains(lower, text) }
	user := e.conn.runAs()
	switch {
	case errors.Is(why, errNoPassword):
		return "give the password of " + user + " as `sudo_passwd` in the roster, or with --askpass", why
	case has("expired"), has("change your password"):
		return "the password or the account of " + user + " has expired: renew it on the host", why
	case e.conn.host.IsBehindCommand() && e.prompts.Load() > 0 && has("su: incorrect password"):
		return "check `sudo_passwd` in the roster; BusyBox's su may also refuse the right one, since " + hintNoTerminal, errWrongPassword
	case errors.Is(why, errWrongPassword), e.prompts.Load() > 0 && (has("authentication failure") || has("incorrect password") || has("sorry")):
		return "su wants the password of " + user + ", not the login's, and a locked account has none: check `sudo_passwd` in the roster", errWrongPassword
	case e.suNeedsTerminal():
		return hintNoTerminal, why
	case has("su: not found"), has("su: command not found"):
		return "install su, name its folder in `set_path`, or use `sudo: true`", why
	case has("does not exist"), has("unknown user"), has("no passwd entry"), has("unknown id"):
		return "check `sudo_user` in the roster", why
	case has("must be suid"):
		return "this su is not setuid root, so only root can use it", why
	case has("not available"), has("restricted shell"):
		return hintNoLoginShell, why
	case has("permission denied"), has("not authorized"):
		return "this user may not use su: see pam_wheel in /etc/pam.d/su, and the group wheel", why
	case TimedOut(why):
		return "su or a login profile waits for input that is not a password; if the host is only slow, raise `timeout`", why
	}
	return "try `su " + user + " -c id` on the host", why
}
