package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

// An update brings an existing repository to its goal.
type update struct {
	latest     *latest
	repository *repository
	goal       goal
	changes    *value.Dict

	head      string
	dirty     bool
	staleTags []string
	note      string // What the comment ends with.
}

func (u *update) plan(ctx context.Context) (state.Plan, error) {
	s, r := u.latest, u.repository
	u.head = r.head(ctx)
	if withoutLogin(r.url(ctx, s.Remote)) != withoutLogin(s.Name) {
		u.changes.Set("new", fileclient.Redact(s.Name)+" => "+s.Remote)
	}
	u.compareRefs(ctx)
	if !s.Bare {
		if err := u.compareCheckout(ctx); err != nil {
			return state.Plan{}, err
		}
	}
	if u.changes.Len() == 0 {
		comment := "Repository " + s.Target + " is up-to-date"
		if u.dirty {
			comment += ", but with uncommitted changes. Set 'force_reset' to True to purge uncommitted changes."
		}
		return state.Unchanged("%s", comment)
	}
	return state.Do(state.Step{Predicted: state.Outcome{Changes: u.changes, Comment: "Repository " + s.Target + " would be updated"}, Run: u.run})
}

// compareRefs notes the tags, and for a bare repository the branches, that differ from the remote's.
func (u *update) compareRefs(ctx context.Context) {
	s := u.latest
	local := parseRefs(u.repository.gitOrEmpty(ctx, "show-ref"))
	fetchesAllTags := s.FetchTags && s.Depth == 0 && s.RefspecTag == "*"
	var fresh []string
	for _, ref := range slices.Sorted(maps.Keys(u.goal.refs)) {
		tag, isTag := strings.CutPrefix(ref, "refs/tags/")
		branch, isBranch := strings.CutPrefix(ref, "refs/heads/")
		isFetchedBranch := isBranch && (s.RefspecBranch == "*" || branch == s.RefspecBranch)
		switch {
		case strings.HasSuffix(ref, "^{}") || local[ref] == u.goal.refs[ref]:
		case isTag && fetchesAllTags:
			fresh = append(fresh, tag)
		case s.Bare && isFetchedBranch:
			u.changes.Set(ref, value.DictOf("old", local[ref], "new", u.goal.refs[ref]))
		}
	}
	for _, ref := range slices.Sorted(maps.Keys(local)) {
		if tag, isTag := strings.CutPrefix(ref, "refs/tags/"); isTag && s.SyncTags && u.goal.refs[ref] == "" {
			u.staleTags = append(u.staleTags, tag)
		}
	}
	if len(fresh) > 0 {
		u.changes.Set("new_tags", fresh)
	}
	if len(u.staleTags) > 0 {
		u.changes.Set("deleted_tags", u.staleTags)
	}
}

func (u *update) compareCheckout(ctx context.Context) (err error) {
	s, r, g := u.latest, u.repository, u.goal
	if g.commit == "" {
		if u.head != "" {
			return fmt.Errorf("Remote repository is empty, cannot update from a non-empty to an empty repository")
		}
		return nil
	}
	if u.head != "" {
		if u.dirty, err = r.isDirty(ctx); err != nil {
			return err
		}
	}
	branch, moves := r.branch(ctx), !g.isAt(u.head) || u.head == ""
	switches := s.Branch != "" && s.Branch != branch
	if switches {
		if u.dirty && !s.ForceCheckout {
			return fmt.Errorf("Local branch '%s' has uncommitted changes. Set 'force_checkout' to True to discard them and proceed.", branch)
		}
		u.changes.Set("local branch", value.DictOf("old", branch, "new", s.Branch))
	}
	switch {
	case moves && !s.UpdateHead && !switches:
		if !u.has(ctx, g.commit) {
			u.changes.Set("fetched", g.commit)
		}
		return nil
	case moves:
		u.changes.Set("revision", value.DictOf("old", optional(u.head), "new", g.commit))
		if u.has(ctx, g.commit) || u.dirty {
			return u.checkForce(ctx)
		}
	case switches:
		// The branch may be there already, with commits of its own.
		return u.checkForce(ctx)
	case u.dirty && s.ForceReset == true:
		u.changes.Set("forced update", true)
	}
	staysOnBranch := branch != "" && !moves && !switches
	if old := u.upstream(ctx); staysOnBranch && !g.tracks && old != g.upstream {
		u.changes.Set("upstream", value.DictOf("old", optional(old), "new", optional(g.upstream)))
	}
	return nil
}

