// Package umask reads and sets the process's umask. The system call can only read it by
// setting it, which would give another goroutine's new file the wrong mode. The package
// reads /proc or, on a system whose /proc does not tell, asks a shell.
package umask

import (
	"context"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	shellTime = 10 * time.Second
	// private is taken for the umask when nothing tells it.
	private = 0o077
)

var current struct {
	sync.Mutex
	mask  int
	known bool
}

// Get returns the umask.
func Get() int {
	current.Lock()
	defer current.Unlock()
	if !current.known {
		current.mask, current.known = read("/proc/self/status"), true
	}
	return current.mask
}

// Set changes the umask, and returns the one before.
func Set(mask int) int {
	current.Lock()
	defer current.Unlock()
	current.mask, current.known = mask&0o777, true
	return syscall.Umask(mask) //nolint:forbidigo // This is the one place.
}

func read(statusFile string) int {
	status, _ := os.ReadFile(statusFile) // Linux has the line since 4.7.
	_, text, found := strings.Cut(string(status), "\nUmask:")
	if !found {
		ctx, cancel := context.WithTimeout(context.Background(), shellTime)
		defer cancel()
		said, _ := exec.CommandContext(ctx, "/bin/sh", "-c", "umask").Output() // Silence does not parse.
		text = string(said)
	}
	digits, _, _ := strings.Cut(text, "\n")
	mask, err := strconv.ParseUint(strings.TrimSpace(digits), 8, 9)
	if err != nil {
		return private
	}
	return int(mask)
}
