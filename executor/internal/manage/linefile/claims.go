package linefile

import "pinch/executor/internal/core/host"

// Claims are the entries of one file that the states of this job have asked for. Where a
// file may hold two entries that a state would take for one, it does not replace another's.
// A nil Claims, as a function has, holds nothing.
type Claims map[string]bool

// ClaimsOn returns the job's claims on a file.
func ClaimsOn(h *host.Host, file string) Claims {
	all := host.Shared[map[string]Claims](h)
	if *all == nil {
		*all = map[string]Claims{}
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
