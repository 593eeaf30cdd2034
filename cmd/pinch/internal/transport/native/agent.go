package native

import (
	"cmp"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"pinch/internal/platform/sshconfig"
)

type agentKeys struct{ signers []ssh.Signer }

// agentPath is the agent's socket, or "".
func agentPath(s *sshconfig.Settings) string {
	setting := cmp.Or(s.Get("identityagent"), "SSH_AUTH_SOCK")
	namesVariable := setting == "SSH_AUTH_SOCK" || setting[0] == '$' && !strings.HasPrefix(setting, "${")
	if namesVariable {
		return os.Getenv(strings.TrimPrefix(setting, "$"))
	}
	return strings.Join(s.Paths("identityagent"), " ")
}

// agentSigners lists an agent's keys once, over a connection that all hosts share.
// An agent that failed is asked again, unless it hung.
func (l *login) agentSigners() []ssh.Signer {
	path := agentPath(l.route.Settings)
	if path == "" {
		return nil
	}
	keys, err := l.agents.getIf(path, func() (*agentKeys, error) {
		conn, err := net.Dial("unix", path)
		if err != nil {
			return nil, err
		}
		l.shared.AtClose(func() { _ = conn.Close() })
		signers, err := agent.NewClient(deadlineConn{conn, l.route.Timeout}).Signers()
		return &agentKeys{signers}, err
	}, func(_ *agentKeys, err error) bool { return err == nil || errors.Is(err, os.ErrDeadlineExceeded) })
	if err != nil {
		l.notes = append(l.notes, "the agent does not answer: "+err.Error())
		return nil
	}
	return slices.Clone(keys.signers)
}

// deadlineConn gives each request a deadline, so that a hung agent cannot hang the run.
type deadlineConn struct {
	conn  net.Conn
	limit time.Duration
}

func (c deadlineConn) Read(b []byte) (int, error) { return c.conn.Read(b) }

func (c deadlineConn) Write(b []byte) (int, error) {
	_ = c.conn.SetDeadline(time.Now().Add(c.limit))
	return c.conn.Write(b)
}

func forwardedAgent(s *sshconfig.Settings) string {
	switch setting := s.Get("forwardagent"); {
	case s.Bool("forwardagent", false):
		return agentPath(s)
	case strings.HasPrefix(setting, "$"):
		return os.Getenv(strings.Trim(setting, "${}"))
	case strings.Contains(setting, "/"):
		return s.Paths("forwardagent")[0]
	}
	return ""
}
