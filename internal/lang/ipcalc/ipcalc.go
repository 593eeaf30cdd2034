// Package ipcalc reads and classifies IP addresses as Python's ipaddress module does. It touches nothing.
package ipcalc

import (
	"encoding/binary"
	"fmt"
	"iter"
	"math/big"
	"math/bits"
	"net/netip"
	"strconv"
	"strings"
)

// ParseInterface reads an address with an optional prefix length, netmask or
// host mask. The host bits are kept: Masked gives the network.
func ParseInterface(text string) (netip.Prefix, error) {
	address, mask, hasMask := strings.Cut(text, "/")
	addr, err := netip.ParseAddr(address)
	length := addr.BitLen()
	if hasMask {
		length = maskLength(mask, addr)
	}
	if prefix := netip.PrefixFrom(addr, length); err == nil && prefix.IsValid() {
		return prefix, nil
	}
	return netip.Prefix{}, fmt.Errorf("'%s' does not appear to be an IPv4 or IPv6 address or network", text)
}

func maskLength(text string, of netip.Addr) int {
	if n, err := strconv.ParseUint(text, 10, 8); err == nil {
		return int(n)
	}
	if mask, err := netip.ParseAddr(text); err == nil && mask.Is4() && of.Is4() {
		word := binary.BigEndian.Uint32(mask.AsSlice())
		for _, w := range []uint32{word, ^word} {
			if ones := bits.OnesCount32(w); ones == bits.LeadingZeros32(^w) {
				return ones
			}
		}
	}
	return -1
}

// Size returns the number of addresses in a network.
func Size(p netip.Prefix) *big.Int {
	return new(big.Int).Lsh(big.NewInt(1), uint(p.Addr().BitLen()-p.Bits()))
}

// Hosts walks the usable addresses of a network.
func Hosts(p netip.Prefix) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		addr, all := p.Masked().Addr(), p.Addr().BitLen()-p.Bits() <= 1
		if !all {
			addr = addr.Next()
		}
		isBroadcast := func() bool { return !addr.Is6() && !p.Contains(addr.Next()) }
		for p.Contains(addr) && (all || !isBroadcast()) && yield(addr) {
			addr = addr.Next()
		}
	}
}

func within(addr netip.Addr, networks string) bool {
	for network := range strings.FieldsSeq(networks) {
		if netip.MustParsePrefix(network).Contains(addr.WithZone("")) {
			return true
		}
	}
	return false
}

// IsPrivate reports whether addr is not reachable from the whole Internet, which is wider than RFC 1918.
func IsPrivate(addr netip.Addr) bool {
	return within(addr.Unmap(), `0.0.0.0/8 10.0.0.0/8 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/29 192.0.0.170/31
		192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 240.0.0.0/4
		::/127 100::/64 2001::/23 2001:db8::/32 fc00::/7 fe80::/10`)
}

// IsReserved reports whether addr is in a range that the IETF keeps back.
func IsReserved(addr netip.Addr) bool {
	return within(addr, "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9")
}

// IsSiteLocal reports whether addr is in the withdrawn site-local range of IPv6.
func IsSiteLocal(addr netip.Addr) bool { return within(addr, "fec0::/10") }
