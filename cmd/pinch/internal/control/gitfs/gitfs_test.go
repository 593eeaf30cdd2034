package gitfs

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/fileserver"
	"pinch/internal/base/role"
	"pinch/internal/dev/need"
	"pinch/internal/dev/timed"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// makeRepositories writes a and b, each of whose refs has a file w that says which it is.
const makeRepositories = `
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@example.com GIT_COMMITTER_NAME=t GIT_COMMITTER_EMAIL=t@example.com
commit() { mkdir -p sub && echo "$1" >w && echo "$1 sub" >sub/w && git add -A && git commit -qm change; }
branch() { git checkout -qb "$1" master && commit "$2"; }
git init -qb master a && cd a && commit a-master && branch dev a-dev && branch qa a-qa
git tag v1 dev && git tag -am tag qa master && git update-ref refs/pull/7/head dev
git checkout -q --detach master && commit a-loose && git update-ref refs/changes/1 HEAD && git rev-parse HEAD >../loose
cd .. && git init -qb master b && cd b && commit b-master && branch other b-other
cd .. && git init -qb master c && cd c && commit c-pinned && git rev-parse HEAD >../pinned && branch 1.1 c-1.1 && branch 1.10 c-1.10
branch 20240101 c-date && branch pushed c-pushed && git branch "$(cat ../pinned)" && git tag "$(cut -c 1-10 ../pinned)"
cd .. && git clone -q --depth 1 --branch dev "file://$PWD/a" shallow
`

