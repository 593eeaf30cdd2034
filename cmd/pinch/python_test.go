package main

// The scripts in testdata/python/script run a tree's own Python, as those of script_test.go run all else.
// $PYTHON is the interpreter, which the setting python names too, unless the script sets that.

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
)

func TestPython(t *testing.T) {
	t.Parallel()
	testPythonScripts(t, systemPython(t))
}

// systemPython prefers the one that a target would have to one that a version manager has put first.
func systemPython(t *testing.T) string {
	if _, err := os.Stat("/usr/bin/python3"); err == nil {
		return "/usr/bin/python3"
	}
	return need.Program(t, "python3")
}

func TestOldestAndNewestPython(t *testing.T) {
	if !need.Full() {
		t.Skip("only under make test-full")
	}
	t.Parallel()
	for _, name := range []string{"python-3.6", "python-3.14"} {
		t.Run(name, func(t *testing.T) {
			python := filepath.Join(testhost.Program(t, name), "bin", "python3")
			t.Run("library", func(t *testing.T) { testPythonLibrary(t, python) })
			testPythonScripts(t, python)
		})
	}
}

func testPythonScripts(t *testing.T, python string) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join(repository, "testdata", "python", "script"), Cmds: scriptCommands(), RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PYTHON", python)
			err := setUpScript(env)
			for _, pattern := range []string{"master", "minion", "*/master", "*/minion"} {
				paths, _ := filepath.Glob(filepath.Join(env.WorkDir, pattern))
				for _, path := range paths {
					if written, _ := os.ReadFile(path); !strings.Contains(string(written), "python:") {
						err = errors.Join(err, appendTo(path, "python: "+python+"\n"))
					}
				}
			}
			return err
		},
	})
}
