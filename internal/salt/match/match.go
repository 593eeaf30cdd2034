// Package match evaluates Salt's target expressions, for top files, rosters and the match functions. It
// touches nothing.
package match

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/pyre"
	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
	"pinch/internal/salt/nested"
)

// Subject is a host to match. Grains and Pillar may be nil when the Matcher does not need them.
type Subject struct {
	ID             string
	Grains, Pillar *value.Dict
	Addresses      []netip.Addr // Those in the grains ipv4 and ipv6 count as well.
}

// Options are what an expression may refer to.
type Options struct {
	Nodegroups *value.Dict
	Delimiter  string // Between the keys of a grain or pillar path; ":" when empty.
}

// Matcher is a compiled expression. Goroutines may share it.
type Matcher struct {
	NeedsGrains, NeedsPillar bool

	test test
}

type test func(Subject) (bool, error)

// Match reports whether s fits. It fails only when a regular expression runs past its time limit.
func (m Matcher) Match(s Subject) (bool, error) { return m.test(s) }

// Joined returns as one expression a target that may be given as a list.
func Joined(target value.Value, kind string) string {
	separator := " "
	if kind == "list" {
		separator = ","
	}
	return strings.Join(value.Strings(value.OneOrMany(target)), separator)
}

// Compile reads an expression of one of the kinds glob, pcre, list, grain,
// grain_pcre, pillar, pillar_pcre, pillar_exact, ipcidr, nodegroup and compound.
func Compile(kind, expression string, options Options) (Matcher, error) {
	c := compiler{nodegroups: options.Nodegroups}
	t, err := c.compile(kind, expression, cmp.Or(options.Delimiter, nested.DefaultDelimiter))
	if err != nil {
		return Matcher{}, fmt.Errorf("bad %s target %.200q: %w", kind, expression, err)
	}
	c.Matcher.test = t
	return c.Matcher, nil
}

type compiler struct {
	Matcher
	nodegroups   *value.Dict
	openGroups   []string
	words, depth int
}

func (c *compiler) compile(kind, expression, delimiter string) (test, error) {
	switch kind {
	case "glob":
		return func(s Subject) (bool, error) { return fnmatch.Match(expression, s.ID), nil }, nil
	case "pcre":
		re, err := pyre.Compile(expression, 0)
		return func(s Subject) (bool, error) {
			m, err := re.Match(s.ID)
			return m != nil, err
		}, err
	case "list":
		ids := map[string]bool{}
		for id := range strings.SplitSeq(expression, ",") {
			ids[strings.TrimSpace(id)] = id != ""
		}
		return func(s Subject) (bool, error) { return ids[s.ID], nil }, nil
	case "grain", "grain_pcre":
		c.NeedsGrains = true
		return dataTest(kind, expression, delimiter, func(s Subject) *value.Dict { return s.Grains })
	case "pillar", "pillar_pcre", "pillar_exact":
		c.NeedsPillar = true
		return dataTest(kind, expression, delimiter, func(s Subject) *value.Dict { return s.Pillar })
	case "ipcidr":
		c.NeedsGrains = true
		return subnetTest(expression)
	case "nodegroup":
		return c.nodegroup(expression)
	case "compound":
		return c.compound(strings.Fields(expression))
	}
	return nil, errors.New("there is no such kind; use glob, pcre, list, grain, grain_pcre, " +
		"pillar, pillar_pcre, pillar_exact, ipcidr, nodegroup or compound")
}

func dataTest(kind, expression, delimiter string, data func(Subject) *value.Dict) (test, error) {
	if !strings.Contains(expression, delimiter) {
		return nil, fmt.Errorf("expected key%svalue", delimiter)
	}
	if !strings.HasSuffix(kind, "_pcre") {
		compare := nested.Glob
		if kind == "pillar_exact" {
			compare = nested.Exact
		}
		return func(s Subject) (bool, error) {
			return nested.SubdictMatch(data(s), expression, delimiter, compare), nil
		}, nil
	}
	if err := checkRegex(expression, delimiter); err != nil {
		return nil, err
	}
	return func(s Subject) (bool, error) {
		var failure error
		matched := nested.SubdictMatch(data(s), expression, delimiter, func(pattern, text string) bool {
			// Salt lowers the pattern instead, which turns \S into \s and \D into \d.
			re, err := pyre.Compile(pattern, pyre.IgnoreCase)
			if err != nil || failure != nil {
				return false
			}
			var m *pyre.Match
			m, failure = re.Match(text)
			return m != nil
		})
		return matched, failure
	}, nil
}

// checkRegex makes sure that some split of expression leaves a valid pattern.
// Only the data can tell which split is meant.
func checkRegex(expression, delimiter string) error {
	var first error
	for _, pattern, ok := strings.Cut(expression, delimiter); ok; _, pattern, ok = strings.Cut(pattern, delimiter) {
		_, err := pyre.Compile(pattern, pyre.IgnoreCase)
		if err == nil {
			return nil
		}
		first = cmp.Or(first, err)
	}
	return first
}

func subnetTest(expression string) (test, error) {
	subnet, err := parseSubnet(expression)
	if err != nil {
		return nil, err
	}
	inside := func(a netip.Addr) bool { return subnet.Contains(a.Unmap().WithZone("")) }
	return func(s Subject) (bool, error) {
		for _, grain := range []string{"ipv4", "ipv6"} {
			for _, text := range value.Strings(value.OneOrMany(s.Grains.At(grain))) {
				if a, ok := address.Parse(text); ok && inside(a) {
					return true, nil
				}
			}
		}
		return slices.ContainsFunc(s.Addresses, inside), nil
	}, nil
}

// parseSubnet reads an address, or a network with a length or a dotted mask.
func parseSubnet(expression string) (netip.Prefix, error) {
	host, length, hasLength := strings.Cut(expression, "/")
	first, err := netip.ParseAddr(strings.Trim(host, "[]"))
	if err != nil {
		return netip.Prefix{}, errors.New("expected an IP address or a network such as 10.0.0.0/8")
	}
	if !hasLength {
		length = fmt.Sprint(first.BitLen())
	}
	if mask, err := netip.ParseAddr(length); err == nil && mask.Is4() {
		for bits := range mask.BitLen() + 1 {
			if netip.PrefixFrom(netip.AddrFrom4([4]byte{255, 255, 255, 255}), bits).Masked().Addr() == mask {
				length = fmt.Sprint(bits)
			}
		}
	}
	subnet, err := netip.ParsePrefix(first.WithZone("").String() + "/" + length)
	if err != nil {
		return subnet, fmt.Errorf("%.50q is not the length or mask of a network", length)
	}
	if subnet != subnet.Masked() {
		return subnet, fmt.Errorf("it has host bits set; did you mean %s?", subnet.Masked())
	}
	subnet, _ = address.ParseSubnet(subnet.String())
	return subnet, nil
}
