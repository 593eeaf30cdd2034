package testhost

import (
	"context"
	_ "embed"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"pinch/internal/dev/need"
)

//go:embed selinux-guest
var guestScript string

// RunWithSELinux boots Debian 13 with SELinux enforcing in qemu, with no network and a copy of dir
// at /mnt. It runs /mnt/run in a login of root's and returns the output. The image is built once.
func RunWithSELinux(t testing.TB, dir string) string {
	t.Helper()
	need.Root(t)
	need.Program(t, "mmdebstrap")
	need.Program(t, "mke2fs")
	qemu := need.Program(t, "qemu-system-x86_64")
	image := filepath.Join(topDir(), fmt.Sprintf("selinux-%08x", crc32.ChecksumIEEE([]byte(guestScript))))
	scratch := t.TempDir()
	// The limit only turns a hang into a failure.
	ctx, cancel := context.WithTimeout(context.Background(), 40*time.Minute)
	defer cancel()
	for _, argv := range [][]string{
		{"bash", "-c", guestScript, "selinux-guest", image},
		{"tar", "cf", scratch + "/data.img", "-C", dir, "."},
		{
			qemu, "-accel", "kvm", "-accel", "tcg", "-m", "1024", "-nic", "none", "-display", "none", "-no-reboot",
			"-kernel", image + "/kernel", "-initrd", image + "/initrd", "-append", "root=/dev/vda rw console=ttyS0 security=selinux panic=1 quiet",
			"-drive", "if=virtio,format=raw,snapshot=on,file=" + image + "/root.img", "-drive", "if=virtio,format=raw,file=" + scratch + "/data.img",
			"-serial", "file:" + scratch + "/console", "-serial", "file:" + scratch + "/output",
		},
	} {
		command := exec.CommandContext(ctx, argv[0], argv[1:]...)
		command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
		if said, err := command.CombinedOutput(); err != nil {
			console, _ := os.ReadFile(scratch + "/console")
			t.Fatalf("%s: %v\n%s%s", argv[0], err, said, console)
		}
	}
	output, err := os.ReadFile(scratch + "/output")
	must(t, err)
	return strings.ReplaceAll(string(output), "\r\n", "\n")
}
