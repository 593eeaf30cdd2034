package grains

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

func (c *collector) services() {
	c.set("init", c.initSystem())
	c.set("ps", "ps -efHww")
	c.set("transactional", c.hasProgram("transactional-update"))
	if c.hasProgram("systemctl") && c.hasProgram("localectl") {
		c.set("systemd", value.DictOf("version", c.systemdVersion(), "features", ""))
	}
	if c.hasProgram("selinuxenabled") {
		mode := map[string]string{"0": "Permissive", "1": "Enforcing"}[c.read("/sys/fs/selinux/enforce")]
		c.set("selinux", value.DictOf("enabled", mode != "", "enforced", cmp.Or(mode, "Disabled")))
	}
	if id := c.read("/etc/machine-id", "/var/lib/dbus/machine-id"); id != "" {
		c.set("machine_id", id)
	}
	if line, ok := c.readFile("/proc/cmdline"); ok {
		c.set("kernelparams", kernelParameters(line))
	}
	zfs := c.exists("/sys/module/zfs") && c.hasProgram("zpool")
	c.set("zfs_support", zfs)
	c.set("zfs_feature_flags", zfs)
}

func (c *collector) initSystem() string {
	if c.exists("/run/systemd/system") {
		return "systemd"
	}
	words := strings.Fields(strings.ReplaceAll(c.read("/proc/1/cmdline"), "\x00", " "))
	if len(words) > 0 && (words[0] == "init" || strings.HasSuffix(words[0], "bin/init")) {
		program := strings.ToLower(c.read(words[0], "/sbin/init"))
		for _, name := range []string{"upstart", "sysvinit", "systemd"} {
			if strings.Contains(program, name) {
				return name
			}
		}
	}
	for _, word := range words {
		switch name := filepath.Base(word); name {
		case "supervisord", "dumb-init", "tini", "runit":
			return name
		case "my_init":
			return "runit"
		}
	}
	return "unknown"
}

// systemdVersion reads the version from the name of systemd's private library.
func (c *collector) systemdVersion() string {
	const library = "libsystemd-shared-"
	triplet := c.grains.StringAt("cpuarch") + "-linux-gnu"
	for _, dir := range []string{"/usr/lib/" + triplet, "/usr/lib64", "/usr/lib", "/lib", "/usr/lib/*-linux-*"} {
		if paths, _ := filepath.Glob(c.path(dir + "/systemd/" + library + "*.so")); len(paths) > 0 {
			version := strings.TrimPrefix(filepath.Base(slices.Max(paths)), library)
			return version[:strings.IndexAny(version, ".-~")]
		}
	}
	// Before version 231 there was no such library.
	for _, file := range []string{"/usr/share/pkgconfig/systemd.pc", "/usr/lib64/pkgconfig/systemd.pc"} {
		if _, rest, ok := strings.Cut(c.read(file), "\nVersion: "); ok {
			version, _, _ := strings.Cut(rest, "\n")
			return version
		}
	}
	return "UNDEFINED"
}

func kernelParameters(line string) *value.List {
	quoted := false
	words := strings.FieldsFunc(line, func(r rune) bool {
		quoted = quoted != (r == '"')
		return r == ' ' && !quoted
	})
	parameters := value.NewList()
	for _, word := range words {
		// Salt gives None for a value with a "=" of its own, as in root=UUID=x.
		if name, text, ok := strings.Cut(strings.ReplaceAll(word, `"`, ""), "="); ok && !strings.Contains(text, "=") {
			parameters.Append(value.Tuple{name, text})
		} else {
			parameters.Append(value.Tuple{name, nil})
		}
	}
	return parameters
}

func (c *collector) processor() {
	count, model, flags := 0, "Unknown", ""
	for line := range strings.Lines(c.read("/proc/cpuinfo")) {
		name, text, _ := strings.Cut(line, ":")
		switch text = strings.TrimSpace(text); strings.TrimSpace(name) {
		case "processor":
			count++
		case "# processors":
			count, _ = strconv.Atoi(text)
		case "vendor_id", "model name", "cpu":
			model = text
		case "Processor":
			model, _, _ = strings.Cut(text, "-")
		case "flags", "Features":
			flags = text
		}
	}
	c.set("num_cpus", max(count, 1))
	c.set("cpu_model", model)
	c.set("cpu_flags", strings.Fields(flags))
}

func (c *collector) memory() {
	info := c.read("/proc/meminfo")
	for _, pair := range [][2]string{{"mem_total", "MemTotal:"}, {"swap_total", "SwapTotal:"}} {
		_, rest, _ := strings.Cut(info, pair[1])
		digits, _, _ := strings.Cut(strings.TrimSpace(rest), " ")
		kibibytes, _ := strconv.ParseInt(digits, 10, 64)
		c.set(pair[0], kibibytes/1024)
	}
}

func (c *collector) firmware() {
	if model := c.read("/proc/device-tree/model"); model != "" {
		if maker, product, ok := strings.Cut(model, ","); ok {
			c.set("manufacturer", maker)
			model = product
		}
		c.set("productname", model)
	}
	if serial := c.read("/proc/device-tree/serial-number", "/proc/device-tree/system-id"); serial != "" {
		c.set("serialnumber", serial)
	}
	for _, pair := range [][2]string{
		{"biosversion", "bios_version"}, {"biosvendor", "bios_vendor"}, {"biosreleasedate", "bios_date"}, {"boardname", "board_name"},
		{"productname", "product_name"}, {"manufacturer", "sys_vendor"}, {"uuid", "product_uuid"}, {"serialnumber", "product_serial"},
	} {
		if text, ok := c.readFile("/sys/class/dmi/id/" + pair[1]); ok {
			if pair[0] == "uuid" {
				text = strings.ToLower(text)
			}
			c.set(pair[0], strings.ToValidUTF8(text, "\ufffd"))
		}
	}
	const secureBoot = "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
	c.set("efi", c.exists("/sys/firmware/efi/efivars") || c.exists("/sys/firmware/efi/vars"))
	c.set("efi-secure-boot", strings.HasSuffix(c.read(secureBoot), "\x01"))
}

func (c *collector) disks() {
	byRotation := map[string][]string{}
	entries, _ := os.ReadDir(c.path("/sys/block")) // Without sysfs no disk is known.
	for _, entry := range entries {
		device := "/sys/block/" + entry.Name()
		if target, _ := os.Readlink(c.path(device)); !strings.HasPrefix(target, "../devices/virtual/") {
			rotates := c.read(device + "/queue/rotational")
			byRotation[rotates] = append(byRotation[rotates], entry.Name())
		}
	}
	c.set("disks", byRotation["1"])
	c.set("ssds", byRotation["0"])
}
