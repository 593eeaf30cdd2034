package extpillar

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/salt/render"
)

// A fixture is a job in a folder of files, which is $HOME too. Its renderer tolerates nothing, as under --strict.
type fixture struct {
	t                    *testing.T
	dir                  string
	job                  *Job
	grains, opts, pillar *value.Dict
}

func newFixture(t *testing.T, namesAndTexts ...string) *fixture {
	notEncrypted := func(context.Context, string, string, bool) (value.Value, bool, error) { return nil, false, nil }
	f := &fixture{t: t, dir: t.TempDir(), grains: value.NewDict(), opts: value.NewDict()}
	f.job = &Job{Role: role.Controller, Log: slog.New(slog.DiscardHandler), ConfigDir: f.dir, Timeout: time.Minute, Decrypt: notEncrypted}
	t.Setenv("HOME", f.dir)
	for i := 0; i < len(namesAndTexts); i += 2 {
		f.write(namesAndTexts[i], namesAndTexts[i+1])
	}
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }

func (f *fixture) write(name, text string) {
	f.check(os.MkdirAll(filepath.Dir(f.path(name)), 0o700))
	f.check(os.WriteFile(f.path(name), []byte(text), 0o600))
}

// read returns the data as Python prints it, or "error: " and the text with $ for the folder.
func (f *fixture) read(source, id string, args value.Args) string {
	renderer := &render.Renderer{Grains: f.grains, Opts: f.opts, Pillar: f.pillar}
	request := Request{Job: f.job, ID: id, Renderer: renderer, SoFar: f.pillar.Copy()}
	data, err := Read(f.t.Context(), BuiltIn()[source], args, request)
	if err != nil {
		return "error: " + strings.ReplaceAll(err.Error(), f.dir, "$")
	}
	return value.Repr(data)
}

func wantPrefix(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("%q:\n got %s\nwant %s", what, got, want)
	}
}
