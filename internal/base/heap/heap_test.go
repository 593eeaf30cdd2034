package heap

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func percent() uint64 {
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestOnlyTheFirstCollectionIsDelayed(t *testing.T) {
	t.Setenv("GOGC", "")
	usual := percent()
	DelayFirstCollection()
	if percent() != 400 {
		t.Fatalf("GOGC is %d", percent())
	}
	for deadline := time.Now().Add(time.Minute); percent() != usual; runtime.GC() {
		if time.Now().After(deadline) {
			t.Fatal("the usual setting did not come back")
		}
	}
}
