package rollout

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/control/jobs"
)

// Plan says how a job is spread over its hosts. The zero Plan runs them all at once.
type Plan struct {
	// JID is the job's ID, or empty for a new one.
	JID                string
	BatchSize, MaxFail Amount
	BatchWait, Timeout time.Duration
	// Shard counts from 1 to Shards. Both are 0 for a job that is not split.
	Shard, Shards int
}

// Amount is a number of hosts, or a share of them. The zero Amount is not set.
type Amount struct {
	set, percent bool
	n            float64
}

func parseAmount(text string) (Amount, bool) {
	number, percent := strings.CutSuffix(text, "%")
	n, err := strconv.ParseFloat(number, 64)
	isShare := percent && n <= 100
	isCount := !percent && n <= math.MaxInt32 && n == math.Trunc(n)
	valid := err == nil && n >= 0 && (isShare || isCount)
	return Amount{valid, percent, n}, valid || text == ""
}

// String returns the amount as it is written, or "".
func (a Amount) String() string {
	number := strconv.FormatFloat(a.n, 'f', -1, 64)
	switch {
	case !a.set:
		return ""
	case a.percent:
		return number + "%"
	default:
		return number
	}
}

// of rounds a share down.
func (a Amount) of(total int) int {
	if a.percent {
		return int(a.n * float64(total) / 100)
	}
	return int(a.n)
}

// Options are the settings that a Plan is made from.
type Options struct {
	JID       config.Text   `setting:"jid"`
	Batch     string        `setting:"batch"`
	BatchWait time.Duration `setting:"batch_wait"`
	MaxFail   string        `setting:"max_fail"`
	Timeout   time.Duration `setting:"job_timeout"`
	Shard     string        `setting:"shard"`
}

// Plan checks the settings, and names the option of each that is wrong.
func (o Options) Plan() (Plan, error) {
	p := Plan{JID: string(o.JID), BatchWait: o.BatchWait, Timeout: o.Timeout}
	var faults []error
	must := func(ok bool, option, given, what string) {
		if !ok {
			faults = append(faults, fmt.Errorf("--%s must be %s, not %q", option, what, given))
		}
	}
	var ok bool
	p.BatchSize, ok = parseAmount(o.Batch)
	must(ok && (!p.BatchSize.set || p.BatchSize.n > 0), "batch-size", o.Batch, "a number of hosts above 0, or a share such as 25%")
	p.MaxFail, ok = parseAmount(o.MaxFail)
	must(ok, "max-fail", o.MaxFail, "a number of hosts, or a share such as 10%")
	must(p.JID == "" || jobs.ValidID(p.JID), "jid", p.JID, "20 digits, such as `date -u +%Y%m%d%H%M%S000000` prints")
	if o.Shard != "" {
		index, count, _ := strings.Cut(o.Shard, "/")
		i, indexErr := strconv.ParseUint(index, 10, 31)
		n, countErr := strconv.ParseUint(count, 10, 31)
		p.Shard, p.Shards = int(i), int(n)
		must(indexErr == nil && countErr == nil && 1 <= i && i <= n, "shard", o.Shard, "I/N, with I from 1 to N")
	}
	if p.BatchWait > 0 && o.Batch == "" {
		faults = append(faults, errors.New("--batch-wait needs --batch-size"))
	}
	return p, errors.Join(faults...)
}

// covers reports whether a host is in this shard. That depends on its ID alone, so
// shards never overlap, even if their rosters differ or change between them.
func (p Plan) covers(id string) bool {
	if p.Shards == 0 {
		return true
	}
	sum := sha256.Sum256([]byte(id))
	return binary.BigEndian.Uint64(sum[:])%uint64(p.Shards) == uint64(p.Shard-1)
}

func (p Plan) batchSize(total int) int {
	if !p.BatchSize.set {
		return max(total, 1)
	}
	return max(p.BatchSize.of(total), 1)
}
