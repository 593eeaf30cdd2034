package main

// Every execution function has a case in testdata/functions. A file there is a txtar
// archive with the settings, setup.sh and trees of contract_test.go, and:
//
//	setup-of: pip gem   (in the comment) files of testdata/contract whose files it gets
//	                    too; their setup.sh runs after its own
//	command: call       (in the comment) run under `pinch call`, not over SSH
//	-- log --           optional: texts that the job's log must have, one a line
//	-- cases --         steps, which run in order in one job:
//
//	! touch f                        a shell command that must succeed
//	file.chgrp('$T/f', 'adm')        a call, as in a template
//	  salt: null                     what Salt 3007.1 returned for it, as JSON
//	$ stat -c %G f                   a shell command that probes the effect
//	  salt: "adm"                    what it printed after Salt's calls
//	status.version() -> r == sh('cat /proc/version')
//	  salt: true                     with ->, a Jinja expression of the result r is compared
//	test.exception('no')
//	  salt: error no                 the call fails, with a message that has this text
//	test.provider('cmd')
//	  salt: "cmdmod"
//	  pinch: "cmd"                   what pinch must give, where it differs or Salt cannot answer,
//	  why: ...                       and the reason
//
// Shell commands run in $T, and sh(command) gives the output of one. The value of a key in
// varyingKeys reads as "varies". Salt's results are those of salt-call: with a master for
// data.txtar and tree.txtar, and otherwise with --local.

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"pinch/executor"
	"pinch/internal/dev/need"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

var varyingKeys = []string{"pid", "duration", "start_time", "Execution Time"}

// A functionStep is a line of the cases, with the lines under it.
type functionStep struct {
	line             int
	text             string
	function         string // Empty for a shell command.
	template         string // Renders to a JSON list of the one result.
	salt, pinch, why string
}

var (
	callLine   = regexp.MustCompile(`^(\w+\.\w+)(\(.*?\))(?: -> (.+))?$`)
	resultName = regexp.MustCompile(`\br\b`)
)

func parseStep(line int, text string) (functionStep, error) {
	const shell = `{%% set r = salt['cmd.run_all'](%q, cwd='$T', shell='/bin/sh', python_shell=true) %%}{{ [%s] | tojson }}`
	const sh = `{% macro sh(c) %}{{ salt['cmd.shell'](c, cwd='$T', shell='/bin/sh') }}{% endmacro %}`
	step := functionStep{line: line, text: text}
	call := callLine.FindStringSubmatch(text)
	switch {
	case strings.HasPrefix(text, "! "):
		step.template, step.salt = fmt.Sprintf(shell, "set -e; "+text[2:], "r.retcode and r"), "0"
	case strings.HasPrefix(text, "$ "):
		step.template = fmt.Sprintf(shell, text[2:], "r.stdout")
	case call != nil && call[3] != "" && !resultName.MatchString(call[3]):
		return step, fmt.Errorf("%d: the expression does not use the result r: %s", line, text)
	case call != nil:
		step.function = call[1]
		step.template = sh + fmt.Sprintf(`{%% set r = salt['%s']%s %%}{{ [%s] | tojson }}`, call[1], call[2], cmp.Or(call[3], "r"))
	default:
		return step, fmt.Errorf("%d: neither a call nor a shell command: %s", line, text)
	}
	return step, nil
}

// parseSteps refuses a step that would pass whatever it gives.
func parseSteps(text string) ([]functionStep, error) {
	var steps []functionStep
	for i, line := range strings.Split(text, "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		if line[0] != ' ' || steps == nil {
			step, err := parseStep(i+1, line)
			if err != nil {
				return nil, err
			}
			steps = append(steps, step)
			continue
		}
		last := &steps[len(steps)-1]
		name, content, _ := strings.Cut(strings.TrimSpace(line), ": ")
		field := map[string]*string{"salt": &last.salt, "pinch": &last.pinch, "why": &last.why}[name]
		if field == nil || *field != "" {
			return nil, fmt.Errorf("%d: want salt, pinch or why, each at most once: %s", i+1, line)
		}
		*field = content
	}
	for _, step := range steps {
		if step.salt == step.pinch {
			return nil, fmt.Errorf("%d: want Salt's result, or another for pinch: %s", step.line, step.text)
		}
		if (step.pinch == "") != (step.why == "") {
			return nil, fmt.Errorf("%d: pinch and why go together: %s", step.line, step.text)
		}
	}
	return steps, nil
}

