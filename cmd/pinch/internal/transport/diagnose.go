package transport

import (
	"errors"
	"fmt"
	"strings"

	"pinch/internal/proto/startup"
)

// quoteOutput is what the host printed, without our prompts and without the password.
func (e *exchange) quoteOutput() string {
	prompt := startup.SudoPrompt(e.nonce)
	mark := startup.Marker(e.nonce)
	ours := strings.NewReplacer("[sudo: "+prompt+"] Password:", "", prompt, "", mark+startup.Shell, "", mark+startup.Su, "", mark+startup.Became, "")
	said := ours.Replace(e.said.String())
	if e.bySu() {
		said = strings.ReplaceAll(said, "Password:", "")
	}
	lines := strings.Split(said, "\n")
	for i, line := range lines {
		if e.isEchoedPassword(line) {
			lines[i] = "**********"
		} else if start := strings.Index(line, "/bin/sh -c "); start >= 0 && len(line) > start+200 {
			lines[i] = line[:start] + "/bin/sh -c ..." + line[len(line)-60:] // sudo repeats our whole script.
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// isEchoedPassword finds what a terminal sent back, which may follow the prompt.
func (e *exchange) isEchoedPassword(line string) bool {
	line, password := strings.TrimSpace(line), strings.TrimSpace(e.password)
	return password != "" && (line == password || strings.HasSuffix(line, ": "+password))
}

// fault explains a session that ended too soon. If sudo never let it through, that is the stage.
func (e *exchange) fault(stage Stage, what string) *Error {
	fault := &Error{Stage: stage, Said: e.quoteOutput()}
	if e.Unreached != nil && len(e.announced) == 0 {
		if fault := e.Unreached(fault.Said); fault != nil {
			return fault
		}
	}
	why := e.endedBy()
	if TimedOut(why) && len(e.announced) == 0 {
		fault.Hint = "something waits for input, such as a shell start-up file or an expired password; if the host is only slow, raise `timeout`"
	}
	if len(e.announced) == 0 && strings.Contains(fault.Said, "Your password has expired") {
		fault.Stage, fault.Hint = StageLogin, "log in once with ssh to change it"
	} else if e.has(startup.Su) && !e.authorized.Load() || errors.Is(why, errNoPassword) {
		fault.Hint, why = e.suVerdict(why, fault.Said)
		// Whatever su's reason, a password that it got is not tried again.
		fault.Stage, fault.WrongPassword = StageSu, e.prompts.Load() > 0
		what = fmt.Sprintf("%s could not become %s", e.conn.terms.User, e.conn.runAs())
	} else if e.become && !e.bySu() && !e.authorized.Load() {
		if hint := e.sudoHint(why, fault.Said); hint != "" {
			fault.Stage, fault.Hint, fault.WrongPassword = StageSudo, hint, errors.Is(why, errWrongPassword)
			what = fmt.Sprintf("%s could not become %s", e.conn.terms.User, e.conn.runAs())
		}
	}
	fault.Err = fmt.Errorf("%s: %w", what, why)
	return fault
}

const (
	hintNoTerminal   = "that needs a terminal, which a host behind a `command` has not: have the command itself name the user, as with docker's -u"
	hintNoLoginShell = "that user's shell allows no login: use `sudo: true` without `sudo_login`"
)

// sudoHint is empty when the failure is not sudo's.
func (e *exchange) sudoHint(why error, said string) string {
	lower := strings.ToLower(said)
	has := func(text string) bool { return strings.Contains(lower, text) }
	host := e.conn.host
	sudoSpoke := has("sudo") || has("doas") || e.prompts.Load() > 0
	switch {
	case errors.Is(why, errWrongPassword), has("authentication failed"), has("incorrect password"):
		return "the password is incorrect: check `passwd` or `sudo_passwd` in the roster"
	case host.IsBehindCommand() && (has("must have a tty") || host.Doas && has("required")):
		return hintNoTerminal
	case has("must have a tty"):
		return "sudoers has `Defaults requiretty`: set `tty: True` in the roster"
	case host.Doas && has("required"):
		return "doas reads a password only from a terminal: set `passwd` and `tty: True` in the roster, or permit nopass"
	case has("password is required"), has("authentication is required"):
		return "give `passwd` in the roster or --askpass, or allow NOPASSWD in sudoers"
	case e.lacksSudo():
		return "install sudo, name its folder in `set_path`, or log in as that user without `sudo: True`"
	case has("unknown user"), has("sudo: user") && has("not found"):
		return "check `sudo_user` in the roster"
	case host.SudoLogin && has("not available"):
		return hintNoLoginShell
	case host.SudoLogin && has("not allowed"):
		return "under `sudo_login` the rules must let this user run the login shell of " + e.conn.runAs()
	case has("not allowed"), has("not in the sudoers"), has("not permitted"), has("may not run"), has("afraid i can't do that"):
		return "the rules must let this user run /bin/sh, or the program named by `executor` in the roster"
	case host.Executor == "" && sudoSpoke:
		return "check the rules for this user with `sudo -l`"
	}
	return ""
}

// lacksSudo reads the complaints of sh, csh and fish.
func (e *exchange) lacksSudo() bool {
	if !e.become || e.bySu() || e.authorized.Load() {
		return false
	}
	said := strings.ToLower(e.said.String())
	for _, program := range []string{"sudo", "doas"} {
		for _, complaint := range []string{program + ": not found", program + ": command not found", "unknown command: " + program, "not found: " + program} {
			if strings.Contains(said, complaint) {
				return true
			}
		}
	}
	return false
}

// endedBy says why a session has no exit status.
func (e *exchange) endedBy() error {
	if lost := e.conn.link.Lost(); lost != nil && e.Status.Signal == "" {
		return lost
	}
	return errors.New(e.Status.String())
}