func optional(text string) value.Value {
	if text == "" {
		return nil
	}
	return text
}

func (u *update) has(ctx context.Context, commit string) bool {
	return u.repository.commit(ctx, commit) != ""
}

func (u *update) upstream(ctx context.Context) string {
	return u.repository.gitOrEmpty(ctx, "rev-parse", "--abbrev-ref", "@{upstream}")
}

// checkForce fails if reaching the goal would lose commits or changes, and that is not allowed.
func (u *update) checkForce(ctx context.Context) error {
	s, base := u.latest, u.head
	switches := s.Branch != "" && s.Branch != u.repository.branch(ctx)
	if switches {
		base = u.repository.commit(ctx, "refs/heads/"+s.Branch)
	}
	losesChanges := u.dirty && !switches
	_, notAncestor := u.repository.git(ctx, "merge-base", "--is-ancestor", base, u.goal.commit)
	losesCommits := base != "" && notAncestor != nil
	if !losesChanges && !losesCommits {
		return nil
	}
	if value.Truth(s.ForceReset) {
		u.changes.Set("forced update", true)
		return nil
	}
	why := "this is not a fast-forward merge"
	if losesChanges {
		why = "there are uncommitted changes"
	}
	return fmt.Errorf("Repository would be updated from %s to %s, but %s. Set 'force_reset' to True (or 'remote-changes') to force this update.",
		short(base), short(u.goal.commit), why)
}

func (u *update) run(ctx context.Context) (state.Outcome, error) {
	s, r := u.latest, u.repository
	u.changes = u.changes.Copy()
	if err := u.fetch(ctx); err != nil {
		return state.Outcome{}, err
	}
	err := u.checkOut(ctx)
	head := r.head(ctx)
	u.changes.Delete("revision")
	if head != u.head {
		u.changes.Set("revision", value.DictOf("old", optional(u.head), "new", head))
	}
	outcome := state.Outcome{Changes: u.changes}
	switch {
	case err != nil:
	case u.changes.Has("forced update"):
		outcome.Comment = fmt.Sprintf("Repository was hard-reset to %s (%s)", s.Rev, short(head))
	case head != u.head:
		outcome.Comment = fmt.Sprintf("Repository was fast-forwarded to %s (%s)", s.Rev, short(head))
	default:
		outcome.Comment = "Repository " + s.Target + " was updated"
	}
	outcome.Comment = strings.TrimSpace(outcome.Comment + u.note)
	return outcome, err
}

// A move is the git command that takes the current branch to a commit.
type move []string

var (
	hardReset = move{"reset", "-q", "--hard"}
	// Unlike a reset, a merge refuses to overwrite files that git does not track.
	fastForward = move{"merge", "-q", "--ff-only"}
)

func (u *update) checkOut(ctx context.Context) error {
	switch {
	case u.changes.Has("revision"):
		if err := u.checkForce(ctx); err != nil {
			return err
		}
		if value.Truth(u.latest.ForceReset) {
			return u.moveBranch(ctx, hardReset)
		}
		return u.moveBranch(ctx, fastForward)
	case u.changes.Has("forced update"):
		return u.moveBranch(ctx, hardReset)
	case u.changes.Has("local branch"), u.changes.Has("upstream"):
		return u.moveBranch(ctx, nil)
	}
	return nil
}

