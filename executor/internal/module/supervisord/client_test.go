package supervisord

import (
	"testing"

	"pinch/executor/internal/system/proc"
)

func TestFailureGoesByTheWordsAndTheStatus(t *testing.T) {
	for _, c := range []struct {
		out    string
		status int
		fails  bool
	}{
		{"a: started\n", 0, false},
		{"a: ERROR (not running)\na: started\n", 7, false},
		{"a: ERROR (not running)\na: ERROR (spawn error)\n", 7, true},
		{"a: ERROR (no such file)\nb: ERROR (already started)\n", 0, true},
		{"unix:///run/supervisor.sock no such file\n", 4, true},
	} {
		if err := failure(proc.Result{Stdout: c.out, Retcode: c.status}); (err != nil) != c.fails {
			t.Errorf("%q with the status %d: %v", c.out, c.status, err)
		}
	}
}
