package nested

import (
	"hash/crc32"

	"pinch/internal/lang/value"
)

// members is a set that also takes lists and dicts. They are kept by a sum that equal values have in common.
type members map[uint64][]value.Value

func (m members) add(v value.Value) {
	sum := sumOf(v, 0)
	m[sum] = append(m[sum], v)
}

func (m members) has(v value.Value) bool { return value.Contains(m[sumOf(v, 0)], v) }

func sumOf(v value.Value, depth int) (sum uint64) {
	const deepEnough = 4
	if depth > deepEnough {
		return 0
	}
	switch v := v.(type) {
	case string:
		return uint64(crc32.ChecksumIEEE([]byte(v)))
	case bool:
		if v {
			return 1
		}
	case int64:
		return sumOf(float64(v), depth)
	case float64:
		if -1<<53 < v && v < 1<<53 { // A larger one may be equal to a *big.Int.
			return uint64(int64(v))
		}
	case *value.List:
		for _, item := range v.Items {
			sum = sum*31 + sumOf(item, depth+1)
		}
	case *value.Dict:
		for key, item := range v.All() {
			sum += (sumOf(key, depth+1) | 1) * (sumOf(item, depth+1) + 1)
		}
	}
	return sum
}
