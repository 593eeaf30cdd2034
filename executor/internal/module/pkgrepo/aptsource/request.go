package aptsource

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Request is an entry that a state asks for, or wants gone.
//
// Only what it names is changed. As in Salt, a line that has no other components
// is the request's own, and so gets exactly its options. Any other line, and
// every stanza, keeps what it has besides.
type Request struct {
	// File is empty if the entry may go anywhere.
	Entry
	// DefaultFile takes a new entry that has no file.
	DefaultFile string
	// HostArch is what an entry without architectures stands for.
	HostArch string
	// Retired are components that a line is to lose.
	Retired []string
	// SetComment has the comment count. Otherwise it is only written with a new entry.
	SetComment bool
	// CommonKey says that the request brings a key for apt's common keys, which signed-by would shut out.
	CommonKey bool
	// CleanFile says that File is to hold nothing else, once anything has to be written.
	CleanFile bool
	// Alone says that no other request shares File, so that CleanFile also acts when File merely holds other entries.
	Alone bool
}

// releaseOptions hold for all entries of a URI and suite. apt refuses to read its sources if two disagree.
var releaseOptions = []string{
	"signed-by", "trusted", "allow-insecure", "allow-weak", "allow-downgrade-to-insecure", "inrelease-path",
	"check-valid-until", "valid-until-min", "valid-until-max", "check-date", "date-max-future",
}

// A Change is an entry before and after. Old is nil for a new one.
type Change struct{ Old, New *Entry }

func (r Request) architecturesOf(e Entry) []string {
	listed := commaList(cmp.Or(e.Option("arch"), r.HostArch) + "," + e.Option("arch+"))
	return without(listed, commaList(e.Option("arch-")))
}

// concerns reports whether apt fetches some index for both the request and the entry.
func (r Request) concerns(e Entry) bool {
	mine, theirs := r.architecturesOf(r.Entry), r.architecturesOf(e)
	return r.Overlaps(e) && (e.Type == "deb-src" || sameSet(mine, theirs) || len(common(mine, theirs)) > 0)
}

func (r Request) ownsFile(e Entry) bool { return r.CleanFile && e.File == r.File }

func (r Request) isStale(e *Entry) bool { return r.ownsFile(*e) && !e.Disabled && !r.concerns(*e) }

func (r Request) owns(e Entry) bool {
	return r.ownsFile(e) || (!IsDeb822(e.File) && isSubset(e.Comps, r.Comps))
}

// Matches returns the entries that a request concerns, the enabled ones first.
func (s *Sources) Matches(r Request) []*Entry {
	return append(s.matches(r, false), s.matches(r, true)...)
}

func (s *Sources) matches(r Request, disabled bool) []*Entry {
	return slices.DeleteFunc(s.Entries(), func(e *Entry) bool { return e.Disabled != disabled || !r.concerns(*e) })
}

// release returns the enabled entries that share a Release file with the request.
func (s *Sources) release(r Request) []*Entry {
	return slices.DeleteFunc(s.Entries(), func(e *Entry) bool { return e.Disabled || !e.sameRelease(r.Entry) })
}

// Ensure edits the sources until they satisfy a request. It returns the first change, or nil if they already did.
func (s *Sources) Ensure(r Request) *Change {
	change := s.ensure(r)
	if change == nil && r.Alone && slices.ContainsFunc(s.Entries(), r.isStale) {
		change = &Change{New: &r.Entry}
	}
	if change == nil || !r.CleanFile {
		return change
	}
	for _, f := range s.files {
		f.parse()
	}
	s.file(r.File).blocks = nil
	if again := s.ensure(r); again != nil {
		change.New = again.New
	}
	return change
}

func (s *Sources) ensure(r Request) *Change {
	var changes []Change
	if r.Disabled {
		changes = s.switchOff(r)
	} else {
		changes = s.switchOn(r)
	}
	if len(changes) == 0 {
		return nil
	}
	return &changes[0]
}

