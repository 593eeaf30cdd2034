package git

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/shlex"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

type cwdArg struct {
	Cwd string `arg:"cwd,required"` // The repository's folder.
}

// options are further words for git, as text or as a list.
type options []string

// UnmarshalArg implements bind.Unmarshaler.
func (o *options) UnmarshalArg(v value.Value) (err error) {
	if text, ok := v.(string); ok {
		*o, err = shlex.Split(text)
		return err
	}
	*o = value.Strings(value.OneOrMany(v))
	return nil
}

type optionArgs struct {
	Options    options `arg:"opts"`     // Options for the command.
	GitOptions options `arg:"git_opts"` // Options for git itself.
}

func (t optionArgs) words(verb string, rest ...string) []string {
	return slices.Concat(t.GitOptions, []string{verb}, t.Options, rest)
}

type identityEnv struct {
	Saltenv string `arg:"saltenv"` // Where an identity at salt:// is.
}

func (e identityEnv) within(ctx context.Context) context.Context {
	current := *state.Current(ctx)
	current.Saltenv = cmp.Or(e.Saltenv, current.Saltenv)
	return state.With(ctx, &current)
}

// version returns git's version.
type version struct {
	AsList bool `arg:"versioninfo"`
}

func (f version) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	output, err := runner{}.in(h, "").git(ctx, "--version")
	number, _, _ := strings.Cut(strings.TrimPrefix(output, "git version "), " ")
	if !f.AsList {
		return number, err
	}
	var parts []int
	for part := range strings.SplitSeq(number, ".") {
		if n, err := strconv.Atoi(part); err == nil {
			parts = append(parts, n)
		}
	}
	return parts, err
}

// currentBranch returns the branch that is checked out, or HEAD.
type currentBranch struct {
	cwdArg
	runner
	_ bind.Inert `arg:"ignore_retcode"`
	_ bind.Inert `arg:"output_encoding"`
}

func (f currentBranch) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.in(h, f.Cwd).git(ctx, "rev-parse", "--abbrev-ref", "HEAD")
}

// describe names a revision by the nearest tag.
type describe struct {
	cwdArg
	Rev string `arg:"rev" default:"HEAD"`
	runner
	_ bind.Inert `arg:"ignore_retcode"`
	_ bind.Inert `arg:"output_encoding"`
}

func (f describe) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.in(h, f.Cwd).git(ctx, "describe", "--always", "--", f.Rev)
}

// revision returns the commit that a revision names.
type revision struct {
	cwdArg
	Rev   string `arg:"rev" default:"HEAD"`
	Short bool   `arg:"short"`
	runner
	_ bind.Inert `arg:"ignore_retcode"`
	_ bind.Inert `arg:"output_encoding"`
}

func (f revision) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	if err := checkWords(f.Rev); err != nil {
		return nil, err
	}
	how := "--verify"
	if f.Short {
		how = "--short"
	}
	return f.in(h, f.Cwd).git(ctx, "rev-parse", how, f.Rev)
}

func (r *repository) names(ctx context.Context, prefix string) (value.Value, error) {
	output, err := r.git(ctx, "for-each-ref", "--format=%(refname:short)", prefix)
	return strings.Fields(output), err
}

// listBranches lists a repository's branches.
type listBranches struct {
	cwdArg
	Remote bool `arg:"remote"` // Those of its remotes instead.
	runner
	_ bind.Inert `arg:"ignore_retcode"`
	_ bind.Inert `arg:"output_encoding"`
}

func (f listBranches) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	if f.Remote {
		return f.in(h, f.Cwd).names(ctx, "refs/remotes/")
	}
	return f.in(h, f.Cwd).names(ctx, "refs/heads/")
}

// listTags lists a repository's tags.
type listTags struct{ currentBranch }

func (f listTags) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.in(h, f.Cwd).names(ctx, "refs/tags/")
}

// remoteRefs maps the refs of a remote to their commits.
type remoteRefs struct {
	URL   string `arg:"url,required"`
	Heads bool   `arg:"heads"` // Only branches.
	Tags  bool   `arg:"tags"`  // Only tags.
	access
	_ bind.Inert `arg:"ignore_retcode"`
	_ bind.Inert `arg:"output_encoding"`
	identityEnv
	Filter string `arg:"filter"` // A pattern for the names, as git ls-remote takes it.
}

func (f remoteRefs) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.in(h, "").refs(f.within(ctx), f.URL, f.Filter, append(proc.Flag(f.Heads, "--heads"), proc.Flag(f.Tags, "--tags")...)...)
}

// clone clones a repository into cwd or, with name, into that folder within it.
type clone struct {
	cwdArg
	URL  string `arg:"url,required"`
	Name string `arg:"name"`
	optionArgs
	access
	_ bind.Inert `arg:"ignore_retcode"`
	identityEnv
	_ bind.Inert `arg:"output_encoding"`
}

