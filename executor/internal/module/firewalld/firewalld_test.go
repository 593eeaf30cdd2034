package firewalld

import (
	"fmt"
	"testing"

	"pinch/internal/lang/value"
)

func TestRichRules(t *testing.T) {
	const listed = `rule family="ipv4" source NOT address="10.0.0.1" port port="22" protocol="tcp" log prefix="a b" level="info" accept limit value="1/m"`
	for rule, want := range map[string]bool{
		`rule priority=0 family='ipv4' accept limit value=1/minute port protocol=tcp port=22 source not address=10.0.0.1 log level=info prefix='a b'`: true,
		`rule family=ipv4 source address=10.0.0.1 port port=22 protocol=tcp log prefix="a b" level=info accept limit value=1/m`:                       false,
		`rule family=ipv4 source not address=10.0.0.1 port port=22 protocol=tcp log prefix="a b" level=info limit value=1/m accept`:                   false,
		`rule family=ipv4 destination not address=10.0.0.1 port port=22 protocol=tcp log prefix="a b" level=info accept limit value=1/m`:              false,
	} {
		if coversRule([]string{listed}, rule) != want {
			t.Errorf("%s: want %v", rule, want)
		}
	}
}

func TestPorts(t *testing.T) {
	have := []string{"85-90/tcp", "80-84/tcp", "92/tcp", "91/udp", "443/tcp"}
	for item, want := range map[string]bool{"82/tcp": true, "80-90/tcp": true, "80-92/tcp": false, "82/udp": false, "https/tcp": true, "nonsense/tcp": false} {
		if coversPorts(have, item) != want {
			t.Errorf("%s: want %v", item, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	if err := refusals("Warning: ALREADY_ENABLED: 80:tcp\n"); err != nil {
		t.Error(err)
	}
	if refusals("Warning: ALREADY_ENABLED: 80:tcp\nWarning: INVALID_SERVICE: x\n") == nil {
		t.Error("a refused item passes")
	}
}

func TestEditGivesEachOptionItsOwnCall(t *testing.T) {
	zone := parseSections("public (default)\n  interfaces: \n  ports: 80-90/tcp 443/tcp\n  rich rules: \n\trule service name=\"ftp\" drop\n").DictAt("public (default)")
	e := &edit{changes: value.NewDict()}
	err := e.compare(t.Context(), zone, []list{
		{"ports", "ports", "port", []string{"85/tcp", "443/tcp", "22/tcp"}, true, coversPorts, ""},
		{"interfaces", "interfaces", "interface", []string{"a", "b"}, false, nil, ""},
		{"rich_rules", "rich rules", "rich-rule", []string{"rule drop service name=ftp"}, true, coversRule, ""},
	})
	const want = "[[--add-port=22/tcp] [--add-interface=a --add-interface=b]] [[--remove-port=80-90/tcp] []] " +
		"[[--add-port=85/tcp --add-port=443/tcp --add-port=22/tcp]]"
	if got := fmt.Sprint(e.add, e.remove, e.restore); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}