// open returns the trees of a master file, in which $ is dir.
func open(t *testing.T, dir, master string) (*Trees, error) {
	t.Helper()
	own := t.TempDir()
	master = "cachedir: " + dir + "/cache\nfileserver_backend: [gitfs]\n" + strings.ReplaceAll(master, "$", dir)
	if err := os.WriteFile(filepath.Join(own, "master"), []byte(master), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg, err := config.Load(config.Options{Dir: own})
	if err != nil {
		return nil, err
	}
	return New(cfg, cfg.Store(role.Controller), slog.New(slog.DiscardHandler))
}

func repositories(t *testing.T) string {
	need.Program(t, "git")
	dir := t.TempDir()
	command := timed.Command(time.Minute, "sh", "-ec", makeRepositories)
	command.Dir = dir
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return dir
}

// Each saltenv is given with its file w. All but the last three cases are as Salt 3007.1 has them.
func TestWhichCommitASaltenvIs(t *testing.T) {
	dir := repositories(t)
	loose, _ := os.ReadFile(filepath.Join(dir, "loose"))
	for _, c := range [][2]string{
		{"gitfs_remotes: [$/a, $/b]", "base=a-master dev=a-dev other=b-other qa=a-qa v1=a-dev"},
		{"gitfs_remotes: [$/a: [root: sub], $/b]\ngitfs_saltenv_blacklist: [q., 'v*']", "base=a-master sub dev=a-dev sub other=b-other"},
		{
			"gitfs_remotes: [$/a: [base: dev, saltenv: [qa: [ref: v1, root: sub]]], $/b]\ngitfs_saltenv: [dev: [ref: other]]",
			"base=a-dev dev=b-other master=a-master qa=a-dev sub",
		},
		{"gitfs_remotes: [$/a]\ngitfs_ref_types: [tag, branch]", "base=a-master dev=a-dev qa=a-master v1=a-dev"},
		{"gitfs_remotes: [$/b: [fallback: other], $/a]\ngitfs_saltenv_whitelist: [base, 'd*']", "base=b-master dev=b-other"},
		{"gitfs_remotes: [$/b: [all_saltenvs: other], $/a]\ngitfs_saltenv_whitelist: [base, dev]", "base=b-other dev=b-other"},
		{"gitfs_remotes: [$/a]\ngitfs_disable_saltenv_mapping: True\ngitfs_saltenv: [prod: [ref: v1]]", "base=a-master prod=a-dev"},
		{"gitfs_remotes: [$/a: [refspecs: ['+refs/pull/*/head:refs/remotes/origin/pr/*']]]", "pr/7=a-dev"},
		{"gitfs_remotes: [$/shallow: [base: dev, ref_types: [branch]]]", "base=a-dev"},
		{"gitfs_remotes: [$/a: [base: '" + strings.TrimSpace(string(loose)) + "', ref_types: [sha]]]", "base=a-loose"},
	} {
		for range 2 { // The second job finds the cache filled.
			trees, err := open(t, dir, c[0])
			if err != nil {
				t.Fatal(err)
			}
			if got := describe(t, trees); got != c[1] {
				t.Errorf("%s:\n got %s\nwant %s", c[0], got, c[1])
			}
		}
	}
}

func TestWhatLooksLikeANumberOrACommit(t *testing.T) {
	dir := repositories(t)
	pinned, _ := os.ReadFile(filepath.Join(dir, "pinned"))
	id := strings.TrimSpace(string(pinned))
	for settings, want := range map[string]string{
		"base: 1.10":     "base=c-1.10",
		"base: 20240101": "base=c-date",
		"base: master, saltenv: [2.0: [ref: 1.10]]": "2.0=c-1.10 base=c-pinned",
		// A branch has the whole ID for its name, and a tag the first ten digits.
		"base: '" + id + "'":      "base=c-pinned",
		"base: '" + id[:12] + "'": "base=c-pinned",
		"base: '" + id[:10] + "'": id[:10] + " is both a commit of the git remote " + dir + "/c and a branch or tag; write the whole ID of the commit that is meant",
	} {
		for range 2 {
			trees, err := open(t, dir, "gitfs_disable_saltenv_mapping: True\ngitfs_remotes: [$/c: ["+settings+"]]")
			if err != nil {
				t.Fatal(err)
			}
			if got := describe(t, trees); got != want {
				t.Errorf("%s:\n got %s\nwant %s", settings, got, want)
			}
		}
	}
}

func TestALostCommitIsNotOneWithoutATopFile(t *testing.T) {
	dir := repositories(t)
	trees, _ := open(t, dir, "gitfs_remotes: [$/b]")
	describe(t, trees)
	packs, _ := filepath.Glob(filepath.Join(dir, "cache/git/*/git/objects/pack"))
	if len(packs) != 1 || os.RemoveAll(packs[0]) != nil {
		t.Fatalf("cannot remove %v", packs)
	}
	trees, _ = open(t, dir, "gitfs_remotes: [$/b]")
	if with, err := trees.Current.WithFile(t.Context(), []string{"other"}, "w"); len(with) != 1 || err != nil {
		t.Errorf("got %v, %v", with, err)
	}
}

func describe(t *testing.T, trees *Trees) string {
	names, err := trees.Current.Saltenvs(t.Context())
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, name := range names {
		roots, err := trees.Current.Roots(t.Context(), name)
		if err != nil {
			return err.Error()
		}
		_, text, _ := fileserver.NewPrivateOf(name, roots).ReadFile(name, "w")
		parts = append(parts, name+"="+strings.TrimSpace(text))
	}
	return strings.Join(parts, " ")
}

func TestTheACLGoesByTheMountedName(t *testing.T) {
	trees, err := open(t, repositories(t), "gitfs_remotes: [$/a: [mountpoint: salt://m/n]]")
	if err != nil {
		t.Fatal(err)
	}
	server, _ := fileserver.New(fileserver.Config{Backend: trees.Current, ACL: map[string][]string{"m/n/sub": {"db"}, "w": {"nobody"}}})
	for id, want := range map[string]string{"db": "['m/n/sub/w', 'm/n/w']", "web": "['m/n/w']"} {
		entries, err := server.For(id).List(t.Context(), "base")
		files := value.NewList()
		for _, e := range entries {
			if e.Kind == wire.File {
				files.Append(e.Path)
			}
		}
		if got := value.Repr(files); got != want || err != nil {
			t.Errorf("%s sees %s, %v", id, got, err)
		}
	}
}

func TestBadSettingsNameTheirLine(t *testing.T) {
	for master, want := range map[string]string{
		"gitfs_remotes:\n  - /a\n  - /b:\n    - mountpiont: x":             "master:5: gitfs_remotes: /b: unknown argument 'mountpiont'; did you mean mountpoint?",
		"gitfs_remotes:\n  - /a:\n    root: x":                             "master:4: gitfs_remotes: a remote's settings must be indented under its URL, each with a dash",
		"gitfs_remotes:\n  - /a:\n    - root:x":                            `master:4: gitfs_remotes: /a: each setting must be written "- name: value"`,
		"gitfs_remotes: [/a: [root: ../x]]":                                "master:3: gitfs_remotes: /a: root: ../x leads out of the tree",
		"gitfs_remotes: [/a: [saltenv: [dev: [branch: x]]]]":               "master:3: gitfs_remotes: /a: saltenv: dev: unknown argument 'branch'",
		"gitfs_remotes: [/a]\ngitfs_ref_types: [head]":                     "master:3: gitfs_remotes: /a: ref_types: head is none of branch, tag, sha",
		"gitfs_remotes: ['http://token@h/a': [user: u, password: s3cret]]": "master:3: gitfs_remotes: http://h/a: the password would go over plain HTTP; use https, or set insecure_auth: True",
		"gitfs_remotes: [3]":                                               "master:3: gitfs_remotes: each remote must be a URL, or a URL with a list of settings under it",
	} {
		if _, err := open(t, t.TempDir(), master); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", master, err, want)
		}
	}
}
