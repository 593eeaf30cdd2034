package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pinch/internal/dev/testhost"
)

const repository = "../.."

// TestMain makes this test program available as pinch, and under Salt's names.
func TestMain(m *testing.M) {
	testscript.Main(cleanly{m}, map[string]func(){"pinch": main, "salt-ssh": main, "salt-call": main, "salt-run": main, "salt-api": main, "salt-cp": main})
}

type cleanly struct{ *testing.M }

func (m cleanly) Run() int {
	defer func() { os.RemoveAll(built) }()
	return m.M.Run()
}

// built is the folder of the programs that build makes.
var built string

func builtExecutor() string {
	return filepath.Join(built, "pinch-executor-"+runtime.GOOS+"-"+runtime.GOARCH)
}

// builtPinch starts eight times sooner than this program does under the race
// detector. It is for the tests that run it hundreds of times to judge the executor.
func builtPinch() string { return filepath.Join(built, "pinch") }

// buildArgs has the programs count what they run, under `make cover`.
func buildArgs() []string {
	dir := testhost.CoverDir()
	if dir == "" {
		return []string{"build", "-ldflags=-s -w"}
	}
	return []string{
		"build", "-coverpkg=" + os.Getenv("PINCH_COVER_PACKAGES"), "-tags=nethttpomithttp2,cover",
		"-ldflags=-s -w -X main.hostCoverDir=" + testhost.HostCoverDir + " -X 'main.localCoverDir=" + dir + "'",
	}
}

var build = sync.OnceValue(func() (err error) {
	if built, err = os.MkdirTemp("", "pinch-built-"); err != nil {
		return err
	}
	for _, args := range [][]string{
		append(buildArgs(), "-o", builtPinch(), "."),
		append(buildArgs(), "-o", builtExecutor(), "../pinch-executor"),
		// Packed once, as in a release, so that it is not compressed for each upload.
		{"run", repository + "/cmd/pinch/internal/transport/executors/pack", filepath.Join(built, "packed"), builtExecutor()},
	} {
		command := exec.Command("go", args...)
		command.Env = buildEnvironment()
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("go %v: %w\n%s", args, err, output)
		}
	}
	return nil
})

// buildEnvironment has the settings of `make lint`, whose compiled packages are then used again.
func buildEnvironment() []string {
	return append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath -tags=nethttpomithttp2")
}

// pinchEnvironment has pinch find the real executor, and nothing of the user's.
func pinchEnvironment(t testing.TB, home string) []string {
	t.Helper()
	if err := build(); err != nil {
		t.Fatal(err)
	}
	env := []string{
		"PINCH_EXECUTOR_DIR=" + filepath.Join(built, "packed"), "EXECUTOR=" + builtExecutor(), "QUICK_PINCH=" + builtPinch(),
		"HOME=" + home, "PATH=" + os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0 halt_on_error=1",
	}
	if dir := testhost.CoverDir(); dir != "" {
		env = append(env, "GOCOVERDIR="+dir)
	}
	return env
}
