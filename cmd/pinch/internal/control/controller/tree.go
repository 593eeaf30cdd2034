package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"pinch/cmd/pinch/internal/control/gitfs"
	"pinch/cmd/pinch/internal/control/plugins"
	"pinch/executor"
	"pinch/fileserver"
	"pinch/internal/base/role"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// openFiles sets up the file server and the tree's Python. It reads nothing yet.
func (c *Controller) openFiles() (err error) {
	served := fileserver.Config{
		CacheDir: c.Config.WorkDir(), ACL: map[string][]string{},
		IgnoreGlobs: c.options.IgnoreGlobs, IgnoreRegexes: c.options.IgnoreRegexes,
		IgnoreSymlinks: c.options.IgnoreSymlinks, StopAtSymlinks: !c.options.FollowSymlinks.Value,
		Receive: c.options.Receive, ReceiveMaxBytes: c.options.ReceiveMaxMiB << 20,
	}
	// True is the default too, but only who has written it means to serve more than the roots.
	served.FollowOutside = c.options.FollowSymlinks.Value && c.options.FollowSymlinks.Given()
	for glob, ids := range c.options.FileACL.All() {
		served.ACL[value.Str(glob)] = value.Strings(value.OneOrMany(ids))
	}
	if c.role == role.Check {
		served.CacheDir, served.Receive = "", false
	}
	if c.git, err = gitfs.New(c.Config, c.store, c.Log); err != nil {
		return err
	}
	c.git.Expect(c.options.Saltenv)
	withRoots, gitFirst := c.git.Order()
	if withRoots {
		served.Envs = c.Config.FileRoots()
	}
	if c.git.Serves() {
		served.Backend, served.BackendFirst = c.git.Cached, gitFirst
		cached, err := fileserver.New(served)
		if err != nil {
			return err
		}
		c.cachedPython = plugins.New(c.Config, cached, c.Log, c.git.Named()...)
		served.Backend = c.git.Current
	}
	if c.files, err = fileserver.New(served); err != nil {
		return err
	}
	c.python = plugins.New(c.Config, c.files, c.Log, c.git.Named()...)
	return nil
}

// A tree is what a job is told of the state tree when it starts.
type tree struct {
	saltenvs []string
	python   *plugins.Library
	// cached is set if that was read from commits which this job has not fetched.
	cached []gitfs.Commit
}

// currentTree fetches gitfs_remotes, the first time that it is called.
func (c *Controller) currentTree(ctx context.Context) (tree, error) {
	t, _, err := c.treeOf(ctx, c.git.Current, c.python)
	return t, err
}

// FetchTree fetches gitfs_remotes now, which a job would otherwise do when it first needs a file.
func (c *Controller) FetchTree(ctx context.Context) error {
	_, err := c.currentTree(ctx)
	return c.MaskedError(err)
}

// treeOf also returns the commits whose Python is loaded.
func (c *Controller) treeOf(ctx context.Context, git *gitfs.View, python *plugins.Library) (tree, []gitfs.Commit, error) {
	t := tree{saltenvs: c.files.Saltenvs(), python: python}
	if !c.git.Serves() {
		return t, nil, nil
	}
	names, err := git.Saltenvs(ctx)
	if err != nil {
		return t, nil, err
	}
	inRoots := t.saltenvs
	for _, name := range names {
		if !slices.Contains(inRoots, name) {
			t.saltenvs = append(t.saltenvs, name)
		}
	}
	// The library takes a saltenv that it cannot list for one without Python.
	commits, err := git.Commits(ctx, python.Saltenvs())
	return t, commits, err
}

// treeFor contacts no remote for a request that needs no file.
func (c *Controller) treeFor(ctx context.Context, request Request) (tree, error) {
	if !c.git.Serves() || needsFiles(request) {
		return c.currentTree(ctx)
	}
	t, commits, err := c.treeOf(ctx, c.git.Cached, c.cachedPython)
	t.cached = commits
	if err == nil && strings.HasPrefix(request.Function, "grains.") && (!c.git.IsCached() || t.python.Has(wire.PluginGrains)) {
		return c.currentTree(ctx)
	}
	return t, err
}

var builtInFunctions = sync.OnceValue(executor.FunctionNames)

// readersOfTheTree are the modules whose functions read files or call the tree's Python, whatever their arguments are.
var readersOfTheTree = []string{"cp", "defaults", "mine", "pillar", "saltcheck", "saltutil", "slsutil", "state", "sys"}

