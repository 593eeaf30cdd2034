package startup

import (
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// guestNonce needs no secrecy: nothing but the guest writes to its pipe.
const guestNonce = "guest"

// GuestIsReady reports whether the first line of a process that RunGuest started says that its tunnel is open.
func GuestIsReady(line string) bool { return strings.HasPrefix(line, Marker(guestNonce)+Ready+" ") }

// RunGuest runs another process of this executor for one job, in the same work folder. When ctx ends, that job is told to stop.
func (a *Accepted) RunGuest(ctx context.Context, tunnel io.ReadWriter, stderr io.Writer) error {
	program, err := os.Executable()
	if err != nil { // A chroot may have no /proc.
		program = a.program
	}
	guest := exec.CommandContext(ctx, program, "nonce="+guestNonce, "dir="+a.WorkDir)
	guest.Cancel = func() error { return guest.Process.Signal(syscall.SIGTERM) }
	guest.Stdout, guest.Stderr = tunnel, stderr
	input, err := guest.StdinPipe()
	if err != nil {
		return err
	}
	if err := guest.Start(); err != nil {
		return err
	}
	// Wait would wait for a Stdin's end, though the process has died.
	go func() {
		_, _ = io.Copy(input, tunnel)
		input.Close()
	}()
	return guest.Wait()
}
