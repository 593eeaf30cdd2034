package gitcache

import (
	"maps"
	"slices"
	"strings"
)

const (
	branchPrefix = "refs/remotes/origin/"
	tagPrefix    = "refs/tags/"
	// pinnedPrefix holds the commits that settings name, so that git keeps them when no branch does.
	pinnedPrefix = "refs/pinned/"
)

var usualRefspecs = []string{"+refs/heads/*:" + branchPrefix + "*", "+refs/tags/*:" + tagPrefix + "*"}

// Refs maps the full name of each branch and tag to its commit. It is nil for a remote that was never fetched.
type Refs map[string]string

// The kinds of ref, under Salt's names.
const (
	Branch = "branch"
	Tag    = "tag"
	SHA    = "sha"
)

var prefixes = map[string]string{Branch: branchPrefix, Tag: tagPrefix}

// Find returns the commit of a name, of the first of these kinds that has it, or "".
func (r Refs) Find(name string, kinds []string) string {
	for _, kind := range kinds {
		if commit := r[prefixes[kind]+name]; commit != "" && kind != SHA {
			return commit
		}
	}
	return ""
}

// Names lists the refs of these kinds.
func (r Refs) Names(kinds []string) (names []string) {
	for _, full := range slices.Sorted(maps.Keys(r)) {
		for _, kind := range kinds {
			if name, ok := strings.CutPrefix(full, prefixes[kind]); ok && kind != SHA {
				names = append(names, name)
			}
		}
	}
	return names
}

// IsCommitID reports whether a name could be the ID of a commit, or the start of one.
func IsCommitID(name string) bool {
	const shortest = 7
	return shortest <= len(name) && len(name) <= fullID && strings.Trim(strings.ToLower(name), "0123456789abcdef") == ""
}

// IsFullID reports whether a name is the whole ID of a commit.
func IsFullID(name string) bool { return len(name) == fullID && IsCommitID(name) }

const fullID = 40

// parseRefs reads what ls-remote prints. With refspecs, each ref gets the names that a fetch would give it.
func parseRefs(listing string, refspecs []string) Refs {
	refs := Refs{}
	for line := range strings.Lines(listing) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		name = strings.TrimSuffix(name, "^{}") // What a tag leads to follows the tag, and replaces it.
		names := []string{name}
		if refspecs != nil {
			names = fetchedAs(name, refspecs)
		}
		for _, name := range names {
			// Anyone who can push could name a branch after a commit that a setting pins.
			short := strings.TrimPrefix(strings.TrimPrefix(name, branchPrefix), tagPrefix)
			if short != name && !IsFullID(short) {
				refs[name] = commit
			}
		}
	}
	return refs
}

func fetchedAs(name string, refspecs []string) (names []string) {
	for _, refspec := range refspecs {
		from, to, _ := strings.Cut(strings.TrimPrefix(refspec, "+"), ":")
		before, after, isPattern := strings.Cut(from, "*")
		rest, starts := strings.CutPrefix(name, before)
		middle, ends := strings.CutSuffix(rest, after)
		if starts && ends && (isPattern || middle == "") {
			names = append(names, strings.Replace(to, "*", middle, 1))
		}
	}
	return names
}
