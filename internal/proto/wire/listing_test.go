package wire

import (
	"fmt"
	"slices"
	"testing"
)

func TestAListingIsEncodedOnceForAllHosts(t *testing.T) {
	entries := make([]Entry, 10000)
	for i := range entries {
		entries[i].Path = fmt.Sprintf("f%05d", i)
	}
	var listings Listings
	first := listings.parts(entries)
	if again := listings.parts(entries); &again[0] != &first[0] {
		t.Error("it was encoded again")
	}
	changed := slices.Clone(entries)
	changed[5000].Mode = 0o755
	for _, other := range [][]Entry{entries[:9999], entries[1:], changed, nil} {
		if listings.Digest(other) == listings.Digest(entries) {
			t.Errorf("another listing, of %d entries, has the same digest", len(other))
		}
	}
}
