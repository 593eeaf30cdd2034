package place

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// MaxDiffBytes bounds each side of a diff, so that a large file is never held in memory.
const MaxDiffBytes = 2 << 20

// TooLarge stands for the diff of a file that is larger than MaxDiffBytes.
const TooLarge = "Replace file that is too large for a diff"

// Hidden stands for a diff under show_changes: False.
const Hidden = "<show_changes=False>"

const contextLines = 3

// IsText is Salt's guess from the start of a file.
func IsText(content string) bool {
	const sampleBytes, maxOddPercent = 512, 30
	sample := content[:min(len(content), sampleBytes)]
	if strings.Contains(sample, "\x00") {
		return false
	}
	// The sample may end within a character.
	for cut := range min(utf8.UTFMax, len(content)-len(sample)+1) {
		if utf8.ValidString(sample[:len(sample)-cut]) {
			return true
		}
	}
	odd := 0
	for _, c := range []byte(sample) {
		if (c < ' ' || c > '~') && !strings.ContainsRune("\n\r\t\f\b", rune(c)) {
			odd++
		}
	}
	return odd*100 <= len(sample)*maxOddPercent
}

// Diff says how a file changes, as Salt's `diff` entry does. It is "" for equal contents.
func Diff(before, after string) string { return NamedDiff(before, after, "", "") }

// NamedDiff is Diff with file names in its heading.
func NamedDiff(before, after, beforeName, afterName string) string {
	switch wasText, isText := IsText(before), IsText(after); {
	case before == after:
		return ""
	case !wasText && !isText:
		return "Replace binary file"
	case !wasText:
		return "Replace binary file with text file"
	case !isText:
		return "Replace text file with binary file"
	case max(len(before), len(after)) > MaxDiffBytes:
		return TooLarge
	}
	return unified(slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after)), beforeName, afterName)
}

// unified writes the format of Python's difflib, which has no mark for a missing last newline.
func unified(a, b []string, aName, bName string) string {
	var out strings.Builder
	fmt.Fprintf(&out, "--- %s\n+++ %s\n", aName, bName)
	write := func(mark byte, lines []string) {
		for _, line := range lines {
			out.WriteByte(mark)
			out.WriteString(toUTF8(line))
		}
	}
	for edits := lcs.DiffLines(a, b); len(edits) > 0; {
		n := 1
		for n < len(edits) && edits[n].Start-edits[n-1].End <= 2*contextLines {
			n++
		}
		first, last := edits[0], edits[n-1]
		lead, trail := min(contextLines, first.Start), min(contextLines, len(a)-last.End)
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", span(first.Start-lead, last.End+trail), span(first.ReplStart-lead, last.ReplEnd+trail))
		at := first.Start - lead
		for _, edit := range edits[:n] {
			write(' ', a[at:edit.Start])
			write('-', a[edit.Start:edit.End])
			write('+', b[edit.ReplStart:edit.ReplEnd])
			at = edit.End
		}
		write(' ', a[at:at+trail])
		edits = edits[n:]
	}
	return out.String()
}

func span(start, end int) string {
	switch end - start {
	case 0:
		return fmt.Sprintf("%d,0", start)
	case 1:
		return fmt.Sprint(start + 1)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

// toUTF8 takes a line that is not UTF-8 for Latin-1.
func toUTF8(line string) string {
	if utf8.ValidString(line) {
		return line
	}
	runes := make([]rune, len(line))
	for i := range len(line) {
		runes[i] = rune(line[i])
	}
	return string(runes)
}
