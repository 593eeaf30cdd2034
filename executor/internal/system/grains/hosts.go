package grains

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"pinch/internal/lang/value"
)

// A name server that does not answer must not hold up every run.
const lookupTime = 500 * time.Millisecond

// hostEntry is a canonical name with its addresses. It is empty for a name that is not known.
type hostEntry struct {
	name      string
	addresses []netip.Addr
}

func (c *collector) fromHostsFile(hostname string) hostEntry {
	hosts := c.read("/etc/hosts")
	entry := findHost(hosts, hostname)
	if entry.name != "" {
		entry.addresses = findHost(hosts, entry.name).addresses
	}
	return entry
}

func findHost(hosts, name string) hostEntry {
	var entry hostEntry
	for line := range strings.Lines(hosts) {
		fields := words(line)
		if len(fields) < 2 || !slices.ContainsFunc(fields[1:], func(alias string) bool { return strings.EqualFold(alias, name) }) {
			continue
		}
		if a, err := netip.ParseAddr(fields[0]); err == nil {
			entry.addresses = append(entry.addresses, a)
			if entry.name == "" {
				entry.name = fields[1]
			}
		}
	}
	return entry
}

// ownAddresses stands in for what DNS would say of a name that is complete already.
func (c *collector) ownAddresses() []netip.Addr {
	var addresses []netip.Addr
	for _, grain := range []string{"ipv4", "ipv6"} {
		for _, text := range value.Strings(value.OneOrMany(c.grains.At(grain))) {
			if a, err := netip.ParseAddr(text); err == nil && a.IsGlobalUnicast() {
				addresses = append(addresses, a)
			}
		}
	}
	return addresses
}

func askDNS(ctx context.Context, name string) hostEntry {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	// As in Salt, a name that does not resolve stays as it is and has no addresses.
	var entry hostEntry
	var both sync.WaitGroup
	both.Go(func() { entry.addresses, _ = net.DefaultResolver.LookupNetIP(ctx, "ip", name) })
	canonical, _ := net.DefaultResolver.LookupCNAME(ctx, name)
	both.Wait()
	entry.name = strings.TrimSuffix(canonical, ".")
	return entry
}
