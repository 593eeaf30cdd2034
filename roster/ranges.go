package roster

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxRange bounds the names that one range or subnet may stand for.
const maxRange = 65536

// expand replaces each bracket in pattern by the items that inside gives for it.
func expand(pattern string, inside func(string) ([]string, error)) ([]string, error) {
	names := []string{""}
	for rest := pattern; rest != ""; {
		text, after, opens := strings.Cut(rest, "[")
		body, after, closes := strings.Cut(after, "]")
		if opens != closes || strings.Contains(text, "]") {
			return nil, fmt.Errorf("%q has an unmatched bracket", pattern)
		}
		items := []string{""}
		if opens {
			var err error
			if items, err = inside(body); err != nil {
				return nil, fmt.Errorf("in %q: %w", pattern, err)
			}
		}
		if int64(len(names))*int64(len(items)) > maxRange || len(pattern) > 1024 {
			return nil, fmt.Errorf("%.80q stands for more than %d hosts, or is too long", pattern, maxRange)
		}
		longer := make([]string, 0, len(names)*len(items))
		for _, name := range names {
			for _, item := range items {
				longer = append(longer, name+text+item)
			}
		}
		names, rest = longer, after
	}
	return names, nil
}

// sequence counts from first to last, in numbers that keep first's leading zeros or in letters.
func sequence(first, last, stepText string) ([]string, error) {
	step, err := strconv.Atoi(stepText)
	if stepText == "" {
		step, err = 1, nil
	}
	if err != nil || step < 1 || step > maxRange {
		return nil, fmt.Errorf("%q is not a step", stepText)
	}
	from, errFrom := strconv.ParseUint(first, 10, 30)
	to, errTo := strconv.ParseUint(last, 10, 30)
	letters := errFrom != nil && errTo != nil && len(first) == 1 && len(last) == 1
	if letters {
		from, to = uint64(first[0]), uint64(last[0])
	} else if errFrom != nil || errTo != nil {
		return nil, fmt.Errorf("%q to %q is not a range", first, last)
	}
	if from > to || (to-from)/uint64(step) >= maxRange {
		return nil, fmt.Errorf("the range from %s to %s runs backwards or has more than %d items", first, last, maxRange)
	}
	var items []string
	for n := from; n <= to; n += uint64(step) {
		if letters {
			items = append(items, string(rune(n)))
		} else {
			items = append(items, fmt.Sprintf("%0*d", len(first), n))
		}
	}
	return items, nil
}

// ansibleRange expands web[01:20], db-[a:f] and node[0:10:2]. Numbers that run backwards give no name.
func ansibleRange(pattern string) ([]string, error) {
	return expand(pattern, func(body string) ([]string, error) {
		first, rest, _ := strings.Cut(body, ":")
		last, step, _ := strings.Cut(rest, ":")
		first = cmp.Or(first, "0")
		from, errFrom := strconv.Atoi(first)
		to, errTo := strconv.Atoi(last)
		if errFrom == nil && errTo == nil && from > to {
			return nil, nil
		}
		// To Ansible the capitals follow the small letters.
		const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
		from, to = strings.Index(letters, first), strings.Index(letters, last)
		areLetters := len(first) == 1 && len(last) == 1 && 0 <= from && from <= to
		if !areLetters {
			return sequence(first, last, step)
		}
		items, err := sequence(strconv.Itoa(from), strconv.Itoa(to), step)
		for i, item := range items {
			n, _ := strconv.Atoi(item)
			items[i] = letters[n : n+1]
		}
		return items, err
	})
}

// nodeSet expands clustershell's web[1-10/2,21],db[01-03]. From left to right,
// "," adds names, "!" removes them, "&" keeps the common ones and "^" the others.
func nodeSet(expression string) ([]string, error) {
	set := map[string]bool{}
	operator, start, depth := byte(','), 0, 0
	for i := 0; i <= len(expression); i++ {
		if i < len(expression) {
			depth += strings.Count(expression[i:i+1], "[") - strings.Count(expression[i:i+1], "]")
			if depth > 0 || !strings.Contains(",!&^", expression[i:i+1]) {
				continue
			}
		}
		names, err := expand(strings.TrimSpace(expression[start:i]), nodeRanges)
		if err != nil {
			return nil, err
		}
		set = combine(set, operator, names)
		if len(set) > maxRange {
			return nil, fmt.Errorf("%.80q stands for more than %d hosts", expression, maxRange)
		}
		start = i + 1
		if i < len(expression) {
			operator = expression[i]
		}
	}
	var names []string
	for name, in := range set {
		if in && name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func combine(set map[string]bool, operator byte, names []string) map[string]bool {
	result := set
	if operator == '&' {
		result = map[string]bool{}
	}
	for _, name := range names {
		switch operator {
		case ',':
			result[name] = true
		case '!':
			result[name] = false
		case '&':
			result[name] = set[name]
		case '^':
			result[name] = !set[name]
		}
	}
	return result
}

func nodeRanges(body string) ([]string, error) {
	var items []string
	for part := range strings.SplitSeq(body, ",") {
		span, step, _ := strings.Cut(strings.TrimSpace(part), "/")
		first, last, isRange := strings.Cut(span, "-")
		if !isRange {
			last = first
		}
		more, err := sequence(first, last, step)
		if err != nil {
			return nil, err
		}
		items = append(items, more...)
		if len(items) > maxRange {
			break // expand refuses this many.
		}
	}
	return items, nil
}
