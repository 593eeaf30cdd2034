// Package address is the one place where host addresses are normalised, so that
// every spelling of an address counts as the same host.
//
// It works on text alone, and looks no name up.
package address

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
)

// Parse reads an IP address, with or without brackets and a zone. An
// IPv4-mapped IPv6 address becomes the IPv4 address that it stands for.
func Parse(text string) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(unbracket(text))
	return addr.Unmap(), err == nil
}

// Normal returns the one spelling of an IP address. A name is returned without
// brackets and otherwise as it is.
func Normal(host string) string {
	if addr, ok := Parse(host); ok {
		return addr.String()
	}
	return unbracket(host)
}

// Same reports whether two names or addresses are one host.
func Same(a, b string) bool { return strings.EqualFold(Normal(a), Normal(b)) }

// ParseSubnet reads a subnet, or one address as a subnet of its own.
func ParseSubnet(text string) (netip.Prefix, bool) {
	host, length, hasLength := strings.Cut(text, "/")
	addr, err := netip.ParseAddr(unbracket(host))
	if err != nil {
		return netip.Prefix{}, false
	}
	bits := addr.BitLen()
	if hasLength {
		if bits, err = strconv.Atoi(length); err != nil {
			return netip.Prefix{}, false
		}
	}
	if addr.Is4In6() && bits >= 96 {
		addr, bits = addr.Unmap(), bits-96
	}
	subnet, err := addr.Prefix(bits)
	return subnet, err == nil
}

// Endpoint is a destination as ssh spells it. User and Port may be unset.
type Endpoint struct {
	User, Host string
	Port       int
}

// ParseEndpoint reads [ssh://][user@]host[:port]. An IPv6 address needs brackets only before a port.
func ParseEndpoint(text string) (Endpoint, error) {
	var e Endpoint
	host := strings.TrimPrefix(strings.TrimSpace(text), "ssh://")
	if at := strings.LastIndexByte(host, '@'); at >= 0 {
		e.User, host = host[:at], host[at+1:]
	}
	colon := strings.LastIndexByte(host, ':')
	_, isAddress := Parse(host)
	if !isAddress && colon >= 0 {
		port, err := ParsePort(host[colon+1:])
		if err != nil {
			return e, fmt.Errorf("in %q: %w", text, err)
		}
		host, e.Port = host[:colon], port
	}
	e.Host = Normal(host)
	return e, CheckHost(e.Host)
}

// ParsePort reads a TCP port.
func ParsePort(text string) (int, error) {
	port, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || port < 1 || port > 65535 {
		return 0, fmt.Errorf("%q is not a port from 1 to 65535", text)
	}
	return port, nil
}

// CheckHost refuses what cannot be a host's name, and so all that a shell, an
// option parser or known_hosts would read as more than a name.
func CheckHost(host string) error {
	_, isAddress := Parse(host)
	hasPortOrZone := !isAddress && strings.ContainsAny(host, ":%")
	if hasPortOrZone || !PlainWord(host) || strings.Contains(host, "@") {
		return fmt.Errorf("%q is not a host name or address", host)
	}
	return nil
}

// PlainWord reports whether text can stand unquoted in a shell command as one
// word that is not an option.
func PlainWord(text string) bool {
	return text != "" && text[0] != '-' && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r == 0x7f || strings.ContainsRune("'`\"$\\;&<>|(){}[]*?!#~,", r)
	})
}

func unbracket(text string) string {
	text = strings.TrimSpace(text)
	if len(text) > 2 && text[0] == '[' && text[len(text)-1] == ']' {
		return text[1 : len(text)-1]
	}
	return text
}
