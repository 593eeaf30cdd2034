package main

// Every public function, class and method of pinch's own `salt` package for Python has a case in
// testdata/python/library. A file there is named for a module, whose names its cases can use:
//
//	to_num('1.5'), to_num('a')          Python that ends with an expression
//	  salt: (1.5, 'a')                  what Salt 3007.1 gave for it
//	with fopen('f', 'w') as f: pass
//	| mode('f')                         a further line of the same case
//	  salt: '0o644'
//	to_num(None)
//	  salt: raises TypeError
//	safe_dump([1], canonical=True)
//	  salt: '---\n!!seq [\n  !!int "1",\n]\n'
//	  pinch: unsupported salt.utils.yaml.safe_dump(canonical=...)
//	  why: ...                          what pinch must give, where it differs on purpose, and the reason
//
// Each case starts in an empty folder T, which reads as $T in a result. _modules/evaluate.py has its other helpers.

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pinch/internal/base/version"
	"pinch/internal/dev/need"
)

const (
	saltPackage  = "internal/control/plugins/python/salt"
	libraryCases = repository + "/testdata/python/library"
)

// withoutCases matches the files that hold nothing, and those that need a whole tree and are tested by scripts.
var withoutCases = regexp.MustCompile(`^((utils/)?__init__\.py|loader\.py|template\.py|(ext|modules|states)/.*)$`)

type libraryCase struct {
	line             int
	code             string
	salt, pinch, why string
}

func parseLibraryCases(text string) ([]libraryCase, error) {
	var cases []libraryCase
	for i, line := range strings.Split(text, "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		if cases == nil || (line[0] != ' ' && line[0] != '|') {
			cases = append(cases, libraryCase{line: i + 1, code: line})
			continue
		}
		last := &cases[len(cases)-1]
		if more, ok := strings.CutPrefix(line, "| "); ok {
			last.code += "\n" + more
			continue
		}
		name, content, _ := strings.Cut(strings.TrimSpace(line), ": ")
		field := map[string]*string{"salt": &last.salt, "pinch": &last.pinch, "why": &last.why}[name]
		if field == nil || *field != "" {
			return nil, fmt.Errorf("%d: want salt, pinch or why, each at most once: %s", i+1, line)
		}
		*field = content
	}
	for _, c := range cases {
		if c.salt == "" || c.salt == c.pinch {
			return nil, fmt.Errorf("%d: want Salt's result, and pinch's only if it is another", c.line)
		}
		if (c.pinch == "") != (c.why == "") {
			return nil, fmt.Errorf("%d: pinch and why go together", c.line)
		}
	}
	return cases, nil
}

// libraryModules returns the cases of each module, by a name such as utils.path.
func libraryModules(t *testing.T) map[string][]libraryCase {
	t.Helper()
	modules := map[string][]libraryCase{}
	err := fs.WalkDir(os.DirFS(saltPackage), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".py" || withoutCases.MatchString(path) {
			return err
		}
		name := strings.TrimSuffix(strings.TrimSuffix(path, ".py"), "/__init__")
		name = strings.ReplaceAll(name, "/", ".")
		text, err := os.ReadFile(filepath.Join(libraryCases, name+".txt"))
		if err != nil {
			return fmt.Errorf("salt.%s has no cases: %w", name, err)
		}
		if modules[name], err = parseLibraryCases(string(text)); err != nil {
			return fmt.Errorf("%s.txt:%w", name, err)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	files, _ := filepath.Glob(filepath.Join(libraryCases, "*.txt"))
	if len(files) != len(modules) {
		t.Fatalf("%d files of cases are for %d modules", len(files), len(modules))
	}
	return modules
}

// A libraryReport is what evaluate.py says of one module.
type libraryReport struct {
	Results []string `json:"results"`
	Unused  []string `json:"unused"` // The public names that no case has.
	Lacks   string   `json:"lacks"`  // A library without which the module cannot be imported.
}

// evaluateLibrary runs all the cases in one `pinch call`.
func evaluateLibrary(t *testing.T, python string, modules map[string][]libraryCase) map[string]libraryReport {
	t.Helper()
	code := map[string][]string{}
	for name, cases := range modules {
		code[name] = []string{}
		for _, c := range cases {
			code[name] = append(code[name], c.code)
		}
	}
	dir := t.TempDir()
	encoded, err := json.Marshal(code)
	settings := fmt.Sprintf("id: h\npython: %q\ncachedir: %[2]s/cache\nfile_roots: {base: [%[2]s/salt]}\npillar_roots: {base: [%[2]s/pillar]}\n", python, dir)
	err = errors.Join(err,
		os.CopyFS(filepath.Join(dir, "salt", "_modules"), os.DirFS(filepath.Join(libraryCases, "_modules"))),
		os.WriteFile(filepath.Join(dir, "cases.json"), encoded, 0o600),
		os.WriteFile(filepath.Join(dir, "minion"), []byte(settings), 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	env := append(pinchEnvironment(t, dir), "SALT_CONFIG_DIR="+dir)
	var stderr bytes.Buffer
	command := exec.Command(builtPinch(), "call", "evaluate.run", filepath.Join(dir, "cases.json"), "--out=json")
	command.Env, command.Stderr = env, &stderr
	stdout, err := command.Output()
	var output map[string]map[string]libraryReport
	if err = errors.Join(err, json.Unmarshal(stdout, &output)); err != nil {
		t.Fatalf("%v\n%s%s", err, stdout, &stderr)
	}
	return output["local"]
}

func TestPythonLibrary(t *testing.T) {
	t.Parallel()
	testPythonLibrary(t, systemPython(t))
}

func testPythonLibrary(t *testing.T, python string) {
	t.Helper()
	modules := libraryModules(t)
	reports := evaluateLibrary(t, python, modules)
	for name, cases := range modules {
		t.Run(name, func(t *testing.T) {
			report := reports[name]
			if report.Lacks != "" {
				need.Skip(t, python+" needs "+report.Lacks)
			}
			if len(report.Results) != len(cases) {
				t.Fatalf("%d results for %d cases", len(report.Results), len(cases))
			}
			for i, c := range cases {
				want := cmp.Or(c.pinch, c.salt)
				if report.Results[i] != want {
					t.Errorf("%s.txt:%d: %s\nwant %s\n got %s", name, c.line, c.code, want, report.Results[i])
				}
			}
			for _, unused := range report.Unused {
				t.Errorf("%s of salt.%s has no case in %s.txt", unused, name, name)
			}
		})
	}
}

func TestPythonLibraryNamesTheReleaseThatPinchFollows(t *testing.T) {
	recorded := libraryModules(t)["version"][0]
	if !strings.HasPrefix(recorded.salt, "('"+version.Salt+"',") {
		t.Errorf("pinch follows Salt %s, and salt.version gives %s", version.Salt, recorded.salt)
	}
}

func TestALibraryCaseNeedsSaltsResultAndAReasonToDiffer(t *testing.T) {
	for _, text := range []string{
		"f()", "f()\n  pinch: 1\n  why: x", "f()\n  salt: 1\n  pinch: 2", "f()\n  salt: 1\n  why: x",
		"f()\n  salt: 1\n  salt: 2", "f()\n  salt: 1\n  pinch: 1\n  why: x", "f()\n  slat: 1",
	} {
		if _, err := parseLibraryCases(text); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}
