package sshconfig

import (
	"fmt"
	"testing"
	"time"
)

func TestMatchExecHasATimeLimit(t *testing.T) {
	t.Setenv("SHELL", "/bin/sh")
	for _, c := range []struct {
		command string
		limit   time.Duration
		want    string
	}{
		{"true", time.Minute, "true <nil>"},
		{"false", time.Minute, "false <nil>"},
		{"exec sleep 60", 300 * time.Millisecond, `false the command "exec sleep 60" did not finish within 300ms`},
	} {
		if got := fmt.Sprint(succeeds(t.Context(), c.command, c.limit)); got != c.want {
			t.Errorf("%s: got %s, want %s", c.command, got, c.want)
		}
	}
}
