package startup

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// tunnel is the session's input and output, on descriptors that no child inherits.
type tunnel struct {
	in, out *os.File
	job     []byte
}

// EarlyJob is for wire.Accept. It is nil unless the command line has brought the job.
func (t tunnel) EarlyJob() []byte { return t.job }

func (t tunnel) Read(p []byte) (int, error)  { return t.in.Read(p) }
func (t tunnel) Write(p []byte) (int, error) { return t.out.Write(p) }
func (t tunnel) Close() error                { return errors.Join(t.in.Close(), t.out.Close()) }

// takeTunnel moves the session off descriptors 0 to 2, so that no stray write
// can corrupt the stream. Standard error stays where it is a stream of its own.
func takeTunnel() (tunnel, error) {
	replaced := []int{0, 1}
	if term.IsTerminal(0) {
		if _, err := term.MakeRaw(0); err != nil {
			return tunnel{}, err
		}
	}
	if sameFile(1, 2) {
		replaced = append(replaced, 2)
	}
	in, err := move(0, "tunnel input")
	if err != nil {
		return tunnel{}, err
	}
	out, err := move(1, "tunnel output")
	if err != nil {
		return tunnel{}, err
	}
	null, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return tunnel{}, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	defer unix.Close(null)
	for _, fd := range replaced {
		if err := unix.Dup2(null, fd); err != nil {
			return tunnel{}, err
		}
	}
	return tunnel{in: in, out: out}, nil
}

// move copies a descriptor in non-blocking mode, which lets Close end a Read.
func move(fd int, name string) (*os.File, error) {
	moved, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 3)
	if err == nil {
		err = unix.SetNonblock(moved, true)
	}
	if err != nil {
		return nil, err
	}
	// A larger pipe spares a large file most of its wake-ups. What is no pipe refuses.
	const setPipeSize, pipeBytes = 1031, 256 << 10 // F_SETPIPE_SZ, which only Linux has.
	_, _ = unix.FcntlInt(uintptr(moved), setPipeSize, pipeBytes)
	return os.NewFile(uintptr(moved), name), nil
}

func sameFile(a, b int) bool {
	var statA, statB unix.Stat_t
	return unix.Fstat(a, &statA) == nil && unix.Fstat(b, &statB) == nil && statA.Dev == statB.Dev && statA.Ino == statB.Ino
}
