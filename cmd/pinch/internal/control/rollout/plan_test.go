package rollout

import (
	"fmt"
	"testing"
)

func TestBatchSizes(t *testing.T) {
	for _, c := range []struct {
		sizes string
		total int
		want  [4]int
	}{
		{"", 7, [4]int{7, 7, 7, 7}},
		{"2", 7, [4]int{2, 2, 2, 2}},
		{"50%", 7, [4]int{3, 3, 3, 3}},
		{"1%", 7, [4]int{1, 1, 1, 1}},
		{"29%,12.5%", 100, [4]int{29, 12, 12, 12}},
		{"1,10%,100%", 50, [4]int{1, 5, 50, 50}},
		{" 1, 2 ", 50, [4]int{1, 2, 2, 2}},
	} {
		plan, err := Options{Batch: c.sizes}.Plan()
		var got [4]int
		for i := range got {
			got[i] = plan.batchSize(i, c.total)
		}
		if err != nil || got != c.want {
			t.Errorf("%q of %d: got %d, %v", c.sizes, c.total, got, err)
		}
	}
	for _, bad := range []string{"-1", "0", "0%", "1.5", "101%", "%", "NaN", "two", "1e99", "1,", ",1", "1,,2", "1,000", "1;2"} {
		if _, err := (Options{Batch: bad}).Plan(); err == nil {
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
