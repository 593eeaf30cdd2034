package linefile

import (
	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
)

// Claims are the entries of one file that the states of this job have asked for. Where a
// file may hold two entries that a state would take for one, it does not replace another's.
// A nil Claims, as a function has, holds nothing.
type Claims map[string]bool

// ClaimsOn returns the job's claims on a file.
func ClaimsOn(h *host.Host, file string) Claims {
	return host.Shared[claimsByFile](h).on(file)
}

type claimsByFile map[string]Claims

// Pack implements host.Portable.
func (all *claimsByFile) Pack() value.Value {
	packed := value.NewList()
	for file, claims := range *all {
		for entry := range claims {
			packed.Append(value.Tuple{file, entry})
		}
	}
	return packed
}

// Unpack implements host.Portable.
func (all *claimsByFile) Unpack(packed value.Value) {
	for _, claim := range value.OneOrMany(packed) {
		fileAndEntry := value.Strings(value.OneOrMany(claim))
		all.on(fileAndEntry[0]).Add(fileAndEntry[1])
	}
}

func (all *claimsByFile) on(file string) Claims {
	if *all == nil {
		*all = claimsByFile{}
	}
	if (*all)[file] == nil {
		(*all)[file] = Claims{}
	}
	return (*all)[file]
}

// Add records an entry.
func (c Claims) Add(entry string) {
	if c != nil {
		c[entry] = true
	}
}
