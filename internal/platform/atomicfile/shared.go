package atomicfile

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// hasOtherLinks leaves out a link that another user could have made to a file that is not theirs.
func hasOtherLinks(path string, info fs.FileInfo) bool {
	if info.Sys().(*syscall.Stat_t).Nlink < 2 {
		return false
	}
	if setting, _ := os.ReadFile("/proc/sys/fs/protected_hardlinks"); string(setting) != "0\n" {
		return true
	}
	dir, err := os.Stat(filepath.Dir(path))
	if err != nil {
		return false
	}
	dirOwner, _ := ownerOf(dir)
	owner, _ := ownerOf(info)
	return (trusted(dirOwner) || dirOwner == owner) && dir.Mode()&0o002 == 0
}

// A mount is a line of some process's mountinfo.
type mount struct {
	// process is the folder in /proc, device is major:minor, and root is what is mounted, within its file system.
	process, device, root, point string
}

// isMounted reports whether any mount namespace that we can see mounts this file, or mounts
// something on it. After a rename the first would show the old content, and the second would be gone.
func isMounted(path string, info fs.FileInfo) bool {
	name := filepath.Base(path)
	for _, m := range mountsNamed(name) {
		there := m.process + "/root" + m.point
		if filepath.Base(m.root) == name && m.isOfFile(there, path, info) {
			return true
		}
		if filepath.Base(m.point) == name && sameFile(filepath.Dir(there), filepath.Dir(path)) {
			return true
		}
	}
	return false
}

func (m mount) isOfFile(there, path string, info fs.FileInfo) bool {
	if seen, err := os.Stat(there); err == nil {
		return os.SameFile(seen, info)
	}
	// Of another user's process, only the table can be read.
	device := uint64(info.Sys().(*syscall.Stat_t).Dev) //nolint:unconvert // Its type differs by platform.
	resolved, _ := filepath.EvalSymlinks(path)
	return m.device == fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device)) || strings.HasSuffix(m.root, resolved)
}

func sameFile(a, b string) bool {
	first, err := os.Stat(a)
	second, secondErr := os.Stat(b)
	return err == nil && secondErr == nil && os.SameFile(first, second)
}

// mountTable spares a run of many writes a walk through /proc for each.
var mountTable struct {
	sync.Mutex
	byName   map[string][]mount
	expires  time.Time
	children syscall.Rusage
}

// mountsNamed returns the mounts whose root or point has this base name. They are read
// again after a second, or once a command of ours has ended, which may have started a container.
func mountsNamed(name string) []mount {
	t := &mountTable
	t.Lock()
	defer t.Unlock()
	var children syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children) // It fails only for a bad argument.
	if children != t.children || time.Now().After(t.expires) {
		t.byName = readMounts()
		t.children, t.expires = children, time.Now().Add(time.Second)
	}
	return t.byName[name]
}

var mountEscapes = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)

func readMounts() map[string][]mount {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0) // Processes come and go, and some are hidden.
	byName, seen := map[string][]mount{}, map[string]bool{}
	for _, pid := range append([]string{"self"}, names...) {
		if pid != "self" && (pid[0] < '1' || pid[0] > '9') {
			continue
		}
		process := "/proc/" + pid
		if id := firstMountID(process); id != "" && !seen[id] {
			seen[id] = addMounts(byName, process)
		}
	}
	return byName
}

// firstMountID tells namespaces apart, which ns/mnt does only for one's own processes.
func firstMountID(process string) string {
	fd, err := syscall.Open(process+"/mountinfo", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer syscall.Close(fd)
	var start [12]byte
	n, _ := syscall.Read(fd, start[:])
	id, _, _ := strings.Cut(string(start[:max(n, 0)]), " ")
	return id
}

// addMounts reports whether the process was still there.
func addMounts(byName map[string][]mount, process string) bool {
	f, err := os.Open(process + "/mountinfo")
	if err != nil {
		return false
	}
	defer f.Close()
	for lines := bufio.NewReader(f); ; {
		line, err := lines.ReadString('\n')
		words := strings.SplitN(line, " ", 6)
		if err != nil || len(words) < 6 {
			return true
		}
		m := mount{process, words[2], mountEscapes.Replace(words[3]), mountEscapes.Replace(words[4])}
		root, point := filepath.Base(m.root), filepath.Base(m.point)
		byName[root] = append(byName[root], m)
		if point != root {
			byName[point] = append(byName[point], m)
		}
	}
}
