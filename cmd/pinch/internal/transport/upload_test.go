package transport

import (
	"testing"
	"time"
)

func TestUploadWindowFillsALinkAndNoMore(t *testing.T) {
	const write, gigabit, sshWindow = 32 << 10, 125e6, 2 << 20
	for _, roundTrip := range []time.Duration{0, time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond, time.Minute} {
		onTheWire := min(int(gigabit*min(roundTrip.Seconds(), 1)), sshWindow)
		if inFlight := uploadWindow(roundTrip) * write; inFlight < onTheWire || inFlight > onTheWire+10*write {
			t.Errorf("at %s, %d bytes are on their way, and the link holds %d", roundTrip, inFlight, onTheWire)
		}
	}
}
