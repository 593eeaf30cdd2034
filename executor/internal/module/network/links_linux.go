package network

import (
	"encoding/binary"
	"net"
	"net/netip"
	"strings"
	"syscall"
)

func addressesByIndex([]net.Interface) (map[int][]address, error) {
	table, err := syscall.NetlinkRIB(syscall.RTM_GETADDR, syscall.AF_UNSPEC)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseNetlinkMessage(table)
	scopes := map[byte]string{syscall.RT_SCOPE_UNIVERSE: "global", syscall.RT_SCOPE_SITE: "site", syscall.RT_SCOPE_LINK: "link", syscall.RT_SCOPE_HOST: "host"}
	addresses := map[int][]address{}
	for _, m := range messages {
		if m.Header.Type != syscall.RTM_NEWADDR || len(m.Data) < syscall.SizeofIfAddrmsg {
			continue
		}
		bits, flags, scope, index := m.Data[1], m.Data[2], m.Data[3], int(binary.NativeEndian.Uint32(m.Data[4:]))
		a := address{scope: scopes[scope]}
		attributes, _ := syscall.ParseNetlinkRouteAttr(&m) // Without them the address is left out.
		for _, attribute := range attributes {
			ip, _ := netip.AddrFromSlice(attribute.Value)
			switch kind := attribute.Attr.Type; {
			// On a point-to-point link, IFA_ADDRESS is the other end's.
			case kind == syscall.IFA_LOCAL, kind == syscall.IFA_ADDRESS && !a.IsValid():
				a.Prefix = netip.PrefixFrom(ip, int(bits))
			case kind == syscall.IFA_BROADCAST:
				a.broadcast = ip.String()
			case kind == syscall.IFA_LABEL:
				a.label = strings.TrimRight(string(attribute.Value), "\x00")
			}
		}
		a.secondary = a.Addr().Is4() && flags&syscall.IFA_F_SECONDARY != 0
		if a.IsValid() {
			addresses[index] = append(addresses[index], a)
		}
	}
	return addresses, err
}
