// Package relay stands between a client and a server on loopback, for tests and
// benchmarks: it counts what passes, and can delay, slow, stall or cut it.
package relay

import (
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// Relay forwards connections to one port.
type Relay struct {
	Port int
	// Passed counts the bytes in both directions.
	Passed atomic.Int64

	listener net.Listener
	delay    time.Duration
	stalled  atomic.Bool
	era      atomic.Int64 // Connections of an earlier one are dead.
	rate     atomic.Int64
	refusals atomic.Int64

	mu      sync.Mutex
	conns   []net.Conn
	at      int64
	trigger func()
}

// Start listens on a free loopback port. Each direction is delayed by half of roundTrip.
func Start(port int, roundTrip time.Duration) (*Relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{Port: listener.Addr().(*net.TCPAddr).Port, listener: listener, delay: roundTrip / 2}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.connect(client, port)
		}
	}()
	return r, nil
}

func (r *Relay) connect(client net.Conn, port int) {
	if r.refusals.Add(-1) >= 0 {
		client.Close()
		return
	}
	time.Sleep(2 * r.delay) // TCP's own handshake.
	server, err := net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(port))
	if err != nil {
		client.Close()
		return
	}
	r.mu.Lock()
	r.conns = append(r.conns, client, server)
	r.mu.Unlock()
	go r.forward(client, server)
	r.forward(server, client)
}

type packet struct {
	data []byte
	due  time.Time
}

func (r *Relay) forward(from, to net.Conn) {
	era := r.era.Load()
	dead := func() bool { return r.stalled.Load() || r.era.Load() != era }
	inFlight := make(chan packet, 4096)
	go func() {
		defer close(inFlight)
		buffer := make([]byte, 32<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			inFlight <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(r.delay)}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		if rate := r.rate.Load(); rate > 0 {
			time.Sleep(time.Duration(len(p.data)) * time.Second / time.Duration(rate))
		}
		r.count(len(p.data))
		if !dead() {
			_, _ = to.Write(p.data) // A dead peer shows in the other direction.
		}
	}
	if !dead() {
		to.Close()
	}
}

func (r *Relay) count(n int) {
	r.mu.Lock()
	trigger := r.trigger
	if r.Passed.Add(int64(n)) < r.at {
		trigger = nil
	} else {
		r.trigger = nil
	}
	r.mu.Unlock()
	if trigger != nil {
		trigger()
	}
}

// After counts from zero again, and calls trigger once, just before byte n would pass.
func (r *Relay) After(n int64, trigger func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Passed.Store(0)
	r.at, r.trigger = n, trigger
}

// Limit lets each direction of a connection pass that many bytes a second; 0 is no limit.
// The rest waits in the relay, as in a link with deep buffers.
func (r *Relay) Limit(rate int64) { r.rate.Store(rate) }

// Refuse closes the next n connections at once.
func (r *Relay) Refuse(n int64) { r.refusals.Store(n) }

// Stall drops all that arrives, and tells neither side.
func (r *Relay) Stall() { r.stalled.Store(true) }

// Abandon leaves every connection open but dead for good, and lets new ones pass.
func (r *Relay) Abandon() { r.era.Add(1) }

// Cut closes every connection, and lets new ones pass again.
func (r *Relay) Cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.conns = nil
	r.stalled.Store(false)
}

// Close stops the relay.
func (r *Relay) Close() error {
	defer r.Cut()
	return r.listener.Close()
}
