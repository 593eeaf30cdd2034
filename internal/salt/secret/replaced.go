package secret

import (
	"slices"
	"strings"

	"pinch/internal/lang/value"
)

// What a secret replaces was most likely a secret too, though this job has never decrypted it.

// pairs are the keys under which a change has its two sides.
var pairs = [][2]string{{"old", "new"}, {"before", "after"}}

// hideReplaced returns d without the old side of a change to a secret. In a state's result, the comment loses it too.
func (s *Set) hideReplaced(d *value.Dict, depth int) *value.Dict {
	for _, pair := range pairs {
		if d.Has(pair[0]) && d.Has(pair[1]) {
			d = d.Copy()
			d.Set(pair[0], s.hideOld(d.At(pair[0]), d.At(pair[1]), new(Set), depth))
		}
	}
	if comment, ok := d.At("comment").(string); ok && d.Has("changes") {
		var replaced Set
		s.collectReplaced(d.DictAt("changes"), &replaced, depth)
		if !replaced.empty() {
			d = d.Copy()
			d.Set("comment", replaced.plain(s.Text(comment)))
		}
	}
	return d
}

func (s *Set) collectReplaced(changes *value.Dict, replaced *Set, depth int) {
	if changes == nil || depth > value.MaxDepth {
		return
	}
	for _, pair := range pairs {
		s.hideOld(changes.At(pair[0]), changes.At(pair[1]), replaced, depth)
	}
	for _, item := range changes.Values() {
		inner, _ := item.(*value.Dict)
		s.collectReplaced(inner, replaced, depth+1)
	}
}

// hideOld masks the parts of before that are secret in after, and adds them to replaced.
func (s *Set) hideOld(before, after value.Value, replaced *Set, depth int) value.Value {
	if !value.Truth(before) || depth > value.MaxDepth || !s.holds(value.Str(after)) {
		return before
	}
	switch old := before.(type) {
	case *value.Dict:
		current, isDict := after.(*value.Dict)
		hidden := old.Copy()
		for key, item := range old.All() {
			counterpart := after
			if isDict {
				counterpart = current.At(key)
			}
			hidden.Set(key, s.hideOld(item, counterpart, replaced, depth+1))
		}
		return hidden
	case *value.List, value.Tuple:
		hidden := value.NewList()
		for _, item := range value.OneOrMany(old) {
			stays := slices.ContainsFunc(value.OneOrMany(after), func(other value.Value) bool { return value.Equal(item, other) })
			if !stays {
				item = s.hideOld(item, value.Str(after), replaced, depth+1)
			}
			hidden.Append(item)
		}
		return hidden
	}
	replaced.Add(value.Str(before))
	return Mask
}

// A diffLine is a line of a diff, without its sign and its line break.
type diffLine struct {
	sign      byte
	text, end string
	// secret says that it holds one. lead and trail are then the text around it.
	secret      bool
	lead, trail string
}

func (s *Set) diffLine(text, end string) diffLine {
	if text == "" {
		return diffLine{end: end}
	}
	line := diffLine{sign: text[0], text: text[1:], end: end}
	masked := s.plain(line.text)
	if masked != line.text {
		first := strings.Index(masked, Mask)
		line.secret, line.lead, line.trail = true, masked[:first], masked[strings.LastIndex(masked, Mask)+len(Mask):]
	}
	return line
}

func (s *Set) diffLines(diff string) []diffLine {
	var lines []diffLine
	for whole := range strings.Lines(diff) {
		text := strings.TrimRight(whole, "\r\n")
		end := whole[len(text):]
		// After a last line without a line break, the added line follows on the same one.
		if plus := s.lastPlusBeforeSecret(text); plus > 0 {
			lines, text = append(lines, s.diffLine(text[:plus], "")), text[plus:]
		}
		lines = append(lines, s.diffLine(text, end))
	}
	return lines
}

