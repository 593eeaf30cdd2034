package match

import (
	"net/netip"
	"strings"
	"testing"

	"pinch/internal/dev/recorded"
	"pinch/internal/lang/value"
)

// recordedHost returns the host on the first line of the case file, and the cases.
func recordedHost(t testing.TB) (Subject, Options, []*value.Dict) {
	cases := recorded.Cases(t, "match-cases.jsonl")
	host := cases[0]
	return Subject{ID: host.StringAt("id"), Grains: host.DictAt("grains"), Pillar: host.DictAt("pillar")},
		Options{Nodegroups: host.DictAt("nodegroups")}, cases[1:]
}

func check(t *testing.T, s Subject, options Options, kind, expression string, want bool) {
	t.Helper()
	m, err := Compile(kind, expression, options)
	if err != nil {
		t.Error(err)
		return
	}
	// What the matcher says that it does not need is withheld.
	if !m.NeedsGrains {
		s.Grains = nil
	}
	if !m.NeedsPillar {
		s.Pillar = nil
	}
	if got, err := m.Match(s); err != nil || got != want {
		t.Errorf("%s %q: got %v, %v", kind, expression, got, err)
	}
}

func TestAgreesWithSalt(t *testing.T) {
	s, options, cases := recordedHost(t)
	for _, c := range cases {
		check(t, s, options, c.StringAt("kind"), c.StringAt("expression"), c.At("result") == true)
	}
}

func TestDifferencesFromSalt(t *testing.T) {
	s, options, _ := recordedHost(t)
	check(t, s, options, "compound", "N@webs and db2", false)
	check(t, s, options, "nodegroup", "deb", true)
	check(t, s, options, "grain_pcre", `os:\D+$`, true)
	check(t, s, options, "ipcidr", "::ffff:10.1.2.0/120", true)
	check(t, Subject{Addresses: []netip.Addr{netip.MustParseAddr("::ffff:10.1.2.11")}}, options, "ipcidr", "10.1.0.0/16", true)
}

func TestBadExpressions(t *testing.T) {
	options := Options{Nodegroups: value.DictOf("loop", "a or N@loop", "webs", "web*")}
	for expression, want := range map[string]string{
		"":                                "ends where a target is expected",
		"a and":                           "ends where a target is expected",
		"or a":                            `before "or"`,
		"a b":                             `expected "and" or "or" before "b"`,
		"( a":                             `expected ")"`,
		"(a or b)":                        "needs a space",
		"G@os":                            "expected key:value",
		"G@":                              "nothing follows",
		"P@os:(":                          "missing )",
		"a or E@[":                        "unterminated",
		"R@%cluster":                      "R@ is not supported",
		"S@10.0.0.300":                    "expected an IP address",
		"S@10.0.0.1/8":                    "did you mean 10.0.0.0/8?",
		"S@10.0.0.0/33":                   "not the length or mask",
		"N@loop":                          "contains itself",
		"N@web":                           "did you mean webs?",
		strings.Repeat("not ", 999) + "a": "limit of 200 levels",
	} {
		if _, err := Compile("compound", expression, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %s", expression, err, want)
		}
	}
	if _, err := Compile("range", "a", options); err == nil {
		t.Error("an unknown kind was taken")
	}
}

func FuzzCompound(f *testing.F) {
	s, options, cases := recordedHost(f)
	for _, c := range cases {
		f.Add(c.StringAt("expression"))
	}
	f.Add("P@os:(?=D) or S@::ffff:0:0/96 or G@*:*:1")
	f.Fuzz(func(t *testing.T, expression string) {
		m, err := Compile("compound", expression, options)
		opposite, tooLarge := Compile("compound", "not ( "+expression+" )", options)
		if err != nil || tooLarge != nil {
			return
		}
		a, errA := m.Match(s)
		b, errB := opposite.Match(s)
		if errA == nil && errB == nil && a == b {
			t.Fatalf("%q and its opposite are both %v", expression, a)
		}
	})
}
