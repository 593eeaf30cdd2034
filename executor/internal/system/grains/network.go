package grains

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/base/sorting"
	"pinch/internal/lang/value"
)

type link struct {
	name, hardware string
	addresses      []netip.Addr
}

func readInterfaces() []link {
	interfaces, _ := net.Interfaces() // A sandbox may hide them, and then there are none.
	addresses := addressesByIndex(interfaces)
	links := make([]link, len(interfaces))
	for i, face := range interfaces {
		links[i] = link{face.Name, face.HardwareAddr.String(), addresses[face.Index]}
		if face.Flags&net.FlagLoopback != 0 {
			links[i].hardware = "00:00:00:00:00:00"
		}
	}
	return links
}

// byVersion returns the texts of the IPv4 and of the IPv6 addresses, each once.
func byVersion(addresses []netip.Addr) (v4, v6 []string) {
	seen := map[netip.Addr]bool{}
	for _, a := range addresses {
		switch a = a.Unmap().WithZone(""); {
		case seen[a]:
		case a.Is4():
			v4 = append(v4, a.String())
		default:
			v6 = append(v6, a.String())
		}
		seen[a] = true
	}
	return v4, v6
}

func (c *collector) interfaces(links []link) {
	hardware, both, only4, only6 := value.NewDict(), value.NewDict(), value.NewDict(), value.NewDict()
	var all []netip.Addr
	for _, l := range links {
		v4, v6 := byVersion(l.addresses)
		texts := make([]string, len(l.addresses))
		for i, a := range l.addresses {
			texts[i] = a.Unmap().WithZone("").String()
		}
		both.Set(l.name, texts)
		only4.Set(l.name, v4)
		only6.Set(l.name, v6)
		if l.hardware != "" {
			hardware.Set(l.name, l.hardware)
		}
		all = append(all, l.addresses...)
	}
	sorting.Stable(all, func(a, b netip.Addr) int { return a.Unmap().Compare(b.Unmap()) })
	v4, v6 := byVersion(all)
	c.grains.Update(value.DictOf("hwaddr_interfaces", hardware, "ip_interfaces", both,
		"ip4_interfaces", only4, "ip6_interfaces", only6, "ipv4", v4, "ipv6", v6))
}

func (c *collector) gateways() {
	v4 := defaultGateway(c.read("/proc/net/route"), routeColumns{mask: 7, gateway: 2, flags: 3, metric: 6, metricBase: 10})
	v6 := defaultGateway(c.read("/proc/net/ipv6_route"), routeColumns{mask: 1, gateway: 4, flags: 8, metric: 5, metricBase: 16})
	c.grains.Update(value.DictOf("ip_gw", v4 != false || v6 != false, "ip4_gw", v4, "ip6_gw", v6))
}

type routeColumns struct{ mask, gateway, flags, metric, metricBase int }

// defaultGateway returns its address, True for a default route without one, or False.
func defaultGateway(table string, at routeColumns) value.Value {
	const rejects = 0x200
	var best value.Value = false
	var lowest uint64
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		if len(fields) < 10 || strings.Trim(fields[at.mask], "0") != "" {
			continue
		}
		flags, _ := strconv.ParseUint(fields[at.flags], 16, 32)
		metric, _ := strconv.ParseUint(fields[at.metric], at.metricBase, 32)
		if flags&rejects != 0 || (best != false && metric >= lowest) {
			continue
		}
		raw, _ := hex.DecodeString(fields[at.gateway])
		if len(raw) == net.IPv4len {
			// The kernel prints an IPv4 address as a number in its own byte order.
			raw = binary.NativeEndian.AppendUint32(nil, binary.BigEndian.Uint32(raw))
		}
		best, lowest = true, metric
		if a, ok := netip.AddrFromSlice(raw); ok && !a.IsUnspecified() {
			best = a.String()
		}
	}
	return best
}

// words returns those of a line in hosts or resolv.conf.
func words(line string) []string {
	if comment := strings.IndexAny(line, "#;"); comment >= 0 {
		line = line[:comment]
	}
	return strings.Fields(line)
}

func (c *collector) resolver() {
	text := c.read("/run/systemd/resolve/resolv.conf", "/etc/resolv.conf")
	var servers []netip.Addr
	var all, search, sortlist, options []string
	domain := ""
	for line := range strings.Lines(text) {
		fields := words(line)
		if len(fields) < 2 {
			continue
		}
		switch strings.ToLower(fields[0]) {
		case "nameserver":
			if a, err := netip.ParseAddr(fields[1]); err == nil && !slices.Contains(servers, a) {
				servers, all = append(servers, a), append(all, a.String())
			}
		case "domain":
			domain = fields[1]
		case "search":
			search = fields[1:]
		case "sortlist":
			sortlist = append(sortlist, fields[1:]...)
		case "options":
			// Salt keeps only the first option of a line.
			if !slices.Contains(options, fields[1]) {
				options = append(options, fields[1])
			}
		}
	}
	v4, v6 := byVersion(servers)
	c.set("dns", value.DictOf("nameservers", all, "ip4_nameservers", v4, "ip6_nameservers", v6,
		"sortlist", sortlist, "domain", domain, "search", search, "options", options))
}

func (c *collector) hostNames(hostname string) {
	entry := c.fromHostsFile(hostname)
	switch {
	case entry.name != "":
	case strings.Contains(hostname, "."):
		entry.addresses = c.ownAddresses()
	default:
		entry = c.lookup(hostname)
	}
	fqdn := cmp.Or(entry.name, hostname)
	host, domain, _ := strings.Cut(fqdn, ".")
	v4, v6 := byVersion(entry.addresses)
	c.grains.Update(value.DictOf("localhost", hostname, "fqdn", fqdn, "host", host, "domain", domain, "fqdn_ip4", v4, "fqdn_ip6", v6))
}
