package controller

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/roster"
)

// newController makes a config folder from files, in which $D stands for that folder.
func newController(t *testing.T, files map[string]string) (*Controller, string) {
	t.Helper()
	dir := t.TempDir()
	files["master"] += "cachedir: $D/cache\npillar_roots: {base: [$D/pillar]}\n"
	if !strings.Contains(files["master"], "file_roots") {
		files["master"] += "file_roots: {base: [$D/salt]}\n"
	}
	for name, text := range files {
		write(t, filepath.Join(dir, name), strings.ReplaceAll(text, "$D", dir))
	}
	return reopen(t, dir), dir
}

// reopen returns the controller for a further job.
func reopen(t *testing.T, dir string) *Controller {
	t.Helper()
	cfg, err := config.Load(config.Options{Kind: config.Master, Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	c, err := New(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
		t.Fatal(err)
	}
}

// against runs a job for web1, whose roster grain role is web, with peer in the executor's place.
func against(t *testing.T, c *Controller, request Request, peer func(conn io.ReadWriteCloser)) result.Result {
	t.Helper()
	ours, theirs := net.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer theirs.Close()
		peer(theirs)
	}()
	s, err := c.newService(t.Context(), role.Remote, "web1", request, c.Config.TargetOpts(), value.DictOf("role", "web"))
	if err != nil {
		t.Fatal(err)
	}
	r, _ := c.runJob(context.Background(), ours, s, Observer{}, func() string { return "it said: boom" })
	<-done
	return r
}

func TestPanicFailsOnlyItsHost(t *testing.T) {
	c, _ := newController(t, map[string]string{})
	fleet, err := c.Fleet(nil)
	if err != nil {
		t.Fatal(err)
	}
	results := make(chan result.Result, 2)
	fleet.Run(context.Background(), []roster.Host{{ID: "a"}, {ID: "b"}}, Request{}, Observer{
		Started: func(id string) { panic("over " + id) },
		Done:    func(r result.Result) { results <- r },
	})
	for range 2 {
		if r := <-results; r.Retcode == 0 || !strings.HasSuffix(value.Str(r.Return), "over "+r.ID) {
			t.Errorf("got %+v", r)
		}
	}
}
