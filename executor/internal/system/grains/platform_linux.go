package grains

import (
	"encoding/binary"
	"net"
	"net/netip"
	"syscall"
)

// platform has nothing to add to what the files tell.
func (c *collector) platform() {}

// addressesByIndex asks the kernel once. Interface.Addrs would fetch the whole
// table for each interface, and a container host has hundreds.
func addressesByIndex([]net.Interface) map[int][]netip.Addr {
	table, err := syscall.NetlinkRIB(syscall.RTM_GETADDR, syscall.AF_UNSPEC)
	if err != nil {
		return nil
	}
	messages, _ := syscall.ParseNetlinkMessage(table)
	addresses, secondary := map[int][]netip.Addr{}, map[int][]netip.Addr{}
	for _, m := range messages {
		if m.Header.Type != syscall.RTM_NEWADDR || len(m.Data) < syscall.SizeofIfAddrmsg {
			continue
		}
		var raw []byte
		attributes, _ := syscall.ParseNetlinkRouteAttr(&m)
		for _, a := range attributes {
			// On a point-to-point link, IFA_ADDRESS is the other end's.
			if a.Attr.Type == syscall.IFA_LOCAL || (a.Attr.Type == syscall.IFA_ADDRESS && raw == nil) {
				raw = a.Value
			}
		}
		if a, ok := netip.AddrFromSlice(raw); ok {
			index := int(binary.NativeEndian.Uint32(m.Data[4:]))
			if a.Is4() && m.Data[2]&syscall.IFA_F_SECONDARY != 0 {
				secondary[index] = append(secondary[index], a)
			} else {
				addresses[index] = append(addresses[index], a)
			}
		}
	}
	// Salt lists an interface's secondary addresses after its IPv6 ones.
	for index, last := range secondary {
		addresses[index] = append(addresses[index], last...)
	}
	return addresses
}
