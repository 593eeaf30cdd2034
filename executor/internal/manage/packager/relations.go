package packager

import (
	"slices"
	"strings"

	"pinch/executor/internal/system/pkgversion"
)

// A relation is one alternative in a field such as Depends: "libc6 (>= 2.34)".
type relation struct{ name, operator, version string }

// relations returns the alternatives of each entry in these fields of a Debian package.
func (p Package) relations(fields ...string) [][]relation {
	var entries [][]relation
	for _, name := range fields {
		for entry := range strings.SplitSeq(field(p.record, name), ",") {
			if strings.TrimSpace(entry) == "" {
				continue
			}
			var alternatives []relation
			for text := range strings.SplitSeq(entry, "|") {
				alternatives = append(alternatives, parseRelation(text))
			}
			entries = append(entries, alternatives)
		}
	}
	return entries
}

func parseRelation(text string) relation {
	name, bound, _ := strings.Cut(text, "(")
	name, _, _ = strings.Cut(strings.TrimSpace(name), ":")
	bound = strings.Trim(bound, " \t\n)")
	version := strings.TrimLeft(bound, "<=>")
	return relation{name, bound[:len(bound)-len(version)], strings.TrimSpace(version)}
}

func (r relation) allows(version string) bool {
	if r.operator == "" || version == "" {
		return r.operator == ""
	}
	return strings.Contains(r.operator, []string{"<", "=", ">"}[pkgversion.Debian(version, r.version)+1])
}

// isMetBy reports whether p is, or provides, what r names.
func (r relation) isMetBy(p Package) bool {
	if p.Name == r.name && r.allows(p.Version) {
		return true
	}
	return slices.ContainsFunc(p.relations("Provides"), func(provided []relation) bool {
		return provided[0].name == r.name && r.allows(provided[0].version)
	})
}

// source is the name of the source package.
func (p Package) source() string {
	if name, _, _ := strings.Cut(field(p.record, "Source"), " "); name != "" {
		return name
	}
	return p.Name
}
