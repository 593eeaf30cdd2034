package wire

import (
	"context"
	"crypto/sha256"
	"hash/crc32"
	"reflect"
	"slices"
	"sync"
)

// A listing travels in parts, and the executor keeps them for its next job. A part ends where a path
// says so, and not after so many entries, so that a new file changes one part and not all that follow.
const (
	usualPartEntries = 256
	maxPartEntries   = 4096
	digestBytes      = 16
)

// A listingPart is a run of entries. Encoded is left out where the executor has named the Digest.
type listingPart struct{ Digest, Encoded string }

func digestOf(data []byte) string {
	sum := sha256.Sum256(data)
	return string(sum[:digestBytes])
}

// listingDigest stands for all the parts, in their order.
func listingDigest(parts []listingPart) string {
	var all []byte
	for _, part := range parts {
		all = append(all, part.Digest...)
	}
	return digestOf(all)
}

func splitListing(entries []Entry) (parts []listingPart) {
	start := 0
	for i, entry := range entries {
		isLast := i+1 == len(entries) || i+1-start == maxPartEntries
		if isLast || crc32.ChecksumIEEE([]byte(entry.Path))%usualPartEntries == 0 {
			var e encoder
			e.field(reflect.ValueOf(entries[start : i+1]))
			parts, start = append(parts, listingPart{digestOf(e.out), string(e.out)}), i+1
		}
	}
	return parts
}

// Listings encodes each listing once, for all the hosts that are given that same slice. It is safe for concurrent use.
type Listings struct{ encoded sync.Map }

func (l *Listings) parts(entries []Entry) []listingPart {
	if l == nil || len(entries) == 0 {
		return splitListing(entries)
	}
	type identity struct {
		first *Entry
		count int
	}
	split := sync.OnceValue(func() []listingPart { return splitListing(entries) })
	once, _ := l.encoded.LoadOrStore(identity{&entries[0], len(entries)}, split)
	return once.(func() []listingPart)()
}

// Digest is for Ahead.Listing.
func (l *Listings) Digest(entries []Entry) string { return listingDigest(l.parts(entries)) }

// queueListing leaves out the entries of the parts that the executor knows.
func queueListing(s *stream, parts []listingPart, known []string) error {
	slices.Sort(known)
	for _, part := range parts {
		if _, isKnown := slices.BinarySearch(known, part.Digest); isKnown {
			part.Encoded = ""
		}
		if err := s.queue(response{Parts: []listingPart{part}, More: true}); err != nil {
			return err
		}
	}
	return nil
}

// ListingStore keeps a listing of each saltenv from one job to the next. What it returns may be anything: each part is checked.
type ListingStore interface {
	LoadListing(saltenv string) []byte
	SaveListing(saltenv string, data []byte)
}

// storedParts works out their digests anew, so a damaged part is only one that the controller does not have.
func (l *Link) storedParts(saltenv string) (parts []listingPart) {
	var stored []string
	if l.Listings == nil || Unmarshal(l.Listings.LoadListing(saltenv), &stored) != nil || len(stored) > maxRequestBytes/bytesPerItem/2 {
		return nil
	}
	for _, encoded := range stored {
		parts = append(parts, listingPart{digestOf([]byte(encoded)), encoded})
	}
	return parts
}

// List implements Controller.
func (l *Link) List(ctx context.Context, saltenv string) (entries []Entry, err error) {
	parts := l.storedParts(saltenv)
	ahead := l.Job.Ahead
	if ahead.Saltenv != saltenv || ahead.Listing != listingDigest(parts) {
		if parts, err = l.refreshParts(ctx, saltenv, parts); err != nil {
			return nil, err
		}
	}
	for _, part := range parts {
		var some []Entry
		if err := Unmarshal([]byte(part.Encoded), &some); err != nil {
			return nil, err
		}
		entries = append(entries, some...)
	}
	return entries, nil
}

// refreshParts asks for those that have changed, and stores the outcome.
func (l *Link) refreshParts(ctx context.Context, saltenv string, old []listingPart) ([]listingPart, error) {
	req, known := request{Op: opList, Name: saltenv}, map[string]string{}
	for _, part := range old {
		req.Paths, known[part.Digest] = append(req.Paths, part.Digest), part.Encoded
	}
	reply, err := l.ask(ctx, req)
	if err != nil {
		return nil, err
	}
	stored := make([]string, len(reply.Parts))
	for i, part := range reply.Parts {
		if part.Encoded == "" {
			reply.Parts[i].Encoded = known[part.Digest]
		}
		stored[i] = reply.Parts[i].Encoded
	}
	if l.Listings != nil && listingDigest(reply.Parts) != listingDigest(old) {
		if data, err := Marshal(stored); err == nil { // One that is too large is sent each time.
			l.Listings.SaveListing(saltenv, data)
		}
	}
	return reply.Parts, nil
}
