package startup

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"pinch/internal/dev/need"
)

func TestEveryShellReadsACommandLineAlike(t *testing.T) {
	args := []string{"", "a b", `'`, `''`, `\`, `\\'`, `"$HOME"`, "!!", "a!b", "`id`", "$(id)", "*", "~", "{a,b}", "%1", "=x", "é;#\t"}
	for _, shell := range []string{"sh", "bash", "tcsh", "fish"} {
		cmd := exec.Command(need.Program(t, shell), "-c", CommandLine(append([]string{"/usr/bin/printf", "[%s]"}, args...)))
		cmd.Env = []string{"HOME=" + t.TempDir(), "PATH=/usr/bin:/bin", "LANG=C.UTF-8"}
		if out, err := cmd.Output(); err != nil || string(out) != "["+strings.Join(args, "][")+"]" {
			t.Errorf("%s printed %s, %v", shell, out, err)
		}
	}
}

func TestACommandLineAnnouncesNothing(t *testing.T) {
	line := CommandLine(Sudo("N0NCE", "root", true, Find(Settings{Nonce: "N0NCE"}, nil)))
	if strings.Contains(line, Marker("N0NCE")) || strings.Contains(line, SudoPrompt("N0NCE")) || strings.Contains(line, "\n") {
		t.Error(line)
	}
}

func TestCheckWorkDir(t *testing.T) {
	check := func(path, want string) {
		t.Helper()
		if got := fmt.Sprint(CheckWorkDir(path)); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", path, got, want)
		}
	}
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	check(dir+"/a/b", "<nil>")
	check(dir+"/a", "needs mode 700")
	must(os.Chmod(dir+"/a/b", 0o755))
	check(dir+"/a/b", "<nil>")
	if info, err := os.Stat(dir + "/a/b"); err != nil || info.Mode().Perm() != 0o700 {
		t.Error("an empty folder was not closed", err)
	}
	must(os.Symlink("a/b", dir+"/link"))
	check(dir+"/link", "symbolic link")
	must(os.Chmod(dir+"/a", 0o777))
	check(dir+"/a/b", "any user can replace it")

	need.Root(t)
	t.Setenv("SUDO_UID", "")
	must(os.Chmod(dir+"/a", 0o755))
	must(os.Chown(dir+"/a", 4321, 0))
	check(dir+"/a", "belongs to another user (uid 4321)")
	check(dir+"/a/b", "is inside")
	t.Setenv("SUDO_UID", "4321")
	check(dir+"/a/b", "<nil>")
}