type functionFile struct {
	contractFile
	steps []functionStep
}

func functionFiles(t *testing.T) []functionFile {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(repository, "testdata", "functions", "*.txtar"))
	if err != nil {
		t.Fatal(err)
	}
	var files []functionFile
	for _, path := range paths {
		f := functionFile{contractFile: readArchive(t, path)}
		// The padding makes a step's number that of its line in the file.
		above, _, _ := bytes.Cut(txtar.Format(f.Archive), []byte("-- cases --\n"))
		f.steps, err = parseSteps(strings.Repeat("\n", bytes.Count(above, []byte("\n"))+1) + f.text("cases", "$T"))
		if err != nil {
			t.Errorf("%s:%v", path, err)
			continue
		}
		setup := f.text("setup.sh", "$T")
		for name := range strings.FieldsSeq(f.setting("setup-of", "")) {
			other := readArchive(t, filepath.Join(repository, "testdata", "contract", name+".txtar"))
			setup += other.text("setup.sh", "$T")
			f.Files = append(f.Files, other.Files...)
		}
		// Of several files with one name, the first counts.
		f.Files = slices.Insert(f.Files, 0, txtar.File{Name: "setup.sh", Data: []byte(setup)})
		files = append(files, f)
	}
	return files
}

func readArchive(t *testing.T, path string) contractFile {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return contractFile{Archive: archive, name: strings.TrimSuffix(filepath.Base(path), ".txtar")}
}

// uncalled returns the names that no step calls.
func uncalled(names []string, steps []functionStep) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.ContainsFunc(steps, func(step functionStep) bool { return step.function == name })
	})
}

func TestEveryFunctionHasACase(t *testing.T) {
	var steps []functionStep
	for _, f := range functionFiles(t) {
		steps = append(steps, f.steps...)
	}
	names := executor.FunctionNames()
	if len(names) == 0 {
		t.Fatal("no functions are declared")
	}
	for _, name := range uncalled(names, steps) {
		t.Errorf("%s has no case in testdata/functions", name)
	}
}

func TestOnlyACallWithAnExpectationIsACase(t *testing.T) {
	steps, err := parseSteps("# a.comment()\n! echo a.shell()\na.get_all('a.argument()') -> r or a.view()\n  pinch: 1\n  why: a.reason()\n")
	mentioned := []string{"a.comment", "a.shell", "a.get", "a.argument", "a.view", "a.reason"}
	got := uncalled(append(mentioned, "a.get_all"), steps)
	if err != nil || !slices.Equal(got, mentioned) {
		t.Errorf("without a case: %v, %v", got, err)
	}
	for _, text := range []string{
		"a.b()", "$ true", "a.b\n  salt: 1", "a.b() -> true\n  salt: true",
		"a.b()\n  pinch: 1", "a.b()\n  salt: 1\n  salt: 2", "a.b()\n  salt: 1\n  pinch: 1\n  why: x",
	} {
		if _, err := parseSteps(text); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}

// runSteps goes on after a step that fails, whose result is then the error's text.
const runSteps = `{% set steps = salt['cp.get_file_str']('salt://steps.json') | load_json %}{% set results = [] %}
{% for step in steps %}{% do results.append(salt['test.try']('slsutil.renderer', true, string=step, default_renderer='jinja')) %}{% endfor %}
{{ results | tojson }}`

func TestFunctions(t *testing.T) {
	for _, f := range functionFiles(t) {
		if f.setting("full", "") == "true" && !need.Full() {
			continue
		}
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			s := startStage(t, f.contractFile, f.setting("host", "local"))
			results, log := f.run(t, s)
			for i, step := range f.steps {
				err := step.judge(strings.ReplaceAll(results[i], s.scratch, "$T"))
				if err != nil {
					t.Errorf("%s.txtar:%d: %s\n%v", f.name, step.line, step.text, err)
				}
			}
			for line := range strings.Lines(f.text("log", s.scratch)) {
				if !strings.Contains(log, line) {
					t.Errorf("the log lacks %q", line)
				}
			}
		})
	}
}

