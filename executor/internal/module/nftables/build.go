package nftables

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/base/sorting"
	"pinch/internal/lang/value"
)

// A builder takes keywords away as it writes them into a rule.
type builder struct {
	left  *value.Dict
	words []string
}

// take returns the value of the first of the keys that has one. A list is joined by commas.
func (b *builder) take(keys ...string) (text string) {
	for _, key := range keys {
		if v, _ := b.left.Delete(key); v != nil {
			text = cmp.Or(text, strings.Join(value.Strings(value.OneOrMany(v)), ","))
		}
	}
	return text
}

// add writes a part of the rule, unless its text is empty.
func (b *builder) add(format, text string) {
	if text != "" {
		b.words = append(b.words, fmt.Sprintf(format, text))
	}
}

func (b *builder) address(f family, field, alias string) {
	address, protocol := b.take(field, alias), f.nft()
	if protocol == "inet" || protocol == "bridge" || protocol == "netdev" {
		protocol = "ip"
		if strings.Contains(address, ":") {
			protocol = "ip6"
		}
	}
	b.add(protocol+" "+field+" %s", address)
}

// ports writes the matches of ports, and reports whether there were any.
func (b *builder) ports(protocol string) bool {
	before := len(b.words)
	for _, field := range []string{"dport", "sport"} {
		b.add(protocol+" "+field+" { %s }", strings.ReplaceAll(b.take(field), ":", "-"))
	}
	for _, field := range []string{"dport", "sport"} {
		ports := strings.Fields(strings.NewReplacer(",", " ", ":", "-").Replace(b.take(field + "s")))
		sorting.Stable(ports, func(x, y string) int {
			m, _ := strconv.Atoi(x)
			n, _ := strconv.Atoi(y)
			return n - m
		})
		b.add(protocol+" "+field+" { %s }", strings.Join(ports, ", "))
	}
	return len(b.words) > before
}

func (b *builder) verdict() {
	jump := b.take("target", "jump", "j")
	if slices.Contains(strings.Fields("ACCEPT DROP REJECT RETURN LOG MASQUERADE REDIRECT SNAT DNAT"), jump) {
		jump = strings.ToLower(jump)
	}
	redirect, reject := b.take("redirect-to", "to-port"), b.take("reject-with")
	saidBelow := jump == "redirect" && redirect != "" || jump == "reject" && reject != ""
	if !saidBelow {
		b.add("%s", jump)
	}
	b.add("redirect to %s", redirect)
	b.add("to :%s", b.take("to-ports"))
	b.add("%s", b.take("to-source"))
	b.add("%s", b.take("to-destination"))
	b.add("reject with %s", reject)
}

// buildRule turns keywords into a rule's text, in the order in which Salt writes them.
func buildRule(f family, keywords *value.Dict) (string, error) {
	b := builder{left: value.NewDict()}
	b.left.Update(keywords)
	b.take("name", "state", "save", "match", "comment") // None of these narrows a rule.
	protocol, icmpType := b.take("proto", "protocol"), b.take("icmp-type")
	b.add("meta iifname %s", b.take("if"))
	b.add("meta oifname %s", b.take("of"))
	b.add("ct state { %s }", strings.ToLower(b.take("connstate")))
	b.add("icmp type { %s }", icmpType)
	icmp6Type := b.take("icmpv6-type")
	b.add("icmpv6 type { %s }", icmp6Type)
	b.add("meta pkttype { %s }", b.take("pkttype"))
	if _, ok := b.left.Delete("counter"); ok {
		b.add("%s", "counter")
	}
	b.address(f, "saddr", "source")
	b.address(f, "daddr", "destination")
	hasPorts := b.ports(protocol)
	if hasPorts && protocol == "" {
		return "", errors.New("proto must be specified with ports")
	}
	if !hasPorts && icmpType+icmp6Type == "" && protocol != "all" {
		b.add("meta l4proto %s", protocol)
	}
	b.verdict()
	if b.left.Len() > 0 {
		return "", fmt.Errorf("a rule has no keyword %s", value.Repr(b.left.Keys()[0]))
	}
	return strings.Join(b.words, " "), nil
}
