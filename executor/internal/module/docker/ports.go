package docker

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/lang/value"
)

// portRange reads 80 or 8000-8010.
func portRange(text string) ([]string, error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, lastErr := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	if firstErr != nil || lastErr != nil || first > last {
		return nil, fmt.Errorf("'%s' is not a port or a range of ports", text)
	}
	var ports []string
	for port := first; port <= last; port++ {
		ports = append(ports, strconv.FormatUint(port, 10))
	}
	return ports, nil
}

// containerPorts reads a port or a range, with or without a protocol, and names each as the engine does.
func containerPorts(text string) ([]string, error) {
	numbers, protocol, _ := strings.Cut(text, "/")
	protocol = cmp.Or(strings.ToLower(strings.TrimSpace(protocol)), "tcp")
	if !slices.Contains([]string{"tcp", "udp", "sctp"}, protocol) {
		return nil, fmt.Errorf("'%s' has an unknown protocol", text)
	}
	ports, err := portRange(numbers)
	for i := range ports {
		ports[i] += "/" + protocol
	}
	return ports, err
}

func asPorts(v value.Value, _ reading) (value.Value, error) {
	exposed := value.NewDict()
	for _, item := range itemsOf(v) {
		if pair := textsOf(item); len(pair) == 2 {
			item = pair[0] + "/" + pair[1]
		}
		ports, err := containerPorts(value.Str(item))
		if err != nil {
			return nil, err
		}
		for _, port := range ports {
			exposed.Set(port, value.NewDict())
		}
	}
	return exposed, nil
}

// asPortBindings takes items such as [[ADDRESS:]HOST_PORT:]PORT, or a dict from the container's ports to the host's.
func asPortBindings(v value.Value, how reading) (value.Value, error) {
	bindings := value.NewDict()
	for _, item := range itemsOf(v) {
		if value.AsDict(item) == nil {
			if err := addBinding(bindings, value.Str(item), how); err != nil {
				return nil, err
			}
		}
		for port, targets := range value.AsDict(item).All() {
			ports, err := containerPorts(value.Str(port))
			if err != nil {
				return nil, err
			}
			for _, port := range ports {
				addTargets(bindings, port, targets)
			}
		}
	}
	return bindings, nil
}

func addBinding(bindings *value.Dict, text string, how reading) error {
	rest, inside := cutLast(text, ":")
	address, outside := cutLast(rest, ":")
	address = strings.Trim(address, "[] ")
	ports, err := containerPorts(inside)
	if err != nil {
		return err
	}
	if address != "" {
		if err := how.checkAddress(address); err != nil {
			return err
		}
	} else if outside == "" && inside != text {
		return fmt.Errorf("'%s' has an empty host port", text)
	}
	hostPorts := make([]string, len(ports))
	if outside != "" {
		if hostPorts, err = portRange(outside); err != nil {
			return err
		}
	}
	if len(hostPorts) != len(ports) {
		return fmt.Errorf("the ranges of '%s' do not have the same number of ports", text)
	}
	for i, port := range ports {
		addTo(bindings, port, value.DictOf("HostIp", address, "HostPort", hostPorts[i]))
	}
	return nil
}

// addTargets takes a host's port, None for any, an address with or without a port, or a list of those.
func addTargets(bindings *value.Dict, port string, target value.Value) {
	address, hostPort := "", textOf(target)
	if d := value.AsDict(target); d != nil {
		address, hostPort = d.StringAt("HostIp"), textOf(d.At("HostPort"))
	}
	if items, ok := value.Items(target); ok {
		if !isAddressAndPort(items) {
			for _, item := range items {
				addTargets(bindings, port, item)
			}
			return
		}
		address, hostPort = value.Str(items[0]), ""
		if len(items) == 2 {
			hostPort = textOf(items[1])
		}
	}
	addTo(bindings, port, value.DictOf("HostIp", address, "HostPort", hostPort))
}

func isAddressAndPort(items []value.Value) bool {
	if len(items) != 1 && len(items) != 2 {
		return false
	}
	_, err := netip.ParseAddr(value.Str(items[0]))
	return err == nil
}

// cutLast cuts at the last separator. Without one, all of the text is after it.
func cutLast(text, separator string) (before, after string) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return "", text
	}
	return text[:i], text[i+len(separator):]
}
