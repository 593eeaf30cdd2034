package testhost

import (
	_ "embed"
	"runtime"
	"sync"
	"testing"

	"pinch/internal/dev/need"
)

//go:embed guest
var guestScript string

// The kinds that run in qemu, with a kernel of their own and no way out. They have the login root alone,
// no Root and no Password, and cannot install packages: the script guest lists what they have.
const (
	// Guest is Debian 13 with Docker, nftables, firewalld and an empty disk.
	Guest Kind = "guest"
	// SELinux is the same with SELinux enforcing.
	SELinux Kind = "selinux"
)

func (k Kind) isGuest() bool { return k == Guest || k == SELinux }

// script returns the script that starts and stops hosts of this kind.
func (k Kind) script() string {
	if k.isGuest() {
		return guestScript
	}
	return containerScript
}

// guestTurn lets one guest run at a time. Several on a small machine are so slow that D-Bus and Docker time out.
var guestTurn sync.Mutex

// awaitEmulator returns when the test may start a guest, or skips it if this machine cannot.
func awaitEmulator(t testing.TB) {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("guests run on amd64")
	}
	need.Program(t, "mke2fs")
	need.Program(t, "qemu-system-x86_64")
	guestTurn.Lock()
	t.Cleanup(guestTurn.Unlock)
}
