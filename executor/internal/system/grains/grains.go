// Package grains collects Salt's core grains. It runs before every state run, so
// it only reads files and asks the kernel, and DNS for the host's name: it starts no process.
package grains

import (
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"pinch/internal/lang/value"
)

// No file that is read for a grain comes near this.
const maxFileBytes = 16 << 20

// Options hold the grains that do not come from the machine.
type Options struct {
	ID      string // When empty, the fqdn.
	Version string // For pinchversion.
	Master  string // For master; "salt" when empty.
}

// Collect returns the grains of this machine. One whose source cannot be read is left out.
func Collect(ctx context.Context, options Options) *value.Dict {
	c := collector{root: "/", grains: value.NewDict(), lookup: func(name string) hostEntry { return askDNS(ctx, name) }}
	return c.collect(options)
}

type collector struct {
	root   string // What the paths of system files start from.
	grains *value.Dict
	lookup func(name string) hostEntry
}

func (c *collector) collect(options Options) *value.Dict {
	c.kernel()
	if runtime.GOOS == "linux" {
		c.distribution()
		c.architecture()
		c.services()
		c.processor()
		c.memory()
		c.firmware()
		c.disks()
		c.virtual()
		c.gateways()
	}
	c.platform()
	c.interfaces(readInterfaces())
	c.hostNames(c.grains.StringAt("nodename"))
	c.resolver()
	c.process()
	c.locale()

	id := cmp.Or(options.ID, c.grains.StringAt("fqdn"))
	c.grains.Update(value.DictOf(
		"id", id, "server_id", serverID(id), "master", cmp.Or(options.Master, "salt"),
		"saltversion", "3007.1", "saltversioninfo", value.ListOf(3007, 1),
		"pythonversion", value.ListOf[value.Value](3, 11, 0, "final", 0), "pinchversion", options.Version,
		"num_gpus", 0, "gpus", value.NewList(), "fqdns", value.NewList(),
	))
	return c.grains
}

func (c *collector) set(name string, v value.Value) { c.grains.Set(name, v) }

func (c *collector) path(name string) string { return filepath.Join(c.root, name) }

// readFile returns the trimmed text of a file, and whether it could be read.
func (c *collector) readFile(name string) (string, bool) {
	f, err := os.Open(c.path(name))
	if err != nil {
		return "", false
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes))
	return strings.Trim(string(data), " \t\r\n\x00"), err == nil
}

// read returns the text of the first of the files that has any.
func (c *collector) read(names ...string) string {
	for _, name := range names {
		if text, _ := c.readFile(name); text != "" {
			return text
		}
	}
	return ""
}

func (c *collector) exists(name string) bool {
	_, err := os.Stat(c.path(name))
	return err == nil
}

func (c *collector) hasProgram(name string) bool {
	return c.exists("/usr/bin/"+name) || c.exists("/usr/sbin/"+name) || c.exists("/bin/"+name) || c.exists("/sbin/"+name)
}

func (c *collector) kernel() {
	var u unix.Utsname
	if unix.Uname(&u) != nil {
		return
	}
	c.set("kernel", unix.ByteSliceToString(u.Sysname[:]))
	c.set("nodename", unix.ByteSliceToString(u.Nodename[:]))
	c.set("kernelrelease", unix.ByteSliceToString(u.Release[:]))
	c.set("kernelversion", unix.ByteSliceToString(u.Version[:]))
	c.set("cpuarch", unix.ByteSliceToString(u.Machine[:]))
}

func (c *collector) process() {
	uid, gid := strconv.Itoa(os.Geteuid()), strconv.Itoa(os.Getegid())
	cwd, _ := os.Getwd() // A folder that was deleted has no name.
	c.grains.Update(value.DictOf(
		"uid", os.Geteuid(), "gid", os.Getegid(), "pid", os.Getpid(), "cwd", cwd,
		"username", cmp.Or(c.accountName("/etc/passwd", uid), os.Getenv("LOGNAME"), os.Getenv("USER"), uid),
		"groupname", cmp.Or(c.accountName("/etc/group", gid), gid),
		"path", os.Getenv("PATH"), "systempath", strings.Split(os.Getenv("PATH"), ":"),
		"shell", cmp.Or(os.Getenv("SHELL"), "/bin/sh"),
	))
}

func (c *collector) accountName(file, id string) string {
	for line := range strings.Lines(c.read(file)) {
		if fields := strings.SplitN(line, ":", 4); len(fields) == 4 && fields[2] == id {
			return fields[0]
		}
	}
	return ""
}

func (c *collector) locale() {
	name, _, _ := strings.Cut(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG"), "C"), "@")
	language, encoding, _ := strings.Cut(name, ".")
	// Python turns the C locale into this one.
	if language == "C" || language == "POSIX" {
		language = "en_US"
	}
	if encoding == "" || strings.EqualFold(encoding, "utf8") || strings.EqualFold(encoding, "utf-8") {
		encoding = "UTF-8"
	}
	zone, _ := time.Now().Zone()
	c.set("locale_info", value.DictOf("defaultlanguage", language, "defaultencoding", encoding, "detectedencoding", "utf-8", "timezone", zone))
}
