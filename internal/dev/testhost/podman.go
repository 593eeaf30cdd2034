package testhost

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"pinch/internal/dev/need"
	"pinch/internal/dev/timed"
)

// chrootScript fills the folder $1 with BusyBox, the program $2, and nothing else: no /dev, /proc, /tmp or /etc.
// It leaves out what signals init, which in a chroot is this machine's.
const chrootScript = `mkdir -p "$1/bin"; cp "$2" "$1/bin/busybox"
for name in $("$2" --list | grep -vxE 'busybox|reboot|halt|poweroff|init'); do ln -s busybox "$1/bin/$name"; done`

// podmanScript starts the container $2 from the folder $1/image. $1/bin/podman is the program $3, with all its state in $1.
const podmanScript = `mkdir "$1/bin"
echo "#!/bin/sh
exec $3 --root $1/storage --runroot $1/run --tmpdir $1/tmp --storage-driver vfs --runtime runc --cgroup-manager cgroupfs --events-backend none \"\$@\"" >"$1/bin/podman"
chmod +x "$1/bin/podman"
mkdir -m 1777 "$1/image/tmp"
mkdir "$1/image/etc"
printf '%s\n' root:x:0:0::/:/bin/sh app:x:1000:1000::/:/bin/sh >"$1/image/etc/passwd"
tar -C "$1/image" -c . | "$1/bin/podman" import -q - localhost/busybox
"$1/bin/podman" run -d --rm --name "$2" --network none --ulimit nofile=1024 --ulimit nproc=4096 localhost/busybox /bin/sleep 3600`

func runScript(t testing.TB, script string, args ...string) {
	t.Helper()
	if out, err := timed.Command(5*time.Minute, "sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

// MakeChroot makes the barest system in dir: a static BusyBox in /bin.
func MakeChroot(t testing.TB, dir string) {
	t.Helper()
	need.Root(t)
	runScript(t, chrootScript, dir, need.Program(t, "busybox"))
}

// StartContainer runs BusyBox under podman for one test, without a network, and with the users root and app.
// It returns a folder for the PATH, whose podman knows that container alone.
func StartContainer(t testing.TB, name string) (bin string) {
	t.Helper()
	need.Root(t)
	need.Program(t, "runc")
	podman := need.Program(t, "podman")
	dir, err := os.MkdirTemp("", "podman") // It refuses a long path.
	if err != nil {
		t.Fatal(err)
	}
	// podman's own clean-up may still be writing there.
	const clean = `read -r _; "$0/bin/podman" rm -af -t 0; for _ in 1 2 3 4 5; do rm -rf --one-file-system "$0" && exit; sleep 1; done; exit 1`
	stop, err := startCleaner("sh", "-c", clean, dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := stop(); err != nil {
			t.Error(err)
		}
	})
	MakeChroot(t, filepath.Join(dir, "image"))
	runScript(t, podmanScript, dir, name, podman)
	return filepath.Join(dir, "bin")
}