func (s *Sources) switchOff(r Request) []Change {
	if len(s.Matches(r)) == 0 {
		r.File = cmp.Or(r.File, r.DefaultFile)
		s.add(&r.Entry)
		return []Change{{New: &r.Entry}}
	}
	var changes []Change
	for _, e := range s.matches(r, false) {
		s.restrict(e, r)
		changes = append(changes, Change{new(*e), e})
		e.Disabled = true
	}
	return changes
}

// restrict leaves an entry with only the components and the architectures that a request names.
func (s *Sources) restrict(e *Entry, r Request) {
	s.isolate(e, r.Comps)
	named := common(e.Architectures(), r.Architectures())
	if others := without(e.Architectures(), named); len(named) > 0 && len(others) > 0 {
		rest := *e
		rest.SetOption("arch", strings.Join(others, ","))
		e.SetOption("arch", strings.Join(named, ","))
		s.replace(e, &rest, e)
	}
}

func (s *Sources) switchOn(r Request) []Change {
	// The entries that the request does not own decide on the release's options that it leaves open.
	var shared Entry
	for _, e := range s.release(r) {
		isOwn := r.concerns(*e) && r.owns(*e)
		for _, name := range releaseOptions {
			if !isOwn && shared.Option(name) == "" && e.Option(name) != "" {
				shared.SetOption(name, e.Option(name))
				shared.File = e.File
			}
		}
	}
	entries := s.matches(r, false)
	if len(entries) == 0 {
		// A line that is commented out cannot take the key that a stanza embeds.
		off := slices.DeleteFunc(s.matches(r, true), func(e *Entry) bool { return shared.EmbeddedKey() != "" && !IsDeb822(e.File) })
		entries = off[:min(1, len(off))]
	}
	lacking := r.Comps
	for _, e := range entries {
		lacking = without(lacking, e.Comps)
	}
	isNew := len(entries) == 0
	var changes []Change
	for i, e := range entries {
		isFirst := i == 0
		old := s.adjust(e, r, shared, isFirst)
		// What is lacking goes into the request's file, not into another's.
		mayExtend := r.File == "" || r.File == e.File || r.owns(*e)
		if len(lacking) > 0 && mayExtend {
			e.Comps = slices.Concat(e.Comps, lacking)
			if sameSet(e.Comps, r.Comps) && !IsDeb822(e.File) {
				e.Comps = r.Comps
			}
			lacking = nil
		}
		if old.equal(*e) {
			continue
		}
		changes = append(changes, Change{&old, e})
		if r.File != "" && r.File != e.File && r.owns(*e) {
			s.replace(e)
			e.File = r.File
			s.add(e)
		}
	}
	if isNew || len(lacking) > 0 {
		changes = append(changes, Change{New: s.addBeside(r, lacking, shared)})
	}
	return append(changes, s.propagate(r)...)
}

func (s *Sources) addBeside(r Request, comps []string, shared Entry) *Entry {
	e := r.Entry
	e.Comps, e.File = comps, cmp.Or(r.File, r.DefaultFile)
	e.inherit(shared, r)
	if e.EmbeddedKey() != "" && !IsDeb822(e.File) {
		e.File = shared.File
	}
	s.add(&e)
	return &e
}

// inherit takes the options of the release that the request does not name.
func (e *Entry) inherit(shared Entry, r Request) {
	for _, o := range shared.Options {
		if r.Option(o.Name) == "" {
			e.SetOption(o.Name, o.Value)
		}
	}
}

