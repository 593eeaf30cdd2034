package grains

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinch/internal/dev/recorded"
	"pinch/internal/lang/value"
)

// machine returns a collector for a system that has only the given files, and no DNS.
func machine(t *testing.T, files *value.Dict) *collector {
	t.Helper()
	c := &collector{root: t.TempDir(), grains: value.NewDict()}
	c.lookup = func(name string) hostEntry {
		t.Errorf("%s was looked up", name)
		return hostEntry{}
	}
	for name, text := range files.All() {
		path := c.path(value.Str(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(value.Str(text)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

// expect compares grains with their repr(), given as name, text, name, text.
func expect(t *testing.T, grains *value.Dict, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := value.Repr(grains.At(pairs[i])); got != pairs[i+1] {
			t.Errorf("%s is %s, want %s", pairs[i], got, pairs[i+1])
		}
	}
}

func TestAgreesWithSalt(t *testing.T) {
	for _, want := range recorded.Cases(t, "grains-cases.jsonl") {
		c := machine(t, want.DictAt("files"))
		if want.Has("id") {
			c.set("server_id", serverID(want.StringAt("id")))
		} else {
			c.distribution()
		}
		if !value.Equal(c.grains, want.At("grains")) {
			t.Errorf("\n got %s\nwant %s", value.Repr(c.grains), value.Repr(want.At("grains")))
		}
	}
}

func TestSystemFiles(t *testing.T) {
	armhf := "\x7fELF\x01\x01" + strings.Repeat("\x00", 12) + "\x28" + strings.Repeat("\x00", 17) + "\x00\x04\x00\x05"
	zeros := strings.Repeat("0", 32)
	c := machine(t, value.DictOf(
		"/usr/bin/dpkg", armhf, "/usr/bin/systemctl", "", "/usr/bin/localectl", "", "/run/systemd/system/x", "",
		"/usr/lib64/systemd/libsystemd-shared-252-32.el9.so", "", "/usr/sbin/selinuxenabled", "", "/sys/fs/selinux/enforce", "1",
		"/proc/cmdline", `ro root=UUID=1 a="b c"`,
		"/proc/cpuinfo", "processor\t: 0\nvendor_id\t: X\nmodel name\t: Chip\nflags\t: fpu sse\n\nprocessor\t: 1\n",
		"/proc/meminfo", "MemTotal:  2049000 kB\nSwapTotal:  0 kB\n",
		"/sys/class/dmi/id/sys_vendor", "VMware, Inc.\n", "/sys/class/dmi/id/product_uuid", "AB-CD\n",
		"/sys/block/sda/queue/rotational", "1\n", "/sys/block/nvme0n1/queue/rotational", "0\n",
		"/proc/net/route", "eth0 00000000 0A00000A 0003 0 0 200 00000000 0 0 0\neth1 00000000 0A01010A 0003 0 0 90 00000000 0 0 0\n",
		"/proc/net/ipv6_route", zeros+" 00 "+zeros+" 00 "+zeros+" ffffffff 00000001 00000000 00200200 lo\n",
		"/etc/resolv.conf", "nameserver fd00::53 # near\nnameserver 10.0.0.53\nsearch a.test b.test\noptions ndots:2\n",
	))
	c.set("os_family", "Debian")
	for _, step := range []func(){c.architecture, c.services, c.processor, c.memory, c.firmware, c.disks, c.virtual, c.gateways, c.resolver} {
		step()
	}
	expect(t, c.grains, "osarch", "'armhf'", "init", "'systemd'", "systemd", "{'version': '252', 'features': ''}",
		"selinux", "{'enabled': True, 'enforced': 'Enforcing'}", "kernelparams", "[('ro', None), ('root', None), ('a', 'b c')]",
		"num_cpus", "2", "cpu_model", "'Chip'", "cpu_flags", "['fpu', 'sse']", "mem_total", "2000", "swap_total", "0",
		"uuid", "'ab-cd'", "virtual", "'VMware'", "disks", "['sda']", "ssds", "['nvme0n1']",
		"ip_gw", "True", "ip4_gw", "'10.1.1.10'", "ip6_gw", "False")
	expect(t, c.grains.DictAt("dns"), "nameservers", "['fd00::53', '10.0.0.53']", "ip4_nameservers", "['10.0.0.53']",
		"search", "['a.test', 'b.test']", "options", "['ndots:2']")
}

func TestContainer(t *testing.T) {
	c := machine(t, value.DictOf("/proc/1/environ", "A=1\x00container=lxc\x00", "/proc/1/cmdline", "/usr/bin/tini\x00--\x00sh\x00"))
	c.virtual()
	c.services()
	expect(t, c.grains, "virtual", "'container'", "virtual_subtype", "'LXC'", "init", "'tini'")
}

func TestNamesAndAddresses(t *testing.T) {
	ip := netip.MustParseAddr
	c := machine(t, value.DictOf("/etc/hosts", "# 10.9.9.9 web\n10.0.0.5 web.example.test web\nfd00::5 web.example.test\n"))
	c.interfaces([]link{{"lo", "", []netip.Addr{ip("127.0.0.1"), ip("::1")}}, {"eth0", "02:00:00:00:00:01", []netip.Addr{ip("::ffff:9.0.0.1")}}})
	expect(t, c.grains, "ipv4", "['9.0.0.1', '127.0.0.1']", "ip_interfaces", "{'lo': ['127.0.0.1', '::1'], 'eth0': ['9.0.0.1']}")

	c.hostNames("web")
	expect(t, c.grains, "fqdn", "'web.example.test'", "host", "'web'", "domain", "'example.test'", "fqdn_ip4", "['10.0.0.5']", "fqdn_ip6", "['fd00::5']")
	c.hostNames("db.example.test")
	expect(t, c.grains, "host", "'db'", "fqdn_ip4", "['9.0.0.1']")
	c.lookup = func(name string) hostEntry { return hostEntry{name: name + ".dns.test"} }
	c.hostNames("db")
	expect(t, c.grains, "localhost", "'db'", "fqdn", "'db.dns.test'", "fqdn_ip4", "[]")
}

func thisMachine() *value.Dict {
	c := collector{root: "/", grains: value.NewDict(), lookup: func(string) hostEntry { return hostEntry{} }}
	return c.collect(Options{ID: "web1", Version: "1.2"})
}

func TestThisMachine(t *testing.T) {
	grains := thisMachine()
	hostname, _ := os.Hostname()
	expect(t, grains, "id", "'web1'", "pinchversion", "'1.2'", "saltversioninfo", "[3007, 1]", "nodename", value.Repr(hostname))
	for _, name := range []string{"os", "os_family", "osarch", "kernel", "mem_total", "num_cpus", "ip_interfaces", "username"} {
		if !value.Truth(grains.At(name)) {
			t.Errorf("%s is %s", name, value.Repr(grains.At(name)))
		}
	}
}

func BenchmarkCollect(b *testing.B) {
	for b.Loop() {
		thisMachine()
	}
}
