package transport

import (
	"context"
	"errors"
	"io"
	"strconv"
)

// link runs sessions on one host, through Go's client or the system's ssh.
type link interface {
	start(ctx context.Context, r request) (*process, error)
	// close ends the link and with it every blocked read and write. why is what lost then returns.
	close(why error)
	// lost is nil while the link is up.
	lost() error
}

// request is a command, or else the SFTP subsystem.
type request struct {
	command string
	pty     bool
}

// process is one session.
type process struct {
	stdin          io.Writer
	stdout, stderr io.Reader
	closeStdin     func()
	// hangUp ends the session, and interrupt also asks the server to end the command. Both may block.
	hangUp, interrupt func()
	// done is closed when the session is wholly over; then status is set.
	done   chan struct{}
	status exitStatus
}

type exitStatus struct {
	code   int // -1 when the host gave none.
	signal string
}

func (s exitStatus) String() string {
	switch {
	case s.signal != "":
		return "killed by signal " + s.signal
	case s.code < 0:
		return "no exit status"
	}
	return "exit status " + strconv.Itoa(s.code)
}

var errClosed = errors.New("the connection was closed")
