package initsys

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"pinch/executor/internal/system/proc"
)

// BootID returns the name that the kernel, or a container's manager, has given this start of the machine.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", fmt.Errorf("the host does not tell one boot from another: %w", err)
	}
	return strings.TrimSpace(string(id)), nil
}

// BootAge returns how long ago the first process started. In a container that is less than the kernel's uptime.
func BootAge() (time.Duration, error) {
	// starttime is the 22nd field of a process's stat, and the 20th after its name.
	const startField, ticksPerSecond = 19, 100
	text, err := os.ReadFile("/proc/uptime")
	if err != nil {
		return 0, err
	}
	first, _, _ := strings.Cut(string(text), " ")
	seconds, err := strconv.ParseFloat(first, 64)
	stat, _ := os.ReadFile("/proc/1/stat") // Under hidepid there is only the uptime.
	if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > startField {
		// lxcfs shows a container its own uptime, which may then be the smaller.
		if ticks, _ := strconv.ParseFloat(fields[startField], 64); ticks/ticksPerSecond <= seconds {
			seconds -= ticks / ticksPerSecond
		}
	}
	return time.Duration(seconds * float64(time.Second)), err
}

// IsStarting reports whether systemd is still bringing the services up.
func IsStarting(ctx context.Context) bool {
	if !SystemdRuns() {
		return false
	}
	// Its status only repeats what it prints, and it prints nothing until it can be asked.
	said, _ := proc.Command{Argv: []string{"systemctl", "is-system-running"}, Timeout: 10 * time.Second}.Run(ctx)
	phase := strings.TrimSpace(said.Stdout)
	return phase == "initializing" || phase == "starting"
}
