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
	valid := err == nil && n >= 0 && (percent && n <= 100 || !percent && n <= math.MaxInt32 && n == math.Trunc(n))
	return Amount{valid, percent, n}, valid || text == ""
}

// String returns the amount as it is written, or "".
func (a Amount) String() string {
	switch number := strconv.FormatFloat(a.n, 'f', -1, 64); {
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

// PlanOf reads a plan from the settings, and names the option of each that is wrong.
func PlanOf(cfg *config.Config) (Plan, error) {
	p := Plan{JID: cfg.String("jid"), BatchWait: cfg.Duration("batch_wait"), Timeout: cfg.Duration("job_timeout")}
	var faults []error
	must := func(ok bool, option, key, what string) {
		if !ok {
			faults = append(faults, fmt.Errorf("--%s must be %s, not %q", option, what, cfg.String(key)))
		}
	}
	var ok bool
	p.BatchSize, ok = parseAmount(cfg.String("batch"))
	must(ok && (!p.BatchSize.set || p.BatchSize.n > 0), "batch-size", "batch", "a number of hosts above 0, or a share such as 25%")
	p.MaxFail, ok = parseAmount(cfg.String("max_fail"))
	must(ok, "max-fail", "max_fail", "a number of hosts, or a share such as 10%")
	must(p.JID == "" || jobs.ValidID(p.JID), "jid", "jid", "20 digits, such as `date -u +%Y%m%d%H%M%S000000` prints")
	if text := cfg.String("shard"); text != "" {
		index, count, _ := strings.Cut(text, "/")
		i, indexErr := strconv.ParseUint(index, 10, 31)
		n, countErr := strconv.ParseUint(count, 10, 31)
		p.Shard, p.Shards = int(i), int(n)
		must(indexErr == nil && countErr == nil && 1 <= i && i <= n, "shard", "shard", "I/N, with I from 1 to N")
	}
	if p.BatchWait > 0 && cfg.String("batch") == "" {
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