func (s *Set) lastPlusBeforeSecret(text string) int {
	if !strings.HasPrefix(text, "-") || !strings.Contains(text, "+") {
		return -1
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	found, plus := -1, -1
	for i := 0; i < len(text); i++ {
		if n := s.lengthAt(text, i); n > 0 {
			found, i = plus, i+n-1
		} else if text[i] == '+' {
			plus = i
		}
	}
	return found
}

// hideRemoved masks the removed lines of a diff that a line with a secret stands in for.
func (s *Set) hideRemoved(diff string) string {
	lines := s.diffLines(diff)
	// The lines that set something to a secret, by what they set. They may have moved.
	settings := map[string]diffLine{}
	for _, line := range lines {
		if line.sign == '+' && line.secret && keyOf(line.lead) != "" {
			settings[line.lead] = line
		}
	}
	hideSameSettings(lines, settings)
	for start := 0; start < len(lines); start++ {
		end := start
		for end < len(lines) && (lines[end].sign == '-' || lines[end].sign == '+') {
			end++
		}
		hideInChange(lines[start:end], touchesSecretLine(lines, start, end), settings)
		start = end
	}
	var out strings.Builder
	for _, line := range lines {
		if line.sign != 0 {
			out.WriteByte(line.sign)
		}
		out.WriteString(line.text + line.end)
	}
	return out.String()
}

// hideSameSettings masks the other lines that set what is now set to a secret, however they are
// spaced or quoted: one that is removed elsewhere, and one that an appended line overrides.
func hideSameSettings(lines []diffLine, settings map[string]diffLine) {
	names := map[string]bool{}
	for lead := range settings {
		name, _, _ := cutSetting(lead)
		names[strings.TrimSpace(name)] = name != ""
	}
	for i, line := range lines {
		name, separator, found := cutSetting(line.text)
		if !found || !names[strings.TrimSpace(name)] || line.secret {
			continue
		}
		_, sameForm := settingOf(line.text, settings) // hideInChange keeps more of such a line.
		if line.sign == ' ' || line.sign == '-' && !sameForm {
			lines[i].text = name + separator + Mask
		}
	}
}

// cutSetting splits a line such as "port = 80" into "port " and "= ".
func cutSetting(line string) (name, separator string, found bool) {
	at := strings.IndexAny(line, "=:")
	if at < 0 {
		return "", "", false
	}
	rest := strings.TrimLeft(line[at+1:], " \t")
	return line[:at], line[at : len(line)-len(rest)], rest != ""
}

// touchesSecretLine reports whether a change touches a line that is nothing but secret, as those of a key are.
func touchesSecretLine(lines []diffLine, start, end int) bool {
	return slices.ContainsFunc(lines[max(start-1, 0):min(end+1, len(lines))], func(line diffLine) bool {
		return line.sign == ' ' && line.secret && strings.TrimSpace(line.lead+line.trail) == ""
	})
}

// hideInChange takes one run of removed and added lines. Beside a secret, a removed
// line stays only if a line without one sets the same thing.
func hideInChange(change []diffLine, nearSecret bool, settings map[string]diffLine) {
	public := map[string]bool{}
	for _, line := range change {
		if line.sign == '+' && !line.secret {
			public[keyOf(line.text)] = true
		}
	}
	for _, line := range change {
		if line.sign == '+' && line.secret {
			nearSecret, public[keyOf(line.lead)] = true, false
		}
	}
	public[""] = false
	for i, line := range change {
		isHeader := strings.HasPrefix(line.text, "-- ") && i+1 < len(change) && strings.HasPrefix(change[i+1].text, "++ ")
		if line.sign != '-' || isHeader || strings.TrimSpace(line.text) == "" {
			continue
		}
		if now, found := settingOf(line.text, settings); found {
			change[i].text = now.lead + Mask
			if strings.HasSuffix(line.text[len(now.lead):], now.trail) {
				change[i].text += now.trail
			}
		} else if nearSecret && !public[keyOf(line.text)] {
			change[i].text = Mask
		}
	}
}

// settingOf finds the line that starts as text does, up to its secret.
func settingOf(text string, settings map[string]diffLine) (diffLine, bool) {
	const longestLead = 256
	for n := min(len(text), longestLead); n > 0 && len(settings) > 0; n-- {
		if line, found := settings[text[:n]]; found {
			return line, true
		}
	}
	return diffLine{}, false
}

// keyOf returns the first word of a line such as "port = 80", or "" if nothing is set in it.
func keyOf(line string) string {
	line = strings.TrimLeft(line, " \t-")
	if end := strings.IndexAny(line, " \t=:>("); end > 0 {
		return line[:end]
	}
	return ""
}