func (u *update) fetch(ctx context.Context) error {
	s, r := u.latest, u.repository
	if u.changes.Has("new") {
		if err := r.setURL(ctx, s.Remote, s.Name); err != nil {
			return err
		}
	}
	if len(u.staleTags) > 0 {
		if _, err := r.git(ctx, append([]string{"tag", "-d", "--"}, u.staleTags...)...); err != nil {
			return err
		}
	}
	// With -q, git would not say why it refuses a ref.
	words := []string{"fetch"}
	if s.ForceFetch || s.Mirror {
		words = append(words, "--force")
	}
	into := "refs/remotes/" + s.Remote + "/"
	if s.Bare {
		into = "refs/heads/"
	}
	words = append(words, s.Remote, "refs/heads/"+s.RefspecBranch+":"+into+s.RefspecBranch)
	if s.FetchTags {
		words = append(words, "+refs/tags/"+s.RefspecTag+":refs/tags/"+s.RefspecTag)
	} else if u.goal.refs["refs/tags/"+s.Rev] != "" {
		words = append(words, "+refs/tags/"+s.Rev+":refs/tags/"+s.Rev)
	}
	if _, err := r.gitRemote(ctx, words...); err != nil {
		if !u.fetchedEnough(ctx, err) {
			return fmt.Errorf("Fetch failed. If the remote's history was rewritten, set 'force_fetch' to True: %w", err)
		}
		u.note = "\nOther branches were not fetched; 'force_fetch' takes those that were rewritten. " + err.Error()
	}
	if !s.Bare && u.goal.commit != "" && !u.has(ctx, u.goal.commit) {
		return fmt.Errorf("Fetch did not successfully retrieve rev '%s' from %s", s.Rev, fileclient.Redact(s.Name))
	}
	return nil
}

// fetchedEnough reports whether a fetch that failed left out only refs which the state does not name.
func (u *update) fetchedEnough(ctx context.Context, failure error) bool {
	s, g := u.latest, u.goal
	// git ends with 1 when it has refused some refs and stored the rest.
	if exit, ok := errors.AsType[*proc.ExitError](failure); !ok || exit.Retcode != 1 || s.Bare {
		return false
	}
	local := parseRefs(u.repository.gitOrEmpty(ctx, "show-ref"))
	for _, tag := range value.Strings(value.OneOrMany(u.changes.At("new_tags"))) {
		if local["refs/tags/"+tag] != g.refs["refs/tags/"+tag] {
			return false
		}
	}
	switch {
	case g.upstream != "":
		return local["refs/remotes/"+g.upstream] == g.commit
	case g.tracks:
		return u.repository.gitOrEmpty(ctx, "for-each-ref", "--points-at", g.commit, "refs/remotes/"+s.Remote+"/") != ""
	}
	return u.has(ctx, g.commit)
}

// moveBranch checks out the branch, takes it to the goal if there is a move, and sets what it tracks.
func (u *update) moveBranch(ctx context.Context, how move) error {
	s, r, g := u.latest, u.repository, u.goal
	var commands [][]string
	if s.Branch != "" && s.Branch != r.branch(ctx) {
		commands = append(commands, slices.Concat([]string{"checkout", "-q"}, proc.Flag(s.ForceCheckout, "-f"), []string{"-B", s.Branch, g.commit}))
	} else if how != nil {
		commands = append(commands, slices.Concat(how, []string{g.commit}))
	}
	if err := r.gitRemoteAll(ctx, commands, s.Submodules); err != nil {
		return err
	}
	if branch := r.branch(ctx); branch == "" || g.tracks || u.upstream(ctx) == g.upstream {
		return nil
	} else if g.upstream == "" {
		_, err := r.git(ctx, "branch", "--unset-upstream")
		return err
	}
	// A shallow clone follows one branch only, and git tracks no other.
	if _, err := r.git(ctx, "branch", "-q", "--set-upstream-to", g.upstream); err == nil {
		return nil
	}
	if _, err := r.git(ctx, "remote", "set-branches", "--add", s.Remote, s.Rev); err != nil {
		return err
	}
	_, err := r.git(ctx, "branch", "-q", "--set-upstream-to", g.upstream)
	return err
}
