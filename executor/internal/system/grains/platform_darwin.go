package grains

import (
	"net"
	"net/netip"
	"runtime"

	"golang.org/x/sys/unix"

	"pinch/internal/lang/value"
)

func (c *collector) platform() {
	// Every supported macOS has these.
	version, _ := unix.Sysctl("kern.osproductversion")
	build, _ := unix.Sysctl("kern.osversion")
	model, _ := unix.Sysctl("machdep.cpu.brand_string")
	memory, _ := unix.SysctlUint64("hw.memsize")
	c.describeOS("MacOS", "macOS "+version, version)
	c.grains.Update(value.DictOf("os_family", "MacOS", "osbuild", build, "osarch", c.grains.At("cpuarch"), "init", "launchd",
		"ps", "ps auxwww", "virtual", "physical", "num_cpus", runtime.NumCPU(), "cpu_model", model, "mem_total", memory>>20))
}

func addressesByIndex(interfaces []net.Interface) map[int][]netip.Addr {
	addresses := map[int][]netip.Addr{}
	for _, face := range interfaces {
		networks, _ := face.Addrs() // An interface that has just gone has none.
		for _, network := range networks {
			if prefix, err := netip.ParsePrefix(network.String()); err == nil {
				addresses[face.Index] = append(addresses[face.Index], prefix.Addr())
			}
		}
	}
	return addresses
}
