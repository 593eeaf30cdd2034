package native

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/internal/base/pause"
	"pinch/internal/platform/sshconfig"
)

// client is a link through Go's SSH client.
type client struct {
	transport.Lifetime
	conn         *ssh.Client
	terms        transport.Terms
	socket       *socket
	retired      atomic.Bool // A bastion that fell silent takes no more hosts.
	pacer        *pacer      // Only a bastion has one.
	env          [][2]string
	forwardAgent bool
}

func (t *Transport) newClient(conn *ssh.Client, s *socket, r *route.Route) (*client, error) {
	c := &client{Lifetime: transport.NewLifetime(), conn: conn, terms: r.Terms(), socket: s, env: environment(r.Settings)}
	go func() {
		err := conn.Wait()
		if err == nil || errors.Is(err, io.EOF) {
			err = errors.New("the host closed it")
		}
		c.Close(fmt.Errorf("the connection was lost: %w", err))
	}()
	if interval, count := r.Keepalives(); interval > 0 {
		go c.keepAlive(s, interval, count)
	}
	if r.IsJump {
		c.pacer = newPacer(c.ping)
		return c, nil
	}
	if path := forwardedAgent(r.Settings); path != "" {
		if err := agent.ForwardToRemote(conn, path); err != nil {
			t.shared.Warn("the agent cannot be forwarded: " + err.Error())
		} else {
			c.forwardAgent = true
		}
	}
	watchdog := transport.NewWatchdog(r.Timeout, c.Close)
	defer watchdog.Stop()
	for _, o := range r.Settings.Options {
		if o.Key != "remoteforward" || r.Settings.Bool("clearallforwardings", false) {
			continue
		}
		if err := c.forward(o.Args); err != nil {
			err = fmt.Errorf("%s: RemoteForward %s: %w", o.Origin, o.Text, err)
			if o.Origin == "ssh_options" || r.Settings.Bool("exitonforwardfailure", false) {
				c.Close(err)
				return nil, &transport.Error{Stage: transport.StageStart, Err: err}
			}
			t.shared.Warn(err.Error())
		}
	}
	return c, nil
}

// environment is what SetEnv and SendEnv pass on.
func environment(s *sshconfig.Settings) (env [][2]string) {
	var patterns []string
	for _, o := range s.Options {
		if o.Key == "sendenv" {
			for _, pattern := range o.Args {
				if name, removed := strings.CutPrefix(pattern, "-"); removed {
					pattern = "!" + name
				}
				patterns = append(patterns, pattern)
			}
		}
	}
	for _, pair := range os.Environ() {
		if name, text, _ := strings.Cut(pair, "="); sshconfig.MatchList(patterns, name) {
			env = append(env, [2]string{name, text})
		}
	}
	for _, pair := range s.Option("setenv").Args {
		name, text, _ := strings.Cut(pair, "=")
		text, _ = s.Expand(text) // Resolve has looked for faults.
		env = append(env, [2]string{name, text})
	}
	return env
}

// keepAlive asks a quiet peer for a sign of life, and gives up after count intervals without one.
func (c *client) keepAlive(s *socket, interval time.Duration, count int) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for last, quiet := s.reads.Load(), 0; ; {
		select {
		case <-c.Alive.Done():
			return
		case <-ticker.C:
		}
		if reads := s.reads.Load(); reads != last {
			last, quiet = reads, 0
		}
		quiet++
		if quiet > count {
			c.Close(fmt.Errorf("the connection was lost: no answer to keepalives for %s", interval*time.Duration(count)))
			return
		}
		if quiet == 1 {
			go c.ping()
		}
	}
}

// ping asks for a sign of life, which shows in the socket.
func (c *client) ping() { _, _, _ = c.conn.SendRequest("keepalive@openssh.com", true, nil) }

func (c *client) usable() bool {
	return c.Lost() == nil && !c.retired.Load() && !c.socket.broken.Load()
}

func (c *client) Close(why error) {
	c.Lifetime.Close(why)
	_ = c.conn.Close()
}

func (c *client) Terms() transport.Terms { return c.terms }

// rawModes make a pty pass every byte unchanged from its first moment.
func rawModes() string {
	var modes []byte
	for _, mode := range []byte{
		ssh.ECHO, ssh.ECHONL, ssh.ICANON, ssh.ISIG, ssh.IEXTEN, ssh.OPOST, ssh.IXON, ssh.IXOFF,
		ssh.ICRNL, ssh.INLCR, ssh.IGNCR, ssh.ISTRIP, ssh.PARMRK,
	} {
		modes = append(modes, mode, 0, 0, 0, 0)
	}
	return string(append(modes, 0))
}

func (c *client) Start(ctx context.Context, r transport.Request) (*transport.Process, error) {
	channel, requests, err := c.conn.OpenChannel("session", nil)
	// Under MaxSessions 1 the server may not yet have freed the session before.
	for wait := 5 * time.Millisecond; wait < 2*time.Second; wait *= 2 {
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); !refused || pause.For(ctx, wait) != nil {
			break
		}
		channel, requests, err = c.conn.OpenChannel("session", nil)
	}
	if err != nil {
		return nil, err
	}
	p := &transport.Process{
		Stdin: channel, Stdout: channel, Stderr: channel.Stderr(), Done: make(chan struct{}), Status: transport.ExitStatus{Code: -1},
		CloseStdin: func() { _ = channel.CloseWrite() },
		HangUp:     func() { _ = channel.Close() },
		Interrupt:  func() { _, _ = channel.SendRequest("signal", false, ssh.Marshal(struct{ Name string }{"TERM"})) },
	}
	go collectStatus(p, requests)
	// Only the last request waits for its answer, so they all cost one round trip.
	send := func(name string, payload any) { _, _ = channel.SendRequest(name, false, ssh.Marshal(payload)) }
	name, argument := "subsystem", "sftp"
	if r.Command != "" {
		name, argument = "exec", r.Command
		for _, pair := range c.env {
			send("env", struct{ Name, Value string }{pair[0], pair[1]})
		}
		if c.forwardAgent {
			_, _ = channel.SendRequest("auth-agent-req@openssh.com", false, nil)
		}
	}
	if r.PTY {
		send("pty-req", struct {
			Term                         string
			Columns, Rows, Width, Height uint32
			Modes                        string
		}{Term: "dumb", Columns: 200, Rows: 24, Modes: rawModes()})
	}
	ok, err := channel.SendRequest(name, true, ssh.Marshal(struct{ Argument string }{argument}))
	if err == nil && !ok {
		err = fmt.Errorf("the server refused the %s request", name)
	}
	if err != nil {
		p.HangUp()
		<-p.Done
		return nil, err
	}
	return p, nil
}

func collectStatus(p *transport.Process, requests <-chan *ssh.Request) {
	defer close(p.Done)
	for r := range requests {
		var exit struct{ Code uint32 }
		var signal struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		switch {
		case r.Type == "exit-status" && ssh.Unmarshal(r.Payload, &exit) == nil:
			p.Status.Code = int(min(exit.Code, 255))
		case r.Type == "exit-signal" && ssh.Unmarshal(r.Payload, &signal) == nil:
			p.Status.Signal = transport.Printable(signal.Name)
		case r.WantReply:
			_ = r.Reply(false, nil)
		}
	}
}
