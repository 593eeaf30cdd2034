package dial

import (
	"fmt"
	"sync"
	"testing"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
	"pinch/roster"
)

// Go's client logs in once for a host, and ssh once for each session.
func TestHostsOfOneDialerUseDifferentTransports(t *testing.T) {
	need.Program(t, "ssh")
	for name, c := range map[string]struct {
		option string
		choose func(*Dialer, roster.Host) transport.Transport
	}{
		"where Go's client cannot serve": {option: "CheckHostIP=yes"},
		"by choice": {option: "CheckHostIP=no", choose: func(d *Dialer, host roster.Host) transport.Transport {
			return map[string]transport.Transport{"a": d.native, "b": d.openSSH}[host.ID]
		}},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := testhost.StartSSHD(t), testhost.StartSSHD(t)
			f := setUp(t, a.Roster("a")+b.Roster("b", options(b, c.option)))
			if c.choose != nil {
				f.transportFor = func(host roster.Host) transport.Transport { return c.choose(f.Dialer, host) }
			}
			var hosts sync.WaitGroup
			for _, host := range f.hosts {
				hosts.Go(func() {
					if _, err := f.start(host); err != nil {
						t.Error(err)
					}
				})
			}
			hosts.Wait()
			equal(t, fmt.Sprint(a.Logins(), a.Sessions()), "1 3")
			equal(t, fmt.Sprint(b.Logins(), b.Sessions()), "3 3")
		})
	}
}
