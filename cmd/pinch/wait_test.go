package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pinch/internal/dev/relay"
	"pinch/internal/dev/testhost"
)

// A host that is being made may restart its sshd, or reboot, while the first job is starting.
func TestWaitOutlastsACutBeforeTheJob(t *testing.T) {
	for _, transport := range []string{"native", "openssh"} {
		for _, bytes := range []int64{3000, 4500, 1 << 20} {
			t.Run(fmt.Sprint(transport, "/", bytes), func(t *testing.T) {
				t.Parallel()
				server, s := testhost.StartSSHD(t), newSite(t)
				way, err := relay.Start(server.Port, 0)
				if err != nil {
					t.Fatal(err)
				}
				defer way.Close()
				known, err := os.ReadFile(server.KnownHosts)
				if err != nil {
					t.Fatal(err)
				}
				s.write(t, "known", strings.ReplaceAll(string(known), fmt.Sprint(server.Port), fmt.Sprint(way.Port)))
				s.write(t, "roster", server.Roster("h", fmt.Sprint("port: ", way.Port), "ssh_options: [UserKnownHostsFile="+s.dir+"/known]"))
				s.write(t, "master", "cachedir: cache\n")
				cut := make(chan struct{})
				way.After(bytes, func() {
					way.Cut()
					close(cut)
				})
				returns, status := s.pinch(t, "ssh", "h", "test.ping", "--wait=60", "--transport="+transport)
				if status != 0 {
					t.Errorf("status %d: %v", status, returns.At("h"))
				}
				select {
				case <-cut:
				default:
					t.Error("the connection was never cut")
				}
			})
		}
	}
}
