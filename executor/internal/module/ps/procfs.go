package ps

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pinch/executor/internal/system/account"
)

// ticksPerSecond is the unit of the times in /proc, which is the same on every processor that we run on.
const ticksPerSecond = 100

// The places in /proc/PID/stat, counted from the one after the name.
const (
	statParent    = 1
	statUserTime  = 11
	statSysTime   = 12
	statNice      = 16
	statThreads   = 17
	statStart     = 19
	statProcessor = 36
	statIOWait    = 39
)

// number reads one of a row's words. One that this kernel does not give is 0.
func number(words []string, at int) int64 {
	if at >= len(words) {
		return 0
	}
	n, _ := strconv.ParseInt(words[at], 10, 64)
	return n
}

func seconds(ticks int64) float64 { return float64(ticks) / ticksPerSecond }

// rows returns the words of each line of a file that has any.
func rows(path string) ([][]string, error) {
	text, err := os.ReadFile(path)
	var all [][]string
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 0 {
			all = append(all, words)
		}
	}
	return all, err
}

// table returns a file's rows by their first word, which loses its colon.
func table(path string) (map[string][]string, error) {
	all, err := rows(path)
	byName := map[string][]string{}
	for _, words := range all {
		byName[strings.TrimSuffix(words[0], ":")] = words[1:]
	}
	return byName, err
}

// A process is what /proc/PID/stat said at one moment. It may end at any time, and what is read of it later is then empty.
type process struct {
	pid  int
	comm string
	stat []string
}

func parseStat(pid int, text string) (process, bool) {
	// The name may itself hold spaces and brackets.
	start, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if start < 0 || end < start {
		return process{}, false
	}
	p := process{pid: pid, comm: text[start+1 : end], stat: strings.Fields(text[end+1:])}
	return p, len(p.stat) > statStart
}

func find(pid int) (process, bool) { return parseStat(pid, process{pid: pid}.read("stat")) }

// processes lists them all, by PID.
func processes() ([]process, error) {
	entries, err := os.ReadDir("/proc")
	var pids []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	var all []process
	for _, pid := range pids {
		if p, found := find(pid); found {
			all = append(all, p)
		}
	}
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("/proc lists no process: %w", os.ErrNotExist)
	}
	return all, err
}

func (p process) path(file string) string { return fmt.Sprintf("/proc/%d/%s", p.pid, file) }

func (p process) read(file string) string {
	text, _ := os.ReadFile(p.path(file))
	return string(text)
}

// list reads a file whose items end in a zero byte.
func (p process) list(file string) []string {
	text := strings.TrimRight(p.read(file), "\x00")
	if text == "" {
		return nil
	}
	return strings.Split(text, "\x00")
}

// name restores from the command line what the kernel has cut off.
func (p process) name() string {
	const longest = 15
	if len(p.comm) < longest {
		return p.comm
	}
	if argv := p.list("cmdline"); len(argv) > 0 && strings.HasPrefix(filepath.Base(argv[0]), p.comm) {
		return filepath.Base(argv[0])
	}
	return p.comm
}

// details returns a line of /proc/PID/status.
func (p process) details(name string) []string {
	status, _ := table(p.path("status"))
	return status[name]
}

// user returns the name of the real user, or the number of one without a name.
func (p process) user() string {
	uids := p.details("Uid")
	if len(uids) == 0 {
		return ""
	}
	if name, _ := account.UserName(int(number(uids, 0))); name != "" {
		return name
	}
	return uids[0]
}

func (p process) status() string {
	names := []string{"running", "sleeping", "disk-sleep", "stopped", "tracing-stop", "zombie", "dead", "idle", "parked"}
	if at := strings.Index("RSDTtZXIP", p.stat[0]); at >= 0 {
		return names[at]
	}
	return "?"
}

// hasEnded is true of a zombie, unless that is only the first of several threads.
func (p process) hasEnded() bool {
	return (p.stat[0] == "Z" || p.stat[0] == "X") && number(p.stat, statThreads) <= 1
}

// again reads the process anew. It is not found if its PID is now another's.
func (p process) again() (process, bool) {
	now, found := find(p.pid)
	return now, found && now.stat[statStart] == p.stat[statStart]
}

func (p process) isRunning() bool {
	now, found := p.again()
	return found && !now.hasEnded()
}

func (p process) cpuTicks() int64 { return number(p.stat, statUserTime) + number(p.stat, statSysTime) }

func pidsOf(all []process) []int {
	var pids []int
	for _, p := range all {
		pids = append(pids, p.pid)
	}
	return pids
}
