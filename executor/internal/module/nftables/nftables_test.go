package nftables

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pinch/internal/lang/value"
)

func TestParseTable(t *testing.T) {
	const listed = `table ip f { # handle 4
	set s { # handle 3
		type ipv4_addr
		elements = { 10.0.0.1, 10.0.0.2,
			     10.0.0.3 }
	}

	chain c { # handle 1
		type filter hook input priority filter; policy accept;
	}

	chain d { # handle 2
		ct state new tcp dport 22 accept comment "a # handle 3" # handle 7
	}
}
`
	if c := parseTable(listed, "c"); !c.exists || c.policy != "accept" || c.rules != nil {
		t.Errorf("chain c: %+v", c)
	}
	d := parseTable(listed, "d")
	if d.policy != "" || !slices.Equal(d.rules, []rule{{`ct state new tcp dport 22 accept comment "a # handle 3"`, "7"}}) {
		t.Errorf("chain d: %+v", d)
	}
	if got := strings.Join(strings.Fields(d.skeleton), " "); got != "table ip f { set s { type ipv4_addr } chain c { } chain d { } }" {
		t.Errorf("skeleton: %s", got)
	}
	if parseTable(listed, "s").exists {
		t.Error("a set passes for a chain")
	}
}

func TestBuildRule(t *testing.T) {
	for want, keywords := range map[string]*value.Dict{
		"ct state { new } tcp dport { 80 } tcp sport { 1025-65535 } accept": value.DictOf(
			"match", "state", "connstate", "NEW", "dport", int64(80), "sport", "1025:65535", "proto", "tcp", "jump", "ACCEPT"),
		"ip6 saddr ::1 udp dport { 443, 80 }":    value.DictOf("source", "::1", "proto", "udp", "dports", "80,443"),
		"meta l4proto tcp reject with tcp reset": value.DictOf("proto", "tcp", "jump", "reject", "reject-with", "tcp reset"),
		"a rule has no keyword 'port'":           value.DictOf("port", "22", "jump", "accept"),
		"proto must be specified with ports":     value.DictOf("dport", "22"),
		"icmpv6 type { echo-request }":           value.DictOf("icmpv6-type", "echo-request", "proto", "icmpv6"),
	} {
		got, err := buildRule("inet", keywords)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOneStatement(t *testing.T) {
	for text, want := range map[string]bool{`accept comment "a; #b"`: true, "accept; x": false, "accept\nx": false, `log prefix "a`: false, "drop # x": false} {
		if err := checkOneStatement(text); (err == nil) != want {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestSaveKeepsWhatItCannotReproduce(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rules")
	olds := []string{"define a = 1\n", savedHeader + "table ip f {\n}\n", "table ip f {\n\tinclude \"x\"\n}\n"}
	for _, old := range olds {
		if err := os.WriteFile(file, []byte(old), 0o600); err != nil {
			t.Fatal(err)
		}
		s := snapshot{file: file, old: old, text: savedHeader}
		if err := s.write(); err != nil {
			t.Fatal(err)
		}
	}
	for suffix, want := range map[string]string{"": savedHeader, ".bak": olds[0], ".bak1": olds[2], ".bak2": ""} {
		if got, _ := os.ReadFile(file + suffix); string(got) != want {
			t.Errorf("rules%s has %q, want %q", suffix, got, want)
		}
	}
}