var scratchVariable = regexp.MustCompile(`\$T\b`)

// run returns what each step rendered to, and the job's log.
func (f functionFile) run(t *testing.T, s stage) (results []string, log string) {
	t.Helper()
	templates := value.NewList()
	for _, step := range f.steps {
		templates.Append(scratchVariable.ReplaceAllLiteralString(step.template, s.scratch))
	}
	s.write(t, "salt/steps.json", sortedJSON(templates))
	s.write(t, "salt/steps.jinja", runSteps)
	var stderr bytes.Buffer
	args, id := []string{"ssh", "h"}, "h"
	if f.setting("command", "ssh") == "call" {
		args, id = []string{"call"}, "local"
		s.write(t, "minion", "id: h\ncachedir: "+s.dir+"/cache\n")
	}
	command := s.command(t, append(args, "slsutil.renderer", "salt://steps.jinja", "default_renderer=jinja|json", "--out=json", "--log-level=debug")...)
	command.Stderr = &stderr
	stdout, runErr := command.Output()
	data, loadErr := pyjson.Load(string(stdout))
	output, _ := data.(*value.Dict)
	results = value.Strings(value.OneOrMany(output.At(id)))
	if runErr != nil || len(results) != len(f.steps) {
		t.Fatalf("%v\n%s%s", errors.Join(runErr, loadErr), stdout, &stderr)
	}
	return results, stderr.String()
}

// judge compares JSON texts, because as values True equals 1.
func (s functionStep) judge(rendered string) error {
	want := cmp.Or(s.pinch, s.salt)
	data, err := pyjson.Load(rendered)
	if err == nil {
		got := sortedJSON(withoutVarying(value.OneOrMany(data)[0]))
		if got != want {
			return fmt.Errorf("want %s\n got %s", want, got)
		}
		return nil
	}
	// The lines after the first quote the template, and so the call's own arguments.
	message, _, _ := strings.Cut(rendered, "\n")
	part, wantsFailure := strings.CutPrefix(want, "error ")
	if !wantsFailure || !strings.Contains(message, part) {
		return fmt.Errorf("want %s\n got error %s", want, rendered)
	}
	return nil
}

func TestJudgingAStep(t *testing.T) {
	for _, c := range []struct {
		want, rendered string
		passes         bool
	}{
		{`{"a": 1, "pid": "varies"}`, `[{"pid": 7, "a": 1}]`, true},
		{`{"pid": "varies"}`, `[{"pid": null}]`, false},
		{`true`, `[1]`, false},
		{`1`, `[1.0]`, false},
		{`null`, `a.b: broken`, false},
		{`error broken`, `a.b: broken`, true},
		{`error broken`, `["broken"]`, false},
		{`error broken`, "a.b: unknown\n1 | a.b('broken')", false},
	} {
		err := functionStep{salt: c.want}.judge(c.rendered)
		if (err == nil) != c.passes {
			t.Errorf("%s, given %q: %v", c.want, c.rendered, err)
		}
	}
}

func sortedJSON(v value.Value) string {
	text, err := pyjson.Dump(v, pyjson.Options{SortKeys: true, ItemSeparator: ", ", KeySeparator: ": "})
	if err != nil {
		return err.Error()
	}
	return text
}

func withoutVarying(v value.Value) value.Value {
	switch v := v.(type) {
	case *value.List:
		for _, item := range v.Items {
			withoutVarying(item)
		}
	case *value.Dict:
		for key, item := range v.All() {
			withoutVarying(item)
			if item != nil && slices.Contains(varyingKeys, value.Str(key)) {
				v.Set(key, "varies")
			}
		}
	}
	return v
}
