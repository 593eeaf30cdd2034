package ps

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
)

// diskUsage returns the total, used and free bytes of a file system, and the percent that is used.
//
//	ps.disk_usage /var
type diskUsage struct {
	Path string `arg:"path,required"` // Any path on it.
}

func usageOf(path string) (*value.Dict, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	size := func(blocks uint64) int64 { return int64(blocks * uint64(fs.Bsize)) }
	// As for df, what is reserved for root is neither used nor free.
	used, free := size(fs.Blocks-fs.Bfree), size(fs.Bavail)
	return value.DictOf("total", size(fs.Blocks), "used", used, "free", free, "percent", percent(used, used+free)), nil
}

func (f diskUsage) Run(context.Context, *host.Host) (value.Value, error) { return usageOf(f.Path) }

// partitions lists the device, mountpoint, fstype and opts of what is mounted. disk_partition_usage adds what
// ps.disk_usage gives.
//
//	ps.disk_partitions
//
//	ps.disk_partition_usage
type partitions struct {
	withUsage bool
	All       bool `arg:"all"` // Also list the file systems that have no device, such as proc.
}

func (f partitions) Run(context.Context, *host.Host) (value.Value, error) {
	// This file starts a line with its type only if that has a device, and otherwise with "nodev".
	types, typesErr := table("/proc/filesystems")
	mounts, err := rows("/proc/self/mounts")
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	found := value.NewList()
	for _, words := range mounts {
		if len(words) < 4 {
			continue
		}
		device, point, fstype := unescape(words[0]), unescape(words[1]), words[2]
		if device == "none" {
			device = ""
		}
		_, hasDevice := types[fstype]
		isDisk := device != "" && (hasDevice || fstype == "zfs")
		if !isDisk && !f.All {
			continue
		}
		partition := value.DictOf("device", device, "mountpoint", point, "fstype", fstype, "opts", words[3])
		if f.withUsage {
			usage, err := usageOf(point)
			if err != nil {
				return nil, err
			}
			partition.Update(usage)
		}
		found.Append(partition)
	}
	return found, errors.Join(err, typesErr)
}

// A counter is a column of a table in /proc.
type counter struct {
	name   string
	column int
	unit   int64
}

// totals sums counters over the rows. Without rows it returns False.
func totals(all [][]string, counters []counter) value.Value {
	if len(all) == 0 {
		return false
	}
	sums := value.NewDict()
	for _, c := range counters {
		var sum int64
		for _, words := range all {
			sum += number(words, c.column) * c.unit
		}
		sums.Set(c.name, sum)
	}
	return sums
}

// networkCounters returns the bytes, packets, errors and drops of all network interfaces together.
//
//	ps.network_io_counters eth0
type networkCounters struct {
	Interface string `arg:"interface"` // Only this one's, or False if there is none.
}

func (f networkCounters) Run(context.Context, *host.Host) (value.Value, error) {
	text, err := os.ReadFile("/proc/net/dev")
	var chosen [][]string
	for line := range strings.Lines(string(text)) {
		name, counts, isRow := strings.Cut(strings.TrimSpace(line), ":")
		if isRow && (f.Interface == "" || f.Interface == name) {
			chosen = append(chosen, strings.Fields(counts))
		}
	}
	return totals(chosen, []counter{
		{"bytes_sent", 8, 1}, {"bytes_recv", 0, 1}, {"packets_sent", 9, 1}, {"packets_recv", 1, 1},
		{"errin", 2, 1}, {"errout", 10, 1}, {"dropin", 3, 1}, {"dropout", 11, 1},
	}), err
}

// diskCounters returns the reads and writes of all disks together, with their bytes and milliseconds.
//
//	ps.disk_io_counters sda1
type diskCounters struct {
	Device string `arg:"device"` // Only this disk's or partition's, or False if there is none.
}

func (f diskCounters) includes(device string) bool {
	if f.Device != "" {
		return f.Device == device
	}
	// Partitions are not listed there, and their disks count them already.
	_, err := os.Stat("/sys/block/" + strings.ReplaceAll(device, "/", "!"))
	return err == nil
}

func (f diskCounters) Run(context.Context, *host.Host) (value.Value, error) {
	all, err := rows("/proc/diskstats")
	var chosen [][]string
	for _, words := range all {
		if len(words) > 3 && f.includes(words[2]) {
			chosen = append(chosen, words[3:])
		}
	}
	const sector = 512
	return totals(chosen, []counter{
		{"read_count", 0, 1}, {"write_count", 4, 1}, {"read_bytes", 2, sector}, {"write_bytes", 6, sector},
		{"read_time", 3, 1}, {"write_time", 7, 1}, {"read_merged_count", 1, 1}, {"write_merged_count", 5, 1}, {"busy_time", 9, 1},
	}), err
}
