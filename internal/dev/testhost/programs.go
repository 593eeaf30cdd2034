package testhost

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"pinch/internal/dev/timed"

	"pinch/internal/dev/need"
)

// condaPrograms are the programs that come from conda-forge.
var condaPrograms = map[string][]string{
	"postgresql-18": {"postgresql=18"},
	"mysql-9":       {"mysql-server=9", "mysql-client=9"},
	"sops":          {"go-sops", "age"},
	"vault":         {"vault"},
	"python-3.6":    {"python=3.6", "pyyaml"},
	"python-3.14":   {"python=3.14", "pyyaml"},
}

// apkProgram is the variable that names the program of apk-tools 3, which neither Debian nor conda-forge has.
const apkProgram = "PINCH_TEST_APK"

// Program returns the folder of a program that Debian has in another version: one of
// condaPrograms, or apk-3. Each is fetched once, and kept beside the hosts.
func Program(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(topDir(), "programs", name)
	made := os.MkdirAll(filepath.Dir(dir), 0o755)
	lock, err := os.Create(dir + ".lock")
	if err = errors.Join(made, err); errors.Is(err, fs.ErrPermission) {
		need.Skip(t, "needs a $TESTHOST_DIR that this user may write: "+err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(dir + ".done"); err != nil {
		commands := slices.Concat([][]string{{"rm", "-rf", dir}}, recipe(t, name, dir), [][]string{{"touch", dir + ".done"}})
		if err := runAll(commands); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Provide puts a Program into the host, under /opt/NAME.
func (h *Host) Provide(t testing.TB, name string) {
	t.Helper()
	dir := Program(t, name)
	// conda writes the folder's path into the programs, so it has the same one in the host.
	err := runAll([][]string{
		{"mkdir", "-p", h.Root + dir},
		{"cp", "-aT", dir, h.Root + dir},
		{"ln", "-s", dir, filepath.Join(h.Root, "opt", name)},
	})
	if err != nil {
		t.Fatal(err)
	}
}

// recipe returns the commands that put a program in dir.
func recipe(t testing.TB, name, dir string) [][]string {
	t.Helper()
	if packages, ok := condaPrograms[name]; ok {
		return [][]string{append([]string{need.Program(t, "micromamba"), "create", "-y", "-q", "-p", dir, "--override-channels", "-c", "conda-forge"}, packages...)}
	}
	if name != "apk-3" {
		t.Fatalf("there is no program %s", name)
	}
	if os.Getenv(apkProgram) == "" {
		need.Skip(t, "needs the path of apk-tools 3's apk in $"+apkProgram)
	}
	return [][]string{{"install", "-D", os.Getenv(apkProgram), filepath.Join(dir, "bin", "apk")}}
}

func runAll(commands [][]string) error {
	for _, argv := range commands {
		if out, err := timed.Command(slowLimit, argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%q: %w\n%s", argv, err, out)
		}
	}
	return nil
}
