package pkgversion

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pinch/internal/dev/need"
)

func TestOrder(t *testing.T) {
	for name, c := range map[string]struct {
		compare   func(a, b string) int
		ascending string
	}{
		"dpkg":   {Debian, "1~~ 1~rc1 1 1-1 1a 1+b1 1.0 1.9 1.10 99999999999999999999999 1:0"},
		"rpm":    {RPM, "1~rc1 1 1^git1 1.a 1.0 1.9-1 1.9-2 1.10 1:0"},
		"pacman": {Pacman, "1.0a 1.0b 1.0beta 1.0p 1.0pre 1.0rc 1.0 1.0.a 1.0.1 1.1-1 1.1-2 1:0"},
		"apk":    {APK, "1.0_alpha 1.0_alpha2 1.0_rc1 1.0 1.0-r1 1.0-r10 1.0_git2 1.0_p1 1.0a 1.0.1 1.02 1.9 1.10"},
	} {
		versions := strings.Fields(c.ascending)
		for i, a := range versions {
			for j, b := range versions {
				if got := c.compare(a, b); got != cmp.Compare(i, j) {
					t.Errorf("%s: %s against %s gives %d", name, a, b, got)
				}
			}
		}
	}
}

// agree sorts versions made of the given parts, and has a script that prints
// -1, 0 or 1 for $a and $b judge each pair of neighbours.
func agree(t *testing.T, compare func(a, b string) int, parts, script string) {
	t.Helper()
	random, pieces := rand.New(rand.NewPCG(1, 2)), strings.Fields(parts)
	var versions []string
	for range 300 {
		version := []string{"1", "1", "1", "01", "1:1"}[random.IntN(5)]
		for range random.IntN(5) {
			version += pieces[random.IntN(len(pieces))]
		}
		versions = append(versions, version+[]string{"-1", "-1", "-2a"}[random.IntN(3)])
	}
	slices.SortFunc(versions, compare)
	var input strings.Builder
	for i := range versions[1:] {
		fmt.Fprintln(&input, versions[i], versions[i+1])
	}
	command := exec.Command("sh", "-c", "while read -r a b; do "+script+"; done")
	command.Stdin = strings.NewReader(input.String())
	out, err := command.Output()
	answers := strings.Fields(string(out))
	if err != nil || len(answers) != len(versions)-1 {
		t.Fatalf("%v: %s", err, out)
	}
	for i, want := range answers {
		if got := fmt.Sprint(compare(versions[i], versions[i+1])); got != want {
			t.Errorf("%s against %s gives %s, want %s", versions[i], versions[i+1], got, want)
		}
	}
}

func TestAgainstDpkg(t *testing.T) {
	need.Program(t, "dpkg")
	agree(t, Debian, "0 1 10 . + ~ a Z -1", `if dpkg --compare-versions $a lt $b; then echo -1; elif dpkg --compare-versions $a eq $b; then echo 0; else echo 1; fi`)
}

func TestAgainstRPM(t *testing.T) {
	if !need.Full() {
		t.Skip("only in the full suite")
	}
	need.Program(t, "rpm")
	agree(t, RPM, "0 1 10 . _ + ~ ^ a Z", `rpm --eval "%{lua: print(rpm.vercmp('$a', '$b'))}"`)
}

func TestAgainstPacman(t *testing.T) {
	if !need.Full() {
		t.Skip("only in the full suite")
	}
	need.Program(t, "vercmp")
	agree(t, Pacman, "0 1 10 .1 .a _2 ..1 a Z", `vercmp $a $b`)
}
