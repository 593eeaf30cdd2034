package cli

import (
	"log/slog"
	"os"
	"strings"
	"testing"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/controller"
)

// These targets are plain names, which the real command would first look up as hosts.
func TestTargetHints(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"roster": "web1: 127.0.0.1\nweb2: 127.0.0.1\n", "master": "nodegroups: {frontend: 'web*'}\n", "web.log": "",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := config.Load(config.Options{Kind: config.Master, Dir: "."})
	if err != nil {
		t.Fatal(err)
	}
	c, err := controller.New(cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	for typed, want := range map[string]string{
		"all test.ping":           "pinch ssh '*' test.ping",
		"frontend test.ping":      "pinch ssh -N frontend test.ping",
		"wbe1 test.ping":          "did you mean web1?",
		"web test.ping":           "pinch ssh 'web*' test.ping",
		"test.ping web1":          "pinch ssh web1 test.ping",
		"state.apply motd":        "pinch ssh TARGET state.apply ...",
		"master roster test.ping": expandedGlobAdvice,
		"web.log test.ping":       expandedGlobAdvice,
		"mail test.ping":          "pinch ssh --hosts",
	} {
		in := &invocation{config: cfg, words: strings.Fields(typed)}
		if got := in.targetHint(t.Context(), c); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want it to end in %q", typed, got, want)
		}
	}
}
