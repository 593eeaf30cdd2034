package rollout

import (
	"fmt"
	"testing"
)

func TestBatchSize(t *testing.T) {
	for _, c := range []struct {
		size        string
		total, want int
	}{{"", 7, 7}, {"", 0, 1}, {"2", 7, 2}, {"50%", 7, 3}, {"1%", 7, 1}, {"29%", 100, 29}, {"12.5%", 16, 2}} {
		amount, ok := parseAmount(c.size)
		if got := (Plan{BatchSize: amount}).batchSize(c.total); !ok || got != c.want {
			t.Errorf("%q of %d: got %d, %t", c.size, c.total, got, ok)
		}
	}
	for _, bad := range []string{"-1", "1.5", "101%", "%", "NaN", "two", "1e99"} {
		if _, ok := parseAmount(bad); ok {
			t.Errorf("%q was accepted", bad)
		}
	}
}

// The counts are pinned: controllers of different releases must split alike.
func TestEachHostIsInOneShard(t *testing.T) {
	var sizes [3]int
	for i := range 900 {
		in := 0
		for shard := range sizes {
			if (Plan{Shard: shard + 1, Shards: len(sizes)}).covers(fmt.Sprint("web", i)) {
				in++
				sizes[shard]++
			}
		}
		if in != 1 {
			t.Errorf("web%d is in %d shards", i, in)
		}
	}
	if sizes != [3]int{314, 299, 287} {
		t.Errorf("the shards have %v hosts", sizes)
	}
}
