package transport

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
	switch setting := cmp.Or(s.Get("identityagent"), "SSH_AUTH_SOCK"); {
	case setting == "SSH_AUTH_SOCK" || setting[0] == '$' && !strings.HasPrefix(setting, "${"):
		return os.Getenv(strings.TrimPrefix(setting, "$"))
	default:
		return strings.Join(s.Paths("identityagent"), " ")
	}
}

// agentSigners lists an agent's keys once, over a connection that all hosts share.
// An agent that failed is asked again, unless it hung.
func (l *login) agentSigners() []ssh.Signer {
	path := agentPath(l.route.settings)
	if path == "" {
		return nil
	}
	keys, err := l.dialer.agents.getIf(path, func() (*agentKeys, error) {
		conn, err := net.Dial("unix", path)
		if err != nil {
			return nil, err
		}
		l.dialer.atClose(func() { _ = conn.Close() })
		signers, err := agent.NewClient(patient{conn, l.route.timeout}).Signers()
		return &agentKeys{signers}, err
	}, func(_ *agentKeys, err error) bool { return err == nil || errors.Is(err, os.ErrDeadlineExceeded) })
	if err != nil {
		l.notes = append(l.notes, "the agent does not answer: "+err.Error())
		return nil
	}
	return slices.Clone(keys.signers)
}

// patient gives each request a deadline, so that a hung agent cannot hang the run.
type patient struct {
	conn  net.Conn
	limit time.Duration
}

func (p patient) Read(b []byte) (int, error) { return p.conn.Read(b) }

func (p patient) Write(b []byte) (int, error) {
	_ = p.conn.SetDeadline(time.Now().Add(p.limit))
	return p.conn.Write(b)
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
