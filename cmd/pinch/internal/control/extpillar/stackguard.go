package extpillar

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"pinch/internal/lang/value"
)

// lineBreaks are the characters at which Python splits a config into entries.
const lineBreaks = "\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029"

// checkStackID refuses an ID that could name another host's file in an entry or an import, whatever a template makes of it.
func checkStackID(id string) error {
	if err := checkPathElement(id); err != nil {
		return err
	}
	isSyntax := func(r rune) bool { return strings.ContainsRune(`*?[#,'"\`+lineBreaks, r) || unicode.IsControl(r) }
	if strings.ContainsFunc(id, isSyntax) || id != strings.TrimSpace(id) {
		return refuseID(id, "in a config of stack it could match the files of another host")
	}
	return nil
}

// checkComputed keeps what a host chooses from ending the entry that it stands in. Such a value may have come
// through the pillar or a filter, so every line break that the config computes is suspect if the host has sent one.
func (r *stackRun) checkComputed(parts []string, isYAML bool) error {
	writesLines := false
	for _, part := range parts {
		if strings.ContainsAny(part, lineBreaks) {
			writesLines = true
		} else if isYAML && strings.Contains(part, "#") {
			return errors.New("an expression writes a '#', which would turn the rest of its entry into a comment")
		}
	}
	if !writesLines {
		return nil
	}
	if culprit := r.sentLineBreak(); culprit != "" {
		return fmt.Errorf("an expression or an include writes several lines, and %s holds a line break, with which a host could add entries", culprit)
	}
	return nil
}

// sentLineBreak names a value that holds a line break, among those that come with a host's request for its pillar.
func (r *stackRun) sentLineBreak() string {
	for name, grain := range r.Renderer.Grains.All() {
		if holdsLineBreak(value.Tuple{name, grain}, 0) {
			return fmt.Sprintf("the grain %q", value.Str(name))
		}
	}
	if holdsLineBreak(value.Tuple{r.Renderer.Pillar, r.settings().Pillarenv}, 0) {
		return "the job's pillar= or pillarenv"
	}
	return ""
}

func holdsLineBreak(data value.Value, depth int) bool {
	items, _ := value.Items(data)
	switch data := data.(type) {
	case string:
		return strings.ContainsAny(data, lineBreaks)
	case value.Bytes:
		return strings.ContainsAny(string(data), lineBreaks)
	case *value.Set:
		items = data.Items()
	case *value.Dict:
		items = append(data.Keys(), data.Values()...)
	}
	return depth > value.MaxDepth || slices.ContainsFunc(items, func(item value.Value) bool { return holdsLineBreak(item, depth+1) })
}
