// Package pkgversion orders package versions as dpkg, rpm, pacman and apk do.
// Each comparison returns -1, 0 or 1.
// It touches nothing.
package pkgversion

import (
	"cmp"
	"strings"
)

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// span splits s after its leading bytes of one class.
func span(s string, class func(byte) bool) (head, rest string) {
	i := 0
	for i < len(s) && class(s[i]) {
		i++
	}
	return s[:i], s[i:]
}

// numbers compares runs of digits of any length.
func numbers(a, b string) int {
	a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// Split reads [epoch:]version[-release].
func Split(s string) (epoch, version, release string) {
	if digits, rest := span(s, isDigit); strings.HasPrefix(rest, ":") {
		epoch, s = digits, rest[1:]
	}
	if i := strings.LastIndexByte(s, '-'); i >= 0 {
		return epoch, s[:i], s[i+1:]
	}
	return epoch, s, ""
}

// WithoutEpoch drops the epoch, if there is one.
func WithoutEpoch(s string) string {
	if _, rest := span(s, isDigit); strings.HasPrefix(rest, ":") {
		return rest[1:]
	}
	return s
}

// Debian is dpkg --compare-versions. The empty version comes before all others.
func Debian(a, b string) int {
	if a == "" || b == "" {
		return strings.Compare(a, b)
	}
	aEpoch, aVersion, aRelease := Split(a)
	bEpoch, bVersion, bRelease := Split(b)
	return cmp.Or(numbers(aEpoch, bEpoch), debianPart(aVersion, bVersion), debianPart(aRelease, bRelease))
}

func debianPart(a, b string) int {
	notDigit := func(c byte) bool { return !isDigit(c) }
	for a != "" || b != "" {
		var x, y string
		x, a = span(a, notDigit)
		y, b = span(b, notDigit)
		for i := range max(len(x), len(y)) {
			if order := cmp.Compare(debianWeight(x, i), debianWeight(y, i)); order != 0 {
				return order
			}
		}
		x, a = span(a, isDigit)
		y, b = span(b, isDigit)
		if order := numbers(x, y); order != 0 {
			return order
		}
	}
	return 0
}

// debianWeight sorts a tilde first, then the end, then letters, then the rest.
func debianWeight(s string, i int) int {
	switch {
	case i >= len(s):
		return 0
	case s[i] == '~':
		return -1
	case isLetter(s[i]):
		return int(s[i])
	}
	return int(s[i]) + 256
}

// RPM is rpm's order. Releases count only when both sides have one.
func RPM(a, b string) int { return withOptionalRelease(a, b, rpmPart) }

// Pacman is vercmp. Releases count only when both sides have one.
func Pacman(a, b string) int { return withOptionalRelease(a, b, pacmanPart) }

func withOptionalRelease(a, b string, part func(a, b string) int) int {
	if a == "" || b == "" {
		return strings.Compare(a, b)
	}
	aEpoch, aVersion, aRelease := Split(a)
	bEpoch, bVersion, bRelease := Split(b)
	if aRelease == "" || bRelease == "" {
		aRelease, bRelease = "", ""
	}
	return cmp.Or(numbers(aEpoch, bEpoch), part(aVersion, bVersion), part(aRelease, bRelease))
}

func isSeparator(c byte) bool { return !isDigit(c) && !isLetter(c) }

// segment compares the leading number or word of two texts that start with one. A number is the newer.
func segment(a, b string) (order int, aRest, bRest string) {
	class, compare, unlike := isLetter, strings.Compare, -1
	if isDigit(a[0]) {
		class, compare, unlike = isDigit, numbers, 1
	}
	x, aRest := span(a, class)
	y, bRest := span(b, class)
	if y == "" {
		return unlike, aRest, bRest
	}
	return compare(x, y), aRest, bRest
}

func rpmPart(a, b string) int {
	const tilde, end, caret, word = 0, 1, 2, 3
	next := func(s string) (int, string) {
		switch _, s = span(s, func(c byte) bool { return isSeparator(c) && c != '~' && c != '^' }); {
		case s == "":
			return end, s
		case s[0] == '~':
			return tilde, s[1:]
		case s[0] == '^':
			return caret, s[1:]
		}
		return word, s
	}
	for {
		var x, y, order int
		x, a = next(a)
		y, b = next(b)
		if x != y || x == end {
			return cmp.Compare(x, y)
		} else if x != word {
			continue
		}
		if order, a, b = segment(a, b); order != 0 {
			return order
		}
	}
}

func pacmanPart(a, b string) int {
	for a != "" && b != "" {
		var x, y string
		x, a = span(a, isSeparator)
		y, b = span(b, isSeparator)
		if a == "" || b == "" {
			break
		}
		order := cmp.Compare(len(x), len(y))
		if order == 0 {
			order, a, b = segment(a, b)
		}
		if order != 0 {
			return order
		}
	}
	// Letters that are left over mark a pre-release.
	switch {
	case a == "" && b == "":
		return 0
	case a == "" && !isLetter(b[0]), a != "" && isLetter(a[0]):
		return -1
	}
	return 1
}