func (f clone) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	dir, target := "", f.folder(f.Cwd)
	if f.Name != "" {
		dir, target = f.Cwd, f.Name
	}
	_, err := f.in(h, dir).gitRemote(f.within(ctx), f.words("clone", "--", f.URL, target)...)
	return true, err
}

// fetch runs git fetch, and returns the new tags and the new and updated branches.
type fetch struct {
	cwdArg
	Remote   string   `arg:"remote"`
	Force    bool     `arg:"force"`
	Refspecs []string `arg:"refspecs"` // A list, or text with commas.
	optionArgs
	keyArgs
	_ bind.Inert `arg:"ignore_retcode"`
	identityEnv
	_ bind.Inert `arg:"output_encoding"`
}

func (f fetch) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	refspecs := strings.FieldsFunc(strings.Join(f.Refspecs, ","), func(r rune) bool { return r == ',' || r == ' ' })
	words := slices.Concat(proc.Flag(f.Force, "--force"), proc.Flag(f.Remote != "", "--", f.Remote), refspecs)
	r := f.in(h, f.Cwd)
	r.mergeStderr = true
	output, err := r.gitRemote(f.within(ctx), f.words("fetch", words...)...)
	if err != nil {
		return nil, err
	}
	return fetchedRefs(output), nil
}

// fetchedLine is a line of git fetch's report: a flag, what happened, and the ref's name on the remote.
var fetchedLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^ [ *] (?:([0-9a-f]+)\.\.([0-9a-f]+)|\[(new tag|new branch)\]) +(\S+) +->`)
})

// fetchedRefs sorts the refs by what happened to them. As in Salt, one that was forced or pruned, and a tag that moved, are left out.
func fetchedRefs(report string) *value.Dict {
	headings := map[string]string{"new tag": "new tags", "new branch": "new branches"}
	refs, moved := value.NewDict(), value.NewDict()
	for _, match := range fetchedLine().FindAllStringSubmatch(report, -1) {
		before, after, heading, name := match[1], match[2], headings[match[3]], match[4]
		if heading == "" {
			moved.Set(name, value.DictOf("old", before, "new", after))
			refs.Set("updated branches", moved)
			continue
		}
		if !refs.Has(heading) {
			refs.Set(heading, value.NewList())
		}
		refs.At(heading).(*value.List).Append(name)
	}
	return refs
}

// pull runs git pull, and returns its output.
type pull struct {
	cwdArg
	optionArgs
	keyArgs
	_ bind.Inert `arg:"ignore_retcode"`
	identityEnv
	_ bind.Inert `arg:"output_encoding"`
}

func (f pull) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.in(h, f.Cwd).gitRemote(f.within(ctx), f.words("pull")...)
}

// reset runs git reset, and returns its output.
type reset struct {
	cwdArg
	optionArgs
	keyArgs
	_ bind.Inert `arg:"ignore_retcode"`
	_ bind.Inert `arg:"output_encoding"`
}

func (f reset) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.in(h, f.Cwd).gitRemote(ctx, f.words("reset")...)
}

// layout is how a new repository is made.
type layout struct {
	Template       string `arg:"template"`
	SeparateGitDir string `arg:"separate_git_dir"`
	Shared         string `arg:"shared"`
}

func (l layout) options(bare bool) []string {
	return slices.Concat(proc.Flag(bare, "--bare"), proc.Flag(l.Template != "", "--template="+l.Template),
		proc.Flag(l.SeparateGitDir != "", "--separate-git-dir="+l.SeparateGitDir), proc.Flag(l.Shared != "", "--shared="+strings.ToLower(l.Shared)))
}

// initialize runs git init, and returns its output.
type initialize struct {
	cwdArg
	Bare bool `arg:"bare"`
	layout
	optionArgs
	runner
	_ bind.Inert `arg:"ignore_retcode"`
	_ bind.Inert `arg:"output_encoding"`
}

func (f initialize) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	return f.in(h, "").git(ctx, f.words("init", append(f.options(f.Bare), "--", f.folder(f.Cwd))...)...)
}

// checkout checks out a revision.
type checkout struct {
	cwdArg
	Rev   string `arg:"rev"`
	Force bool   `arg:"force"`
	optionArgs
	runner
	_ bind.Inert `arg:"ignore_retcode"`
	_ bind.Inert `arg:"output_encoding"`
}

func (f checkout) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	if err := checkWords(f.Rev); err != nil {
		return nil, err
	}
	if f.Force {
		f.Options = append(f.Options, "--force")
	}
	r := f.in(h, f.Cwd)
	r.mergeStderr = true
	return r.git(ctx, f.words("checkout", strings.Fields(f.Rev)...)...)
}
