package transport

import (
	"slices"
	"strings"
)

// sshFailed is the exit status of the system's ssh when it has none of the command's.
const sshFailed = 255

// saysCut reads what the system's ssh has printed, which tells only in words.
func saysCut(said string) bool {
	signs := []string{"Connection closed by ", "Connection reset by ", "closed by remote host", "client_loop: ", "Timeout, server ", "Received disconnect from "}
	return slices.ContainsFunc(signs, func(words string) bool { return strings.Contains(said, words) })
}

// wasCut reports whether a session that is over has ended with its connection, and not with its program.
func (e *exchange) wasCut() bool {
	if e.Unreached != nil && e.Status.Code == sshFailed {
		return saysCut(e.said.String())
	}
	return e.Status.Code < 0 && e.Status.Signal == ""
}

// IsCut reports, after Diagnosis, whether it is the connection that has ended, and not the executor.
func (s *Session) IsCut() bool {
	select {
	case <-s.done:
		return s.e.wasCut()
	default:
		return s.e.conn.IsLost()
	}
}
