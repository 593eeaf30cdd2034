package startup

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"pinch/internal/dev/need"
)

var awkward = []string{"", "a  b", `'`, `\`, `\0101`, `"$HOME"`, "a!b", "`id`", "$(id)", "*", "%s", "é\xff;#\t"}

// asSudoQuotes joins words as sudo -i does for the login shell.
func asSudoQuotes(words []string) string {
	var line strings.Builder
	for _, word := range words {
		for _, c := range []byte(word) {
			if !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-$", rune(c)) {
				line.WriteByte('\\')
			}
			line.WriteByte(c)
		}
		line.WriteByte(' ')
	}
	return line.String()
}

func TestArgumentsSurviveEveryLoginShell(t *testing.T) {
	argv := append([]string{"/usr/bin/printf", "[%s]"}, awkward...)
	sudo := SudoLogin("N0NCE", "root", false, argv)
	su := RunSu("N0NCE", SuOptions{Caller: "me", User: "root", Login: true}, argv)
	for name, line := range map[string]string{"sudo -i": asSudoQuotes(sudo[slices.Index(sudo, "--")+1:]), "su -": su[len(su)-2]} {
		for _, shell := range []string{"sh", "bash", "zsh", "tcsh", "fish"} {
			cmd := exec.Command(need.Program(t, shell), "-c", line)
			cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin"}
			out, err := cmd.Output()
			got := strings.TrimPrefix(string(out), Marker("N0NCE")+Became+"\n")
			if err != nil || got != "["+strings.Join(awkward, "][")+"]" {
				t.Errorf("%s through %s printed %q, %v", name, shell, out, err)
			}
		}
	}
}

func TestAGreetingLeavesTheRestOfItsInputAlone(t *testing.T) {
	for _, shell := range [][]string{{"dash"}, {"bash"}, {"busybox", "sh"}} {
		cmd := exec.Command(need.Program(t, shell[0]), append(shell[1:], "-c", Greeting("N0NCE"))...)
		command := "printf 'two\nlines'\n" + strings.TrimPrefix(CommandLine(append([]string{"printf", "[%s]"}, awkward...)), "exec ") + "; cat"
		cmd.Stdin = strings.NewReader("N0NCE\n" + SessionLine(command) + "the rest\x00\n")
		out, err := cmd.Output()
		if want := "\ntwo\nlines[" + strings.Join(awkward, "][") + "]the rest\x00\n"; err != nil || !strings.HasSuffix(string(out), want) {
			t.Errorf("%s printed %q, %v", shell[0], out, err)
		}
	}
}
