package grains

import (
	"cmp"
	"os"
	"strings"
)

func (c *collector) virtual() {
	kind, subtype := c.container()
	if kind == "" {
		var machine string
		kind, machine = c.hypervisor()
		subtype = cmp.Or(subtype, machine)
	}
	ours, err := os.Stat(c.path("/"))
	if inits, initErr := os.Stat(c.path("/proc/1/root")); err == nil && initErr == nil && !os.SameFile(ours, inits) {
		subtype = cmp.Or(subtype, "chroot")
	}
	c.set("virtual", kind)
	if subtype != "" {
		c.set("virtual_subtype", subtype)
	}
}

// container returns no kind when that is the hypervisor's to give.
func (c *collector) container() (kind, subtype string) {
	manager := c.read("/run/systemd/container")
	for variable := range strings.SplitSeq(c.read("/proc/1/environ"), "\x00") {
		if name, ok := strings.CutPrefix(variable, "container="); ok {
			manager = cmp.Or(manager, name)
		}
	}
	groups := c.read("/proc/1/cgroup")
	switch in := func(part string) bool { return strings.Contains(groups, ":/"+part) }; {
	case strings.HasPrefix(manager, "lxc"), in("lxc/"):
		return "container", "LXC"
	case in("kubepods/"):
		return "", "kubernetes"
	case in("libpod_parent/"):
		return "", "libpod"
	case in("docker/"), in("docker-ce/"), in("system.slice/docker"):
		return "container", "Docker"
	case manager == "podman", c.exists("/run/.containerenv"):
		return "container", "Podman"
	case manager == "systemd-nspawn":
		return manager, ""
	case c.exists("/proc/vz/version"):
		return "openvzhn", ""
	case c.exists("/proc/vz/veinfo"):
		return "openvzve", ""
	case manager != "", c.exists("/.dockerenv"):
		// Salt knows Docker only by its control groups, and sees no hypervisor from within it.
		return "physical", ""
	}
	return "", ""
}

func (c *collector) hypervisor() (kind, subtype string) {
	product := c.grains.StringAt("productname")
	firmware := product + "\n" + c.grains.StringAt("manufacturer") + "\n" + c.grains.StringAt("biosvendor")
	switch has := func(name string) bool { return strings.Contains(firmware, name) }; {
	case c.exists("/proc/xen/xsd_kva"), strings.Contains(c.read("/proc/xen/capabilities"), "control_d"):
		return "xen", "Xen Dom0"
	case product == "HVM domU":
		return "xen", "Xen HVM DomU"
	case c.read("/sys/hypervisor/type") == "xen":
		return "xen", "Xen PV DomU"
	case has("Amazon EC2"):
		return "Nitro", "Amazon EC2"
	case has("VirtualBox"):
		return "VirtualBox", ""
	case has("VMware"):
		return "VMware", ""
	case has("Microsoft") && has("Virtual Machine"):
		return "VirtualPC", ""
	case has("Parallels"):
		return "Parallels", ""
	case has("Google Compute Engine"):
		return "gce", ""
	case has("BHYVE"):
		return "bhyve", ""
	case has("RHEV Hypervisor"):
		return "kvm", "rhev"
	case has("oVirt"):
		return "kvm", "ovirt"
	case has("Nutanix"):
		return "kvm", "Nutanix AHV"
	case has("KVM"), has("QEMU"), has("OpenStack"), strings.Contains(c.grains.StringAt("cpu_model"), "QEMU Virtual CPU"),
		strings.Contains(c.read("/sys/devices/system/clocksource/clocksource0/available_clocksource"), "kvm-clock"):
		return "kvm", ""
	}
	return "physical", ""
}
