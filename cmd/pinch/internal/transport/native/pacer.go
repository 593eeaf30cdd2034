package native

import (
	"net"
	"sync"
	"time"
)

const (
	// smallWrite passes at once: logins, keepalives and signs of life.
	smallWrite = 4 << 10

	firstWindow, minWindow, maxWindow = 256 << 10, 64 << 10, 64 << 20
	// The window doubles while it drains faster than this, and halves when it takes twice as long.
	targetDelay = time.Second
)

// A pacer bounds the bytes that are on their way to a bastion. SSH lets each
// host send 2 MB ahead, so on a slow link one's upload would keep all the others
// waiting past their timeouts. The answer to a ping shows what has arrived.
type pacer struct {
	ping func()
	turn chan struct{} // Waiting writers queue here, in order.

	mu                    sync.Mutex
	drained               *sync.Cond
	sent, arrived, window int64
	pinging               bool
}

// newPacer takes a ping that also returns when the connection ends.
func newPacer(ping func()) *pacer {
	p := &pacer{ping: ping, turn: make(chan struct{}, 1)}
	p.drained = sync.NewCond(&p.mu)
	// A server that answers no pings is never paced.
	go func() {
		ping()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.window = firstWindow
	}()
	return p
}

// admit waits until n more bytes may be sent.
func (p *pacer) admit(n int) {
	p.turn <- struct{}{}
	defer func() { <-p.turn }()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.window == 0 {
		return
	}
	for p.sent-p.arrived > p.window {
		p.drained.Wait()
	}
	p.sent += int64(n)
	if !p.pinging && p.halfFull() {
		p.pinging = true
		go p.measure()
	}
}

func (p *pacer) halfFull() bool { return p.sent-p.arrived > p.window/2 }

func (p *pacer) measure() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.halfFull() {
		before, started := p.sent, time.Now()
		p.mu.Unlock()
		p.ping()
		p.mu.Lock()
		p.arrived = before
		if took := time.Since(started); took < targetDelay {
			p.window = min(2*p.window, maxWindow)
		} else if took > 2*targetDelay {
			p.window = max(p.window/2, minWindow)
		}
		p.drained.Broadcast()
	}
	p.pinging = false
}

// paced is one host's stream through a bastion.
type paced struct {
	net.Conn
	pacer *pacer
}

func (c paced) Write(p []byte) (int, error) {
	if len(p) > smallWrite {
		c.pacer.admit(len(p))
	}
	return c.Conn.Write(p)
}
