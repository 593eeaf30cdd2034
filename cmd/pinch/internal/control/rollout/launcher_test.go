package rollout

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/roster"
)

// newLauncher returns one whose roster has the hosts a and b, at a server that hangs up at once.
func newLauncher(t *testing.T) Launcher {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	dir, address := t.TempDir(), listener.Addr().String()
	t.Setenv("HOME", dir)
	t.Setenv("SSH_AUTH_SOCK", "")
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "master"), []byte("root_dir: "+dir+"\nssh_config_file: none\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "roster"), []byte("a: "+address+"\nb: "+address+"\n"), 0o600),
	)
	cfg, loadErr := config.Load(config.Options{Dir: dir})
	if err := errors.Join(err, loadErr); err != nil {
		t.Fatal(err)
	}
	return Launcher{
		Config: cfg, Log: slog.New(slog.DiscardHandler), User: "caller",
		Select: func(ctx context.Context, c *controller.Controller, job Job) ([]roster.Host, error) {
			return c.MatchListed(ctx, job.Target, job.TargetType)
		},
	}
}

func recordedJobs(t *testing.T, l Launcher) []jobs.Job {
	t.Helper()
	store, err := jobs.Open(config.Read[jobs.Options](l.Config), "")
	if err != nil {
		t.Fatal(err)
	}
	list, err := store.List(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestLaunchedJobFollowsItsPlanAndIsRecordedForItsCaller(t *testing.T) {
	l, held := newLauncher(t), 0
	l.Reserve = func() (func(), error) {
		held++
		return func() { held-- }, nil
	}
	plan, err := Options{Batch: "1", MaxFail: "0"}.Plan()
	if err != nil {
		t.Fatal(err)
	}
	finished, err := l.Run(t.Context(), Job{Plan: plan, Request: controller.Request{Function: "test.ping"}, Target: "*"}, 0)
	if err != nil || len(finished.Results) != 2 || held != 0 {
		t.Fatalf("got %+v, %v, with %d reservations left", finished.Results, err, held)
	}
	if !finished.Results[0].Unreachable || !finished.Results[1].Skipped {
		t.Errorf("a is not unreachable, or b is not skipped: %+v", finished.Results)
	}
	list := recordedJobs(t, l)
	if len(list) != 1 || list[0].JID != finished.JID {
		t.Fatalf("the history has %+v", list)
	}
	if list[0].Load.StringAt("user") != "caller" || !slices.Equal(list[0].Hosts(), []string{"a", "b"}) {
		t.Errorf("the job is recorded as %v", list[0].Load)
	}
}

func TestUnrecordedAndRefusedJobsLeaveNoHistory(t *testing.T) {
	l, job := newLauncher(t), Job{Request: controller.Request{Function: "test.ping"}, Target: "a", Unrecorded: true}
	finished, err := l.Run(t.Context(), job, 0)
	if err != nil || len(finished.Results) != 1 {
		t.Errorf("got %+v, %v", finished.Results, err)
	}
	busy := errors.New("busy")
	l.Reserve, job.Unrecorded = func() (func(), error) { return nil, busy }, false
	if _, err := l.Run(t.Context(), job, 0); !errors.Is(err, busy) {
		t.Errorf("a refused job gave %v", err)
	}
	if list := recordedJobs(t, l); len(list) != 0 {
		t.Errorf("the history has %+v", list)
	}
}
