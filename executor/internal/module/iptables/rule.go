// Package iptables manages the rules of iptables and ip6tables.
// It runs those programs and their -save forms, and writes the file of saved rules.
package iptables

import (
	"errors"
	"slices"
	"strings"

	"pinch/internal/lang/value"
)

// targetOptions follow the jump, in this order.
const targetOptions = `j jump add-set and-mark and-tos checksum-fill clamp-mss-to-pmtu clustermac ctevents ctmask del-set ecn-tcp-remove exist
expevents gateway hash-init hashmode helper label local-node log-ip-options log-level log-prefix log-tcp-options log-tcp-sequence log-uid mask new
nfmask nflog-group nflog-prefix nflog-range nflog-threshold nodst notrack on-ip on-port or-mark or-tos persistent queue-balance queue-bypass
queue-num random rateest-ewmalog rateest-interval rateest-name reject-with restore restore-mark save-mark selctx set-class set-dscp set-dscp-class
set-mark set-mss set-tos set-xmark strip-options timeout to to-destination to-ports to-source total-nodes tproxy-mark ttl-dec ttl-inc ttl-set type
ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold xor-mark xor-tos zone dst-pfx hl-dec hl-inc hl-set hmark-dport-mask hmark-dst-prefix hmark-mod
hmark-offset hmark-proto-mask hmark-rnd hmark-spi-mask hmark-sport-mask hmark-src-prefix hmark-tuple led-always-blink led-delay led-trigger-id
queue-cpu-fanout src-pfx to-port addr and-mask delude honeypot or-mask prefix reset reuse set-mac shift static tarpit tname ttl
random-fully wscale sack-perm timestamps ecn zone-orig zone-reply map-set map-mark map-prio map-queue nflog-size`

// negated takes a leading ! or not off a value.
func negated(text string) (bang, rest string) {
	for _, prefix := range []string{"!", "not"} {
		if rest, ok := strings.CutPrefix(text, prefix); ok {
			return "! ", strings.TrimSpace(rest)
		}
	}
	return "", text
}

func quoted(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// buildRule turns keywords into a rule's text, in the order in which Salt writes them.
func buildRule(keywords *value.Dict) (string, error) {
	left := value.NewDict()
	left.Update(keywords)
	for _, key := range []string{"name", "state", "save"} {
		left.Delete(key)
	}
	rename := func(from, to string) {
		if v, ok := left.Delete(from); ok {
			left.Set(to, v)
		}
	}
	var rule, target []string
	option := func(key value.Value, flag string) {
		if v, ok := left.Delete(key); ok {
			items, bang := value.Strings(value.OneOrMany(v)), ""
			for i, item := range items {
				if mark, rest := negated(item); mark != "" {
					bang, items[i] = mark, rest
				}
			}
			rule = append(rule, strings.TrimSpace(bang+flag+" "+strings.Join(items, ",")))
		}
	}
	load := func(key, module string) bool {
		if left.Has(key) && !slices.Contains(rule, "-m "+module) {
			rule = append(rule, "-m "+module)
		}
		return left.Has(key)
	}
	rename("target", "jump")
	if left.At("match") != "policy" {
		rename("proto", "protocol")
	}
	hasProtocol := left.Has("protocol") || left.Has("p")
	hasPortList := left.Has("dports") || left.Has("sports")
	if hasPortList && !hasProtocol {
		return "", errors.New("protocol must be specified with dports and sports")
	}
	option("if", "-i")
	option("of", "-o")
	option("protocol", "-p")
	matches, _ := left.Delete("match")
	for module := range strings.FieldsFuncSeq(strings.Join(value.Strings(value.OneOrMany(matches)), ","), func(r rune) bool { return r == ',' }) {
		module = strings.TrimSpace(module)
		rule = append(rule, "-m "+module)
		if module == "pknock" || module == "quota2" || module == "recent" {
			option("name_", "--name")
		}
	}
	option("proto", "--proto")
	sets, _ := left.Delete("match-set")
	for _, set := range value.OneOrMany(sets) {
		bang, rest := negated(value.Str(set))
		rule = append(rule, "-m set "+bang+"--match-set "+rest)
	}
	load("connstate", "state")
	option("connstate", "--state")
	option("dport", "--dport")
	option("sport", "--sport")
	for _, key := range []string{"dports", "sports"} {
		load(key, "multiport")
		option(key, "--"+key)
	}
	if load("comment", "comment") {
		comment, _ := left.Delete("comment")
		rule = append(rule, "--comment "+quoted(value.Str(comment)))
	}
	if value.Truth(left.At("set")) {
		option("set", "--match-set")
	}
	following := targetOptions
	// To any other target, mss is an option of the match tcpmss.
	if left.At("jump") == "SYNPROXY" || left.At("j") == "SYNPROXY" {
		following += " mss"
	}
	for key := range strings.FieldsSeq(following) {
		text := left.StringAt(key)
		if strings.ContainsAny(text, " \t\n") {
			text = quoted(text)
		}
		if _, ok := left.Delete(key); ok {
			target = append(target, strings.TrimSpace("--"+key+" "+text))
		}
	}
	for _, key := range left.Keys() {
		name := value.Str(key)
		option(key, "--"[:min(len(name), 2)]+name)
	}
	return strings.Join(append(rule, target...), " "), nil
}
