// Package pyrandom draws the same numbers as Python's random.Random for a given seed. Trees use seeds to
// spread cron jobs over hosts, and those must not move. It reads only the system's random source.
package pyrandom

import (
	"crypto/rand"
	"crypto/sha512"
	"encoding/hex"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"pinch/internal/lang/value"
)

const stateWords = 624

// Random is the Mersenne Twister MT19937.
type Random struct {
	state [stateWords]uint32
	next  int
}

// FromText is random.Random(text).
func FromText(text string) *Random {
	sum := sha512.Sum512([]byte(text))
	return New(new(big.Int).SetBytes(append([]byte(text), sum[:]...)))
}

// Salted is the generator of Salt's sample and shuffle, which seed it with the
// SHA-512 of the seed in hex. A seed of None gives one that does not repeat.
func Salted(seed value.Value) *Random {
	if seed == nil {
		return FromText(rand.Text())
	}
	sum := sha512.Sum512([]byte(value.Str(seed)))
	return FromText(hex.EncodeToString(sum[:]))
}

// New is random.Random(seed).
func New(seed *big.Int) *Random {
	key := make([]uint32, max(1, (seed.BitLen()+31)/32))
	for i, b := range slices.Backward(seed.FillBytes(make([]byte, 4*len(key)))) {
		position := 4*len(key) - 1 - i
		key[position/4] |= uint32(b) << (8 * (position % 4))
	}
	r := &Random{}
	s := &r.state
	s[0] = 19650218
	for i := 1; i < stateWords; i++ {
		s[i] = 1812433253*(s[i-1]^s[i-1]>>30) + uint32(i)
	}
	i := 1
	mix := func(factor, add uint32) {
		s[i] = (s[i] ^ (s[i-1]^s[i-1]>>30)*factor) + add
		i++
		if i == stateWords {
			s[0], i = s[stateWords-1], 1
		}
	}
	for k := range max(stateWords, len(key)) {
		mix(1664525, key[k%len(key)]+uint32(k%len(key)))
	}
	for range stateWords - 1 {
		mix(1566083941, -uint32(i))
	}
	s[0] = 1 << 31
	return r
}

func (r *Random) word() uint32 {
	s, i := &r.state, r.next
	r.next = (i + 1) % stateWords
	y := s[i]&(1<<31) | s[r.next]&(1<<31-1)
	y = s[(i+397)%stateWords] ^ y>>1 ^ (y&1)*0x9908b0df
	s[i] = y
	y ^= y >> 11
	y ^= y << 7 & 0x9d2c5680
	y ^= y << 15 & 0xefc60000
	return y ^ y>>18
}

// Below is randrange(n), for n above 0.
func (r *Random) Below(n int64) int64 {
	for size := bits.Len64(uint64(n)); ; {
		drawn := int64(r.word() >> max(0, 32-size))
		if size > 32 {
			drawn |= int64(r.word()>>(64-size)) << 32
		}
		if drawn < n {
			return drawn
		}
	}
}

// Sample is random.sample, for a count from 0 to the number of items.
func Sample[T any](r *Random, items []T, count int) []T {
	// Python draws in one of two ways, by which needs less memory.
	threshold := 21.0
	if count > 5 {
		threshold += math.Pow(4, math.Ceil(math.Log(float64(count*3))/math.Log(4)))
	}
	chosen, pool, taken := make([]T, 0, count), slices.Clone(items), map[int64]bool{}
	for len(chosen) < count {
		i := r.Below(int64(len(pool)))
		if !taken[i] {
			chosen = append(chosen, pool[i])
		}
		if float64(len(items)) > threshold {
			taken[i] = true
		} else {
			pool[i], pool = pool[len(pool)-1], pool[:len(pool)-1]
		}
	}
	return chosen
}
