package wire

// The jobs of pinch cp, which are no functions for users. Their executor opens CopyPipe, and reads a CopyOrder from it.
// Package transfer says what follows.
const (
	CopyToHost   = "cp._send"
	CopyFromHost = "cp._fetch"
	CopyPipe     = "copy"
)

// IsCopy reports whether a job is one of those.
func IsCopy(function string) bool { return function == CopyToHost || function == CopyFromHost }

// CopyOrder is what one host is to do.
type CopyOrder struct {
	// Sources are the paths and globs that a host sends.
	Sources []string
	// Dest is where a host puts what it receives. If that is a folder, or Into is set, the sources go into it.
	Dest string
	Into bool
	// MakeDest has a missing folder made, and MakeParents also those above it.
	MakeDest, MakeParents bool
	Preview, KeepTimes    bool
	// IgnoreModes leaves a file that exists its mode, and gives a new one that of the umask.
	IgnoreModes bool
}

// CopyKind is what a CopyEntry is.
type CopyKind uint8

// The kinds of CopyEntry. The last two are not copied, and their Text says why.
const (
	CopyFile CopyKind = iota
	CopyFolder
	CopyLink
	CopySpecial
	CopyUnreadable
)

// CopyEntry is one name that a sender offers. It is in the last folder that was offered at the Depth before its own.
type CopyEntry struct {
	Depth int
	Name  string
	Kind  CopyKind
	// Named says that the command has named it, and not just a folder that holds it.
	Named bool
	Mode  uint32 // An fs.FileMode's permissions, set-ID bits and sticky bit.
	Size  int64
	// Modified is in nanoseconds since 1970.
	Modified int64
	// Text is what a link holds.
	Text string
}

// CopyNeed is what a receiver wants of an entry.
type CopyNeed uint8

// The values of CopyNeed.
const (
	NeedNothing CopyNeed = iota
	NeedContent
	NeedContentIfOther // It has a file of that size.
)

// CopyAnswer answers a batch of entries.
type CopyAnswer struct {
	Needs []CopyNeed
	// Outcomes are those since the last answer. Only a host sends them.
	Outcomes []CopyOutcome
}

// CopyChange is what became of an entry.
type CopyChange uint8

// The values of CopyChange.
const (
	CopySame CopyChange = iota
	CopyNew
	CopyUpdated
	CopyAdjusted // Only its mode or its time was different.
	CopyLeftOut
	CopyFailed
)

// CopyOutcome is what a receiver has done with an entry or, in a preview, would do.
type CopyOutcome struct {
	Path   string
	Kind   CopyKind
	Change CopyChange
	// Size is that of the content which was written.
	Size int64
	Why  string
}
