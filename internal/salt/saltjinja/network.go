package saltjinja

import (
	"encoding/hex"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"pinch/internal/lang/ipcalc"
	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
)

func networkFilters() jinja.Funcs {
	table := jinja.Funcs{
		"ip_host":      networkFilter(func(p netip.Prefix) Value { return p.String() }),
		"network_size": networkFilter(func(p netip.Prefix) Value { return value.Int(ipcalc.Size(p)) }),
		"network_hosts": networkFilter(func(p netip.Prefix) Value {
			jinja.CheckItems(1 << min(62, p.Addr().BitLen()-p.Bits()))
			hosts := value.NewList()
			for addr := range ipcalc.Hosts(p) {
				hosts.Append(addr.String())
			}
			return hosts
		}),
		"ipwrap": jinja.Define("data", func(c *jinja.Call) Value {
			if _, ok := value.Items(c.Args[0]); !ok {
				return bracketed(c.Args[0])
			}
			items := c.Items(0)
			for i, item := range items {
				items[i] = bracketed(item)
			}
			return items
		}),
		"filter_by_networks": jinja.Define("values, networks", filterByNetworks),
		"mac_str_to_bytes": jinja.Define("mac_str", func(c *jinja.Call) Value {
			text := c.Text(0)
			if len(text) == 17 {
				text = strings.ReplaceAll(text, text[2:3], "")
			}
			data, err := hex.DecodeString(text)
			if err != nil || len(data) != 6 {
				jinja.Fail("Invalid MAC address")
			}
			return value.Bytes(data)
		}),
		"dns_check":  onHost("dns_check", "addr, port, safe=False, ipv6=None", dnsCheck),
		"http_query": jinja.Define("*args, **kwargs", func(c *jinja.Call) Value { return callFunction(c, "http.query", c.Extra()) }),
	}
	for _, kind := range []struct {
		test, filter string
		versions     []int
	}{{"is_ipv4", "ipv4", []int{4}}, {"is_ipv6", "ipv6", []int{6}}, {"is_ip", "ipaddr", []int{4, 6}}} {
		table[kind.test] = jinja.Define("ip_addr, options=None", func(c *jinja.Call) Value {
			return slices.ContainsFunc(kind.versions, func(version int) bool { return address(c.Args[0], version, c.Args[1]) != "" })
		})
		table[kind.filter] = jinja.Define("value, options=None", func(c *jinja.Call) Value {
			switch found, many := addresses(c, kind.versions); {
			case many:
				return found
			case len(found) > 0:
				return found[0]
			}
			return nil
		})
	}
	return table
}

// address returns v in its usual form when it is an address of that version with all the options, or else "".
func address(v Value, version int, options Value) string {
	text := jinja.Str(v)
	if n, ok := v.(int64); ok && n>>32 == 0 {
		text = netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}).String()
	}
	prefix, err := ipcalc.ParseInterface(text)
	if err != nil || prefix.Addr().Is4() != (version == 4) {
		return ""
	}
	if value.Truth(options) {
		for option := range strings.SplitSeq(jinja.Str(options), ",") {
			if !hasOption(prefix.Addr(), strings.TrimSpace(option)) {
				return ""
			}
		}
	}
	if addr, err := netip.ParseAddr(text); err == nil {
		return addr.String()
	}
	return prefix.String()
}

func hasOption(addr netip.Addr, option string) bool {
	switch option {
	case "global", "public":
		return !ipcalc.IsPrivate(addr)
	case "private":
		return ipcalc.IsPrivate(addr)
	case "link-local", "linklocal", "link_local", "ll":
		return addr.IsLinkLocalUnicast()
	case "loopback", "lo":
		return addr.IsLoopback()
	case "multicast":
		return addr.IsMulticast()
	case "reserved":
		return ipcalc.IsReserved(addr)
	case "site-local", "site_local", "sl":
		return ipcalc.IsSiteLocal(addr)
	case "unspecified":
		return addr.IsUnspecified()
	}
	jinja.Fail("unknown option '%s' for an IP address filter", option)
	return false
}

// addresses filters the first argument, which is one address or many, by the options in the second.
func addresses(c *jinja.Call, versions []int) (found []string, many bool) {
	var items []Value
	if _, many = value.Items(c.Args[0]); many || jinja.IsGenerator(c.Args[0]) {
		items, many = c.Items(0), true
	} else if text, ok := jinja.Text(c.Args[0]); ok {
		items = []Value{text}
	}
	for _, version := range versions {
		for _, item := range items {
			if text := address(item, version, c.Args[1]); text != "" {
				found = append(found, text)
			}
		}
	}
	return found, many
}

func networkFilter(describe func(netip.Prefix) Value) *jinja.Func {
	return jinja.Define("value, options=None, version=None", func(c *jinja.Call) Value {
		versions := []int{4, 6}
		if c.Bool(2) {
			versions = slices.DeleteFunc(versions, func(version int) bool { return version != c.Int(2) })
		}
		found, many := addresses(c, versions)
		results, total := value.NewList(), 0
		for _, text := range found {
			result := describe(jinja.Must(ipcalc.ParseInterface(text)))
			results.Append(result)
			total += len(value.OneOrMany(result))
			jinja.CheckItems(int64(total))
		}
		switch {
		case len(found) == 0:
			return nil
		case many:
			return results
		}
		return results.Items[0]
	})
}

func bracketed(v Value) Value {
	if addr, err := netip.ParseAddr(jinja.Str(v)); err == nil && addr.Is6() {
		return "[" + addr.String() + "]"
	}
	return v
}

func filterByNetworks(c *jinja.Call) Value {
	if c.Args[1] == nil {
		return c.Args[0]
	}
	var networks []netip.Prefix
	for _, text := range value.Strings(c.Items(1)) {
		network := jinja.Must(ipcalc.ParseInterface(text))
		networks = append(networks, network)
		if network != network.Masked() {
			jinja.Fail("%s has host bits set", text)
		}
	}
	within := func(addresses Value) *value.List {
		kept := value.NewList()
		for _, item := range c.ItemsOf(addresses) {
			for _, network := range networks {
				c.Step()
				if network.Contains(jinja.Must(netip.ParseAddr(jinja.Str(item))).WithZone("")) {
					kept.Append(item)
				}
			}
		}
		return kept
	}
	interfaces, ok := c.Args[0].(*value.Dict)
	if !ok {
		return within(c.Args[0])
	}
	filtered := value.NewDict()
	for name, list := range interfaces.All() {
		filtered.Set(name, within(list))
	}
	return filtered
}

const connectTimeout = 2 * time.Second

// dnsCheck returns the first address of a name that takes a connection, or else its first address.
func dnsCheck(c *jinja.Call) Value {
	family := "ip"
	if c.Args[3] == false {
		family = "ip4"
	}
	found, err := net.DefaultResolver.LookupNetIP(c.Context(), family, c.Text(0))
	if err != nil || len(found) == 0 {
		jinja.Fail("DNS lookup or connection check of '%s' failed.", c.Text(0))
	}
	isV4 := func(addr netip.Addr) bool { return addr.Unmap().Is4() }
	if onlyV6 := slices.DeleteFunc(slices.Clone(found), isV4); c.Bool(3) && len(onlyV6) > 0 {
		found = onlyV6
	}
	dialer := net.Dialer{Timeout: connectTimeout}
	for _, addr := range found {
		if conn, err := dialer.DialContext(c.Context(), "tcp", net.JoinHostPort(addr.Unmap().String(), c.Str(1))); err == nil {
			conn.Close()
			return bracketed(addr.Unmap().String())
		}
	}
	return bracketed(found[0].Unmap().String())
}
