package pip

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var (
	namedPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*\(?([<>=!~][^;@()]*)?\)?$`)
	})
	versionPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|a|beta|b|preview|pre|rc|c)[-_.]?(\d*))?(?:(-|[-_.]?(?:post|rev|r)[-_.]?)(\d*))?(?:[-_.]?(dev)[-_.]?(\d*))?(?:\+(.+))?$`)
	})
)

// canonical is a project's name as PEP 503 compares it.
func canonical(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("-_.", r) }), "-")
}

// splitRequirement splits a requirement that the installed list can judge. For a URL, a
// file or a requirement with a marker, name is "".
func splitRequirement(requirement string) (name, specifiers string) {
	m := namedPattern().FindStringSubmatch(strings.TrimSpace(requirement))
	if m == nil || slices.ContainsFunc([]string{".whl", ".zip", ".tar.gz", ".tgz", ".tar.bz2"}, func(s string) bool { return strings.HasSuffix(m[1], s) }) {
		return "", ""
	}
	return m[1], m[2]
}

// A pep440 is a version: its epoch and release numbers, then the kind and number
// of its pre-release and the numbers of its post and development releases.
type pep440 struct {
	release []int
	suffix  [4]int
	local   string
}

const final = 3

func parseVersion(text string) (pep440, bool) {
	m := versionPattern().FindStringSubmatch(strings.ToLower(text))
	if m == nil {
		return pep440{}, false
	}
	number := func(s string) int { n, _ := strconv.Atoi(s); return n }
	v := pep440{[]int{number(m[1])}, [4]int{final, number(m[4]), -1, math.MaxInt}, m[9]}
	for part := range strings.SplitSeq(m[2], ".") {
		v.release = append(v.release, number(part))
	}
	if m[5] != "" {
		v.suffix[2] = number(m[6])
	}
	if m[7] != "" {
		v.suffix[3] = number(m[8])
	}
	if m[3] != "" {
		v.suffix[0] = min(int(m[3][0]-'a'), 2)
	} else if m[7] != "" && m[5] == "" {
		v.suffix[0] = -1
	}
	return v, true
}

// first returns the first n release numbers, filled up with zeros.
func (v pep440) first(n int) []int { return append(slices.Clone(v.release), make([]int, n)...)[:n] }

func (v pep440) isPrerelease() bool { return v.suffix[0] != final || v.suffix[3] != math.MaxInt }

// satisfies judges a version by PEP 440 specifiers such as ">= 1.2, != 1.4.*".
func satisfies(version, specifiers string) (bool, error) {
	have, all := parseVersion(version)
	all = all || specifiers == ""
	for clause := range strings.FieldsFuncSeq(strings.ReplaceAll(specifiers, " ", ""), func(r rune) bool { return r == ',' }) {
		text := strings.TrimLeft(clause, "<>=!~")
		operator := strings.TrimSuffix(clause, text)
		prefix, wild := strings.CutSuffix(text, ".*")
		want, valid := parseVersion(prefix)
		n, width := len(want.release), max(len(want.release), len(have.release))
		release := slices.Compare(have.first(width), want.first(width))
		order := cmp.Or(release, slices.Compare(have.suffix[:], want.suffix[:]))
		sameVersion := order == 0 && (want.local == "" || want.local == have.local)
		fitsWildcard := wild && slices.Equal(have.first(n), want.release)
		equal := sameVersion || fitsWildcard
		holds, known := map[string]bool{
			"==": equal, "!=": !equal, "<=": order <= 0, ">=": order >= 0, "===": version == text,
			"<":  order < 0 && (release != 0 || want.isPrerelease()),
			">":  order > 0 && (release != 0 || want.suffix[2] >= 0 || have.suffix[2] < 0),
			"~=": order >= 0 && n > 0 && slices.Equal(have.first(n-1), want.first(n-1)),
		}[operator]
		if !known || (!valid && operator != "===") {
			return false, fmt.Errorf("invalid version specification '%s'; an exact version is written ==1.2", clause)
		}
		all = all && holds
	}
	return all, nil
}
