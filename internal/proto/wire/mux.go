package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

const (
	// The executor receives files, so its window is more than SSH's own 2 MB. The
	// controller's is small: windows count against its memory, for every host.
	executorWindow   = 4 << 20
	controllerWindow = 1 << 20

	// maxRequests is how many requests of one executor are served at once, and
	// how many more may wait.
	maxRequests = 8
)

func muxConfig(window uint32) *yamux.Config {
	config := yamux.DefaultConfig()
	// A busy or distant peer is not a dead one: a heartbeat tells them apart.
	config.EnableKeepAlive = false
	config.ConnectionWriteTimeout = 24 * time.Hour
	config.StreamOpenTimeout = 0
	config.MaxStreamWindowSize = window
	config.AcceptBacklog = maxRequests
	config.LogOutput = io.Discard
	return config
}

// pingFilter refuses yamux's pings, which we never send. yamux answers each in a
// goroutine of its own, so a peer that pings and does not read would fill our memory.
type pingFilter struct {
	io.ReadWriteCloser
	header []byte // Of the frame that is arriving.
	body   uint32 // What is left of its data.
}

func (p *pingFilter) Read(buffer []byte) (int, error) {
	const headerSize, typeData, typePing = 12, 0, 2
	n, err := p.ReadWriteCloser.Read(buffer)
	for rest := buffer[:n]; len(rest) > 0; {
		skipped := min(uint32(len(rest)), p.body)
		p.body, rest = p.body-skipped, rest[skipped:]
		taken := min(len(rest), headerSize-len(p.header))
		p.header, rest = append(p.header, rest[:taken]...), rest[taken:]
		if len(p.header) < headerSize {
			break
		}
		switch p.header[1] {
		case typePing:
			return 0, errors.New("the executor sent a ping")
		case typeData:
			p.body = binary.BigEndian.Uint32(p.header[8:])
		}
		p.header = p.header[:0]
	}
	return n, err
}

// hello is the first message each way. Its layout never changes.
type hello struct{ Protocol int }

// cancel asks the executor to stop its job and report what is done.
type cancel struct{ Reason string }