// adjust gives the part of an entry that a request names its settings, and returns that part as it was.
func (s *Sources) adjust(e *Entry, r Request, shared Entry, isFirst bool) (old Entry) {
	old = *e
	if r.ownsFile(*e) {
		e.Comps = common(e.Comps, r.Comps)
	} else if !IsDeb822(e.File) {
		e.Comps = without(e.Comps, r.Retired)
	}
	wanted := r.widened(*e)
	if r.owns(*e) {
		wanted = r.exactly(*e, shared)
	}
	if e.Disabled {
		wanted.inherit(shared, r)
	}
	if e.Disabled || !slices.Equal(wanted.Options, e.Options) {
		if !r.owns(*e) {
			s.isolate(e, r.Comps)
			old.Comps = e.Comps
		}
		e.Options, e.Disabled = wanted.Options, false
	}
	takesComment := isFirst && r.SetComment && !IsDeb822(e.File)
	if takesComment && strings.TrimSpace(e.Comment) != r.Comment {
		e.Comment = r.Comment
	}
	return old
}

// widened returns an entry that has the request's options as well as its own. Those of the release are left to propagate.
func (r Request) widened(e Entry) Entry {
	for _, o := range r.Options {
		have, asked := commaList(e.Option(o.Name)), commaList(o.Value)
		switch {
		case slices.Contains(releaseOptions, o.Name) || isSubset(asked, have):
		case slices.Contains([]string{"arch", "lang", "target"}, strings.TrimRight(o.Name, "+-")):
			e.SetOption(o.Name, strings.Join(append(have, without(asked, have)...), ","))
		default:
			e.SetOption(o.Name, o.Value)
		}
	}
	return e
}

// exactly returns an entry that has the request's options, and of its own only those without which apt could not use it.
func (r Request) exactly(e, shared Entry) Entry {
	wanted := e
	wanted.Options = r.Options
	for _, o := range e.Options {
		isNeededKey := o.Name == "signed-by" && !r.CommonKey && !r.ownsFile(e)
		isNeeded := isNeededKey || shared.Option(o.Name) != "" || strings.HasPrefix(o.Name, "x-")
		if r.Option(o.Name) == "" && isNeeded {
			wanted.SetOption(o.Name, o.Value)
		}
	}
	differs := func(o Option) bool { return !sameSet(commaList(e.Option(o.Name)), commaList(wanted.Option(o.Name))) }
	if slices.ContainsFunc(slices.Concat(e.Options, wanted.Options), differs) {
		return wanted
	}
	return e
}

// propagate gives every entry of the release those of the request's options that must be the same in all.
func (s *Sources) propagate(r Request) []Change {
	var changes []Change
	entries := s.release(r)
	for _, name := range releaseOptions {
		asked := commaList(r.Option(name))
		lacksIt := func(e *Entry) bool { return !isSubset(asked, commaList(e.Option(name))) }
		if !slices.ContainsFunc(s.matches(r, false), lacksIt) && agree(entries, name) {
			continue
		}
		for _, e := range entries {
			if len(asked) > 0 && !sameSet(asked, commaList(e.Option(name))) {
				changes = append(changes, Change{new(*e), e})
				e.SetOption(name, r.Option(name))
			}
		}
	}
	return changes
}

// agree reports whether entries have one value for an option.
func agree(entries []*Entry, name string) bool {
	return !slices.ContainsFunc(entries, func(e *Entry) bool {
		return !sameSet(commaList(e.Option(name)), commaList(entries[0].Option(name)))
	})
}

// Remove takes out what a request names. It returns the enabled entries that stay only because of their architectures.
func (s *Sources) Remove(r Request) (kept []*Entry, err error) {
	for _, e := range s.Entries() {
		// As in Salt, a line must list the very architectures of the request.
		isMeant := sameSet(e.Architectures(), r.Architectures())
		if IsDeb822(e.File) && (len(r.Architectures()) == 0 || len(e.Architectures()) > 0) {
			isMeant = r.concerns(*e)
		}
		switch {
		case !r.Overlaps(*e):
		case isMeant && len(r.Comps) == 0 && len(e.Comps) > 0:
			return nil, fmt.Errorf("it names no component, and the entry in %s has %s", e.File, strings.Join(e.Comps, " "))
		case isMeant:
			s.restrict(e, r)
			s.replace(e)
		case !e.Disabled && r.concerns(*e):
			kept = append(kept, e)
		}
	}
	return kept, nil
}
