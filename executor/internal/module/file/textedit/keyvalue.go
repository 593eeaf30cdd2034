package textedit

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"pinch/internal/lang/value"
)

// KeyValues is file.keyvalue.
type KeyValues struct {
	Pairs     *value.Dict
	Separator string
	// Count is how many lines a key may have; the others go. With -1 all stay.
	Count int
	// Uncomment holds the characters that may stand before a key, and are taken away.
	Uncomment                   string
	FoldKeys, FoldValues        bool
	AppendAbsent, PrependAbsent bool
}

// Apply returns the edited text, the lines of Salt's summary, and how many lines changed.
func (k KeyValues) Apply(text string) (edited string, summary []string, changed int) {
	if k.Uncomment == "" {
		k.Uncomment = " \t"
	}
	keys := k.Pairs.Keys()
	left := slices.Repeat([]int{k.Count}, len(keys))
	positions := map[string]int{}
	for i := len(keys) - 1; i >= 0; i-- {
		positions[k.folded(value.Str(keys[i]))] = i
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		bare := strings.TrimLeft(line, k.Uncomment)
		name, have, isPair := strings.Cut(bare, k.Separator)
		i, isKey := positions[k.folded(name)]
		if !isPair || !isKey {
			out.WriteString(line)
			continue
		}
		wanted := k.Pairs.At(keys[i])
		stays := left[i] != 0 && equal(strings.TrimSpace(have), strings.TrimSpace(value.Str(wanted)), k.FoldValues)
		if bare != line {
			stays = left[i] <= 0
		}
		if stays {
			out.WriteString(line)
		} else {
			summary, changed = append(summary, "- "+line), changed+1
		}
		if !stays && left[i] != 0 {
			line = name + k.Separator + value.Str(wanted) + "\n"
			out.WriteString(line)
			if _, isText := wanted.(string); !isText {
				line = strings.TrimSpace(line) + " (from " + value.TypeName(wanted) + " type)\n"
			}
			summary = append(summary, "+ "+line)
		}
		if left[i] > 0 {
			left[i]--
		}
	}
	var absent, marked []string
	for i, key := range keys {
		if left[i] > 0 {
			line := value.Str(key) + k.Separator + k.Pairs.StringAt(key)
			absent, marked = append(absent, line), append(marked, "+ "+line+"\n")
		}
	}
	switch {
	case absent != nil && k.AppendAbsent:
		return Terminated(out.String()) + Joined(absent), slices.Concat(summary, []string{"- <EOF>\n"}, marked, []string{"+ <EOF>\n"}), changed + len(absent)
	case absent != nil && k.PrependAbsent:
		slices.Reverse(absent)
		slices.Reverse(marked)
		return Joined(absent) + out.String(), slices.Concat([]string{"  <SOF>\n"}, marked, summary), changed + len(absent)
	}
	return out.String(), summary, changed
}

// Prune returns the lines that start with a key, and those of Salt's summary for the others.
func (k KeyValues) Prune(text string) (kept string, summary []string) {
	keys := value.Strings(k.Pairs.Keys())
	var out strings.Builder
	for line := range strings.Lines(text) {
		bare := strings.TrimLeft(line, cmp.Or(k.Uncomment, " \t"))
		starts := func(key string) bool { return equal(key, bare[:min(len(key), len(bare))], k.FoldKeys) }
		if slices.ContainsFunc(keys, starts) {
			out.WriteString(line)
		} else {
			summary = append(summary, "- "+Terminated(line))
		}
	}
	return out.String(), summary
}

// folded is the same for the keys that strings.EqualFold takes for equal.
func (k KeyValues) folded(key string) string {
	if !k.FoldKeys {
		return key
	}
	return strings.Map(func(r rune) rune {
		for unicode.SimpleFold(r) > r {
			r = unicode.SimpleFold(r)
		}
		return r
	}, key)
}

func equal(a, b string, fold bool) bool { return a == b || (fold && strings.EqualFold(a, b)) }
