package check_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"pinch/executor"
	"pinch/executor/check"
	"pinch/fileserver"
	"pinch/internal/lang/value"
)

// files serves a tree, and a pillar that is empty.
type files struct{ *fileserver.View }

func (files) Call(context.Context, string, value.Args) (value.Value, error) {
	return value.NewDict(), nil
}

func TestDeprecatedEmbeddingJudgesAsASessionDoes(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{"a.sls": "a: pkg.instaled\n", "b.sls": "\nb{{ salt['cmd.run']('false') }}: test.nop\n"} {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	server, err := fileserver.New(fileserver.Config{Envs: []fileserver.Env{{Name: "base", Dirs: []string{root}}}})
	if err != nil {
		t.Fatal(err)
	}
	served, grains, log := files{server.For("h")}, value.DictOf("id", "h"), slog.New(slog.DiscardHandler)

	renderer := executor.Embedding{ID: "h", Grains: grains, Files: served, Saltenvs: []string{"base"}, Log: log}.Renderer()
	check.Confine(renderer)
	session := executor.NewSession(executor.SessionOptions{
		ID: "h", Grains: grains, Files: served, Saltenvs: []string{"base"}, Log: log, Role: executor.RoleCheck,
	})
	const want = "a.sls:1: error: State 'pkg.instaled' was not found in SLS 'a'; did you mean pkg.installed?\n" +
		"b.sls:2: not judged: cmd.run is not run by a check\n"
	for way, tree := range map[string]check.Tree{"Embedding": {Renderer: renderer}, "Session": {Session: session}} {
		tree.Locate = func(_, path string) string { return path }
		var report check.Report
		report.Apply(t.Context(), tree, check.Subject{ID: "h"}, []string{"a", "b"})
		got := ""
		for _, f := range report.Findings() {
			got += fmt.Sprintf("%s:%d: %s: %s\n", f.File, f.Line, f.Severity, f.Message)
		}
		if got != want {
			t.Errorf("%s found:\n%s", way, got)
		}
	}
}
