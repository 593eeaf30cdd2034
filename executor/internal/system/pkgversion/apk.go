package pkgversion

import (
	"cmp"
	"slices"
	"strings"
)

// The parts of an apk version, in the order in which they may stand.
const (
	apkNumber = iota
	apkLetter
	apkSuffix
	apkSuffixNumber
	apkRevision
	apkEnd
)

// apkSuffixes is in ascending order. Those before the empty one mark pre-releases.
var apkSuffixes = []string{"alpha", "beta", "pre", "rc", "", "cvs", "svn", "git", "hg", "p"}

func suffixRank(s string) int { return slices.Index(apkSuffixes, s) - slices.Index(apkSuffixes, "") }

func apkToken(s string, previous int) (kind int, text, rest string) {
	switch {
	case s == "":
		return apkEnd, "", ""
	case isDigit(s[0]) && previous == apkSuffix:
		text, rest = span(s, isDigit)
		return apkSuffixNumber, text, rest
	case isDigit(s[0]), s[0] == '.':
		text, rest = span(strings.TrimPrefix(s, "."), isDigit)
		return apkNumber, text, rest
	case s[0] == '_':
		text, rest = span(s[1:], isLetter)
		return apkSuffix, text, rest
	case strings.HasPrefix(s, "-r"):
		text, rest = span(s[2:], isDigit)
		return apkRevision, text, rest
	}
	return apkLetter, s[:1], s[1:]
}

// APK is apk version -t.
func APK(a, b string) int {
	for kind, first := apkNumber, true; ; first = false {
		aKind, x, aRest := apkToken(a, kind)
		bKind, y, bRest := apkToken(b, kind)
		hasLeadingZero := strings.HasPrefix(x, "0") || strings.HasPrefix(y, "0")
		order := 0
		switch {
		case aKind != bKind && aKind == apkSuffix && suffixRank(x) < 0:
			return -1
		case aKind != bKind && bKind == apkSuffix && suffixRank(y) < 0:
			return 1
		case aKind != bKind || aKind == apkEnd:
			return cmp.Compare(bKind, aKind)
		case aKind == apkSuffix:
			order = cmp.Compare(suffixRank(x), suffixRank(y))
		case aKind == apkLetter, aKind == apkNumber && !first && hasLeadingZero:
			order = strings.Compare(x, y)
		default:
			order = numbers(x, y)
		}
		if order != 0 {
			return order
		}
		kind, a, b = aKind, aRest, bRest
	}
}