// needsFiles reports whether a request is sure to need the tree. Any other may still ask for a file later.
func needsFiles(request Request) bool {
	module, _, _ := strings.Cut(request.Function, ".")
	_, isBuiltIn := slices.BinarySearch(builtInFunctions(), request.Function)
	mayRead := !isBuiltIn || slices.Contains(readersOfTheTree, module)
	if mayRead && !wire.IsCopy(request.Function) {
		return true
	}
	arguments := value.Repr(value.Tuple{value.Tuple(request.Args.Positional), request.Args.Keywords.Copy()})
	return strings.Contains(arguments, "salt://") || request.Args.Keywords.Has("template")
}

// expect reads ahead for the operator's request while the hosts are still logging in: the tree's Python and, for a
// function that is sure to ask for them, the listing of the state tree and what is in git. stop ends that.
func (c *Controller) expect(ctx context.Context, request Request) (stop func()) {
	if request.Raw != "" {
		return func() {}
	}
	saltenv := c.name(request.Args)
	ctx, cancel := context.WithCancel(ctx)
	isState := strings.HasPrefix(request.Function, "state.")
	var ahead sync.WaitGroup
	// Whoever needs any of this gets its error.
	ahead.Go(func() {
		t, err := c.treeFor(ctx, request)
		if err != nil {
			return
		}
		t.python.ReadAhead()
		if isState {
			c.files.ListAhead(cmp.Or(saltenv, "base"))
		}
	})
	if isState || strings.HasPrefix(request.Function, "pillar.") {
		ahead.Go(func() {
			c.fetchPillarAhead(ctx, saltenv, cmp.Or(request.Args.Keywords.StringAt("pillarenv"), c.options.Pillarenv))
		})
	}
	return func() {
		cancel()
		ahead.Wait()
	}
}

// name takes the environments of the operator's command, and returns the job's saltenv. It must not be given what a target has asked for.
func (c *Controller) name(command value.Args) (saltenv string) {
	saltenv = cmp.Or(command.Keywords.StringAt("saltenv"), c.options.Saltenv)
	c.git.Expect(saltenv)
	c.python.Expect(command)
	if c.cachedPython != nil {
		c.cachedPython.Expect(command)
	}
	return saltenv
}

// Files returns the state tree as a host sees it, or as the controller does if id is empty.
func (c *Controller) Files(id string) *fileserver.View {
	if id == "" {
		return c.files.ForController()
	}
	return c.files.For(id)
}

// Commits returns those that the job has used so far, as the history has them.
func (c *Controller) Commits() *value.List { return c.git.Used() }

// saltenvsWith returns the saltenvs that may have a file.
func (c *Controller) saltenvsWith(ctx context.Context, args value.Args) (value.Value, error) {
	if len(args.Positional) != 1 {
		return nil, errors.New("a search of the saltenvs has one argument")
	}
	path := value.Str(args.Positional[0])
	names, err := c.git.Current.Saltenvs(ctx)
	// The answer would tell a host of a file that is hidden from it.
	mayBeHidden := c.options.FileACL.Len() > 0 && path != strings.TrimPrefix(c.options.Top, "salt://")
	if err == nil && !mayBeHidden && !strings.Contains(path, "\n") {
		// base is listed in any case.
		others := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "base" })
		names, err = c.git.Current.WithFile(ctx, others, path)
	}
	return value.ListOf(slices.Concat([]string{"base"}, c.files.Saltenvs(), names)...), err
}

// refuseBranch keeps the controller's own templates from a branch that only a target has named. They may render what they read.
func (c *Controller) refuseBranch(ctx context.Context, saltenv string) error {
	if !c.git.Serves() || c.python.Trusts(saltenv) {
		return nil
	}
	if inGit, err := c.git.Current.Has(ctx, saltenv); !inGit {
		return err
	}
	return fmt.Errorf("the controller reads nothing from git for the saltenv '%s', since neither the command nor the settings name it", saltenv)
}

// refuseMixture is for a job that was given the Python of cached commits, and has then come to need a file.
func (c *Controller) refuseMixture(ctx context.Context, t tree) error {
	current, err := c.git.Current.Commits(ctx, t.python.Saltenvs())
	if err == nil && !slices.Equal(current, t.cached) {
		return errors.New("this job began with the Python of commits that git no longer has at the head, and would now mix them with newer files; run it again")
	}
	return err
}
