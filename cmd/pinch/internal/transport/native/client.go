package transport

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

	"pinch/internal/platform/sshconfig"
)

// client is a link through Go's SSH client.
type client struct {
	*ssh.Client
	socket       *socket
	retired      atomic.Bool // A bastion that fell silent takes no more hosts.
	pacer        *pacer      // Only a bastion has one.
	alive        context.Context
	end          context.CancelCauseFunc
	env          [][2]string
	forwardAgent bool
}

func (d *Dialer) newClient(conn *ssh.Client, s *socket, r *route) (*client, error) {
	c := &client{Client: conn, socket: s, env: environment(r.settings)}
	c.alive, c.end = context.WithCancelCause(context.Background())
	go func() {
		err := conn.Wait()
		if err == nil || errors.Is(err, io.EOF) {
			err = errors.New("the host closed it")
		}
		c.close(fmt.Errorf("the connection was lost: %w", err))
	}()
	if interval, count := r.keepalives(); interval > 0 {
		go c.keepAlive(s, interval, count)
	}
	if r.isJump {
		c.pacer = newPacer(c.ping)
		return c, nil
	}
	if path := forwardedAgent(r.settings); path != "" {
		if err := agent.ForwardToRemote(conn, path); err != nil {
			d.warn("the agent cannot be forwarded: " + err.Error())
		} else {
			c.forwardAgent = true
		}
	}
	dog := newWatchdog(r.timeout, c.close)
	defer dog.stop()
	for _, o := range r.settings.Options {
		if o.Key != "remoteforward" || r.settings.Bool("clearallforwardings", false) {
			continue
		}
		if err := c.forward(o.Args); err != nil {
			err = fmt.Errorf("%s: RemoteForward %s: %w", o.Origin, o.Text, err)
			if o.Origin == "ssh_options" || r.settings.Bool("exitonforwardfailure", false) {
				c.close(err)
				return nil, &Error{Stage: StageStart, Err: err}
			}
			d.warn(err.Error())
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
	for last, quiet := s.heard.Load(), 0; ; {
		select {
		case <-c.alive.Done():
			return
		case <-ticker.C:
		}
		if heard := s.heard.Load(); heard != last {
			last, quiet = heard, 0
		}
		if quiet++; quiet > count {
			c.close(fmt.Errorf("the connection was lost: no answer to keepalives for %s", interval*time.Duration(count)))
			return
		}
		if quiet == 1 {
			go c.ping()
		}
	}
}

// ping asks for a sign of life, which shows in the socket.
func (c *client) ping() { _, _, _ = c.SendRequest("keepalive@openssh.com", true, nil) }

func (c *client) usable() bool {
	return c.lost() == nil && !c.retired.Load() && !c.socket.broken.Load()
}

func (c *client) close(why error) {
	if why == nil {
		why = errClosed
	}
	c.end(why)
	_ = c.Close()
}

func (c *client) lost() error { return context.Cause(c.alive) }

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

func (c *client) start(ctx context.Context, r request) (*process, error) {
	channel, requests, err := c.OpenChannel("session", nil)
	// Under MaxSessions 1 the server may not yet have freed the session before.
	for wait := 5 * time.Millisecond; wait < 2*time.Second; wait *= 2 {
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); !refused || pause(ctx, wait) != nil {
			break
		}
		channel, requests, err = c.OpenChannel("session", nil)
	}
	if err != nil {
		return nil, err
	}
	p := &process{
		stdin: channel, stdout: channel, stderr: channel.Stderr(), done: make(chan struct{}), status: exitStatus{code: -1},
		closeStdin: func() { _ = channel.CloseWrite() },
		hangUp:     func() { _ = channel.Close() },
		interrupt:  func() { _, _ = channel.SendRequest("signal", false, ssh.Marshal(struct{ Name string }{"TERM"})) },
	}
	go p.collectStatus(requests)
	// Only the last request waits for its answer, so they all cost one round trip.
	send := func(name string, payload any) { _, _ = channel.SendRequest(name, false, ssh.Marshal(payload)) }
	name, argument := "subsystem", "sftp"
	if r.command != "" {
		name, argument = "exec", r.command
		for _, pair := range c.env {
			send("env", struct{ Name, Value string }{pair[0], pair[1]})
		}
		if c.forwardAgent {
			_, _ = channel.SendRequest("auth-agent-req@openssh.com", false, nil)
		}
	}
	if r.pty {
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
		p.hangUp()
		<-p.done
		return nil, err
	}
	return p, nil
}

func (p *process) collectStatus(requests <-chan *ssh.Request) {
	defer close(p.done)
	for r := range requests {
		var exit struct{ Code uint32 }
		var signal struct {
			Name string
			Rest []byte `ssh:"rest"`
		}
		switch {
		case r.Type == "exit-status" && ssh.Unmarshal(r.Payload, &exit) == nil:
			p.status.code = int(min(exit.Code, 255))
		case r.Type == "exit-signal" && ssh.Unmarshal(r.Payload, &signal) == nil:
			p.status.signal = printable(signal.Name)
		case r.WantReply:
			_ = r.Reply(false, nil)
		}
	}
}
