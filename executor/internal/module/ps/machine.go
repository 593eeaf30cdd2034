package ps

import (
	"context"
	"encoding/binary"
	"errors"
	"io/fs"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/strftime"
	"pinch/internal/lang/value"
)

// reading reads the machine. get_pid_list lists the processes, get_users the logins that utmp has, and num_cpus counts
// the processors that are online. virtual_memory, swap_memory and total_physical_memory give sizes in bytes.
//
//	ps.get_pid_list
//
//	ps.get_users
//
//	ps.num_cpus
//
//	ps.virtual_memory
//
//	ps.swap_memory
//
//	ps.total_physical_memory
type reading struct{ read func() (value.Value, error) }

func (f reading) Run(context.Context, *host.Host) (value.Value, error) { return f.read() }

func pidList() (value.Value, error) {
	all, err := processes()
	return pidsOf(all), err
}

// percent has one decimal.
func percent(part, whole int64) float64 {
	if whole <= 0 {
		return 0
	}
	return math.Round(1000*float64(part)/float64(whole)) / 10
}

// memoryInfo returns /proc/meminfo in bytes.
func memoryInfo() (map[string]int64, error) {
	info, err := table("/proc/meminfo")
	sizes := map[string]int64{}
	for name, words := range info {
		sizes[name] = number(words, 0) * 1024
	}
	return sizes, err
}

func totalMemory() (value.Value, error) {
	m, err := memoryInfo()
	return m["MemTotal"], err
}

func virtualMemory() (value.Value, error) {
	m, err := memoryInfo()
	total, cached := m["MemTotal"], m["Cached"]+m["SReclaimable"]
	available, isKnown := m["MemAvailable"]
	if !isKnown {
		available = m["MemFree"] + m["Buffers"] + cached
	}
	return value.DictOf("total", total, "available", available, "percent", percent(total-available, total), "used", total-available,
		"free", m["MemFree"], "active", m["Active"], "inactive", m["Inactive"], "buffers", m["Buffers"], "cached", cached,
		"shared", m["Shmem"], "slab", m["Slab"]), err
}

func swapMemory() (value.Value, error) {
	m, err := memoryInfo()
	counts, countsErr := table("/proc/vmstat")
	total, free, page := m["SwapTotal"], m["SwapFree"], int64(os.Getpagesize())
	return value.DictOf("total", total, "used", total-free, "free", free, "percent", percent(total-free, total),
		"sin", number(counts["pswpin"], 0)*page, "sout", number(counts["pswpout"], 0)*page), errors.Join(err, countsErr)
}

func bootSeconds() (int64, error) {
	stat, err := table("/proc/stat")
	return number(stat["btime"], 0), err
}

// bootTime returns when the host started, in seconds since 1970.
//
//	ps.boot_time
type bootTime struct {
	Format string `arg:"time_format"` // Return it as text instead, in this format of strftime.
}

func (f bootTime) Run(context.Context, *host.Host) (value.Value, error) {
	boot, err := bootSeconds()
	if f.Format == "" {
		return boot, err
	}
	return strftime.Format(time.Unix(boot, 0), f.Format), err
}

// cpuRows returns the ticks of each processor, or one row with their sums.
func cpuRows(perCPU bool) ([][]string, error) {
	all, err := rows("/proc/stat")
	var found [][]string
	for _, words := range all {
		if strings.HasPrefix(words[0], "cpu") && perCPU == (words[0] != "cpu") {
			found = append(found, words[1:])
		}
	}
	if err == nil && len(found) == 0 {
		err = errors.New("/proc/stat lists no processor")
	}
	return found, err
}

func cpuCount() (value.Value, error) {
	all, err := cpuRows(true)
	return len(all), err
}

// cpuTimes returns the seconds that the processors have spent on each kind of work.
//
//	ps.cpu_times
type cpuTimes struct {
	PerCPU bool `arg:"per_cpu"` // Return a list, with an item for each processor.
}

func (f cpuTimes) Run(context.Context, *host.Host) (value.Value, error) {
	all, err := cpuRows(f.PerCPU)
	var results []value.Value
	for _, ticks := range all {
		times := value.NewDict()
		for i, name := range strings.Fields("user nice system idle iowait irq softirq steal guest guest_nice") {
			times.Set(name, seconds(number(ticks, i)))
		}
		results = append(results, times)
	}
	if err != nil || f.PerCPU {
		return results, err
	}
	return results[0], nil
}

// cpuPercent returns how busy the processors are over an interval.
//
//	ps.cpu_percent interval=1
type cpuPercent struct {
	Interval time.Duration `arg:"interval" default:"0.1"` // The seconds to measure for.
	PerCPU   bool          `arg:"per_cpu"`                // Return a list, with an item for each processor.
}

func busyPercent(before, after []string) float64 {
	// The ticks for guests, which follow these kinds, are counted in user and nice too.
	const idle, ioWait, kinds = 3, 4, 8
	var busy, total int64
	for kind := range kinds {
		ticks := max(0, number(after, kind)-number(before, kind))
		total += ticks
		if kind != idle && kind != ioWait {
			busy += ticks
		}
	}
	return percent(busy, total)
}

func (f cpuPercent) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	before, err := cpuRows(f.PerCPU)
	if err = errors.Join(err, h.Sleep(ctx, f.Interval)); err != nil {
		return nil, err
	}
	after, err := cpuRows(f.PerCPU)
	var results []value.Value
	for i := range min(len(before), len(after)) {
		results = append(results, busyPercent(before[i], after[i]))
	}
	if err != nil || f.PerCPU {
		return results, err
	}
	return results[0], nil
}

func logins() (value.Value, error) {
	records, err := os.ReadFile("/var/run/utmp")
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // Newer systems keep none.
	}
	// Most processors keep the layout that 32-bit programs have.
	hasWideTimes := slices.Contains([]string{"arm64", "s390x", "loong64"}, runtime.GOARCH)
	const userProcess = 7
	size, order := 384, binary.NativeEndian
	if hasWideTimes {
		size = 400
	}
	found := value.NewList()
	for ; len(records) >= size; records = records[size:] {
		if order.Uint16(records) != userProcess {
			continue
		}
		text := func(from, to int) string {
			field, _, _ := strings.Cut(string(records[from:to]), "\x00")
			return field
		}
		started := float64(order.Uint32(records[340:]))
		if hasWideTimes {
			started = float64(order.Uint64(records[344:]))
		}
		found.Append(value.DictOf("name", text(44, 76), "terminal", text(8, 40), "host", text(76, 332),
			"started", started, "pid", int64(order.Uint32(records[4:]))))
	}
	return found, err
}
