package engine

import (
	"fmt"
	"strings"
	"testing"

	"pinch/internal/lang/value"
)

func TestResultsOfAnySizeFitOneMessage(t *testing.T) {
	files := value.NewDict()
	for i := range 4000 {
		files.Set(fmt.Sprint("/srv/", i), value.DictOf("diff", "New file"))
	}
	text := strings.Repeat("line\n", 100_000)
	b := budget{spent: runBytes - 1<<20}
	for i := range 30 {
		changes := []*value.Dict{files, value.DictOf("retcode", 3, "stdout", text, "stderr", text), value.DictOf("ret", strings.Fields(text[:60_000]))}[i%3]
		result := value.DictOf("result", false, "comment", "it failed", "changes", changes)
		b.fit(result)
		if result.At("comment") != "it failed" || !strings.Contains(value.Repr(result), " left out") || changes.At("retcode") != result.DictAt("changes").At("retcode") {
			t.Fatalf("state %d: %.300s", i, value.Repr(result))
		}
	}
	if b.spent > runBytes+30*2*leastPerState {
		t.Errorf("the results take %d bytes", b.spent)
	}
}
