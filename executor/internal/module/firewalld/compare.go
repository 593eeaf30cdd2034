package firewalld

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"pinch/internal/lang/shlex"
	"pinch/internal/lang/value"
)

func forward(from, to, protocol, address string) string {
	return fmt.Sprintf("port=%s:proto=%s:toport=%s:toaddr=%s", from, protocol, to, address)
}

// parseForwards turns Salt's FROM:TO:PROTOCOL[:ADDRESS] into firewalld's form.
func parseForwards(mappings []string) (forwards []string, err error) {
	for _, mapping := range mappings {
		parts := append(strings.SplitN(mapping, ":", 4), "")
		if len(parts) < 4 {
			return nil, fmt.Errorf("port_fwd '%s' must be FROM:TO:PROTOCOL or FROM:TO:PROTOCOL:ADDRESS", mapping)
		}
		forwards = append(forwards, forward(parts[0], parts[1], parts[2], parts[3]))
	}
	return forwards, nil
}

func forwardDicts(forwards []string) *value.List {
	dicts := value.NewList()
	for _, text := range forwards {
		rest, address, _ := strings.Cut(text, ":toaddr=")
		rest, to, _ := strings.Cut(rest, ":toport=")
		from, protocol, _ := strings.Cut(strings.TrimPrefix(rest, "port="), ":proto=")
		dicts.Append(value.DictOf("Source port", from, "Protocol", protocol, "Destination port", to, "Destination address", address))
	}
	return dicts
}

type portRange struct {
	first, last int
	protocol    string
}

// parsePorts reads 80/tcp, 80-90/tcp or http/tcp.
func parsePorts(text string) (r portRange, ok bool) {
	ports, protocol, _ := strings.Cut(text, "/")
	if port, err := net.LookupPort("", ports); err == nil && ports != "" {
		return portRange{port, port, protocol}, true
	}
	from, to, _ := strings.Cut(ports, "-")
	first, firstErr := net.LookupPort("", from)
	last, lastErr := net.LookupPort("", to)
	return portRange{min(first, last), max(first, last), protocol}, firstErr == nil && lastErr == nil && to != ""
}

func checkProtocols(ports []string) error {
	for _, port := range ports {
		_, protocol, _ := strings.Cut(port, "/")
		if !slices.Contains([]string{"tcp", "udp", "sctp", "dccp"}, protocol) {
			return fmt.Errorf("port '%s' must end in /tcp, /udp, /sctp or /dccp", port)
		}
	}
	return nil
}

// coversPorts reports whether the ranges have all of item's ports. firewalld merges ranges as it stores them.
func coversPorts(ranges []string, item string) bool {
	wanted, ok := parsePorts(item)
	if !ok {
		return slices.Contains(ranges, item)
	}
	for advanced := true; advanced && wanted.first <= wanted.last; {
		advanced = false
		for _, text := range ranges {
			r, ok := parsePorts(text)
			if ok && r.protocol == wanted.protocol && r.first <= wanted.first && wanted.first <= r.last {
				wanted.first, advanced = r.last+1, true
			}
		}
	}
	return wanted.first > wanted.last
}

// coversSource allows for firewalld's writing of a MAC address in capitals.
func coversSource(sources []string, item string) bool {
	return slices.ContainsFunc(sources, func(source string) bool {
		return source == item || !strings.HasPrefix(item, "ipset:") && strings.EqualFold(source, item)
	})
}

func coversRule(rules []string, item string) bool {
	wanted := normalRule(item)
	return slices.ContainsFunc(rules, func(rule string) bool { return normalRule(rule) == wanted })
}

// normalRule gives one text to the spellings of a rich rule: its quotes and spaces, and the order of its elements and their attributes.
func normalRule(rule string) string {
	words, err := shlex.Split(rule)
	if err != nil {
		return rule
	}
	var facts []string
	element, limited := "", ""
	for _, word := range words {
		key, text, isAttribute := strings.Cut(word, "=")
		switch {
		case word == "priority=0", key == "invert" && !isTrue(text):
		case key == "family", key == "priority":
			facts = append(facts, word)
		case key == "invert", strings.EqualFold(word, "not"):
			facts = append(facts, element+" not")
		case word == "limit":
			limited = element
		case !isAttribute:
			element, limited = word, ""
			facts = append(facts, word)
		case limited != "" && key == "value":
			rate, unit, _ := strings.Cut(text, "/")
			facts = append(facts, limited+" limit="+rate+"/"+unit[:min(1, len(unit))])
		case key == "mac":
			facts = append(facts, element+" "+strings.ToLower(word))
		default:
			facts = append(facts, element+" "+word)
		}
	}
	slices.Sort(facts)
	return strings.Join(facts, "\n")
}

func isTrue(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "yes")
}
