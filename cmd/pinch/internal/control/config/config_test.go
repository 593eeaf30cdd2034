package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// folder makes files, given as name, text, name, text, and enters their folder.
func folder(t *testing.T, files ...string) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(files[i+1]), 0o644))
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	t.Setenv("HOME", filepath.Join(dir, "home"))
	for _, name := range []string{"SALT_CONFIG_DIR", "SALT_SALTFILE", "XDG_CACHE_HOME"} {
		t.Setenv(name, "")
	}
	return dir
}

func load(t *testing.T, options Options) *Config {
	t.Helper()
	c, err := Load(options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// expect compares texts, with dir written as $.
func expect(t *testing.T, dir string, got any, want string) {
	t.Helper()
	if text := strings.ReplaceAll(fmt.Sprint(got), dir, "$"); text != want {
		t.Errorf("\n got %s\nwant %s", text, want)
	}
}

type sample struct {
	User    Setting[string] `setting:"ssh_user"`
	Port    int             `setting:"ssh_port"`
	Timeout time.Duration   `setting:"timeout"`
	URL     string          `setting:"webhook.url"`
	JID     Text            `setting:"jid"`
}

func TestRead(t *testing.T) {
	dir := folder(t, "master", "webhook: {url: nested}\njid: [1]\n")
	c := load(t, Options{Dir: dir})
	s := Read[sample](c)
	expect(t, dir, []any{s.URL, s.JID, s.Timeout, s.User.Given()}, "[nested [1] 5s false]")
	if err := c.Set(s.User.Name, "me"); err != nil {
		t.Fatal(err)
	}
	user := Read[sample](c).User
	expect(t, dir, []any{user.Value, user.Given(), user.OnCommandLine()}, "[me true true]")
}

func TestIncludesMergeWithEachOtherAndReplaceTheMainFile(t *testing.T) {
	dir := folder(t,
		"etc/master", "ssh_user: main\ninclude: [extra, nothing]\nfile_roots: {old: [/old]}\n",
		"etc/master.d/a.conf", "ssh_user: a\nfile_roots: {prod: [/p], base: [/a]}\n",
		"etc/master.d/b.conf", "file_roots: {base: [/b]}\n",
		"etc/master.d/.hidden.conf", "ssh_port: 1\n",
		"etc/extra", "ssh_user: extra\n")
	c := load(t, Options{Dir: "etc"})
	expect(t, dir, []any{c.FileRoots(), Read[sample](c).User.Value, Read[sample](c).Port, Read[sample](c).User.Origin}, "[[{prod [/p]} {base [/a /b]}] extra 0 $/etc/extra:1]")
	expect(t, dir, c.Warnings, "[$/etc/master:2: include nothing matches no files]")
}

func TestValuesAreNormalised(t *testing.T) {
	dir := folder(t, "master", "\ufeffssh_port: '2222'\r\nssh_sudo: 'no'\r\nssh_passwd: 1234\r\nssh_timeout: 1.5\r\nstate_top:\r\n"+
		"ssh_options: A=b\r\nextra_filerefs: a, b\r\nkeep_jobs: 2\r\njinja_trim_blocks: True\r\nenvironment: dev\r\n")
	c := load(t, Options{Dir: dir})
	var got []string
	for name := range strings.FieldsSeq("ssh_port ssh_sudo ssh_passwd ssh_timeout state_top ssh_options extra_filerefs keep_jobs_seconds jinja_sls_env saltenv") {
		got = append(got, value.Repr(c.Opts.At(name)))
	}
	expect(t, dir, got, "[2222 False '1234' 1.5 'top.sls' ['A=b'] ['a', 'b'] 7200 {'trim_blocks': True} 'dev']")
}

func TestPaths(t *testing.T) {
	dir := folder(t, "etc/master", "root_dir: run\ncachedir: /cache\nfile_roots:\n  base: [states, near, formulas/*, missing]\n",
		"states/x", "", "etc/states/x", "", "etc/near/x", "", "formulas/b/x", "", "formulas/a/x", "", "formulas/.git/x", "")
	c := load(t, Options{Dir: "etc"})
	if err := c.Set("timeout", 3); err != nil || Read[sample](c).Timeout != 3*time.Second {
		t.Errorf("Set: %v", err)
	}
	expect(t, dir, []any{c.CacheDir(), c.Opts.At("pki_dir"), c.FileRoots()},
		"[$/run/cache $/run/etc/salt/pki/master [{base [$/states $/etc/near $/formulas/a $/formulas/b $/missing]}]]")
	expect(t, dir, c.Set("ssh_port", "http"), "ssh_port: must be a port number from 1 to 65535")
}

func TestAllFaultsAreReportedWithTheirLines(t *testing.T) {
	dir := folder(t, "master", "ssh_port: x\next_pillar:\n  - git\nfileserver_backend: [roots, hgfs]\nssh_passwd: [secret]\nmaster_tops: {}\n"+
		"ssh_minion_opts: {module_dirs: [m]}\n",
		"master.d/a.conf", "a: 1\n\tb: 2\n", "master.d/b.conf", "- a\n", "master.d/c.conf", "include: c.conf\n")
	_, err := Load(Options{Dir: dir})
	var places []fault.Place
	for _, single := range fault.List(err) {
		places = append(places, fault.Of(single).Place)
	}
	expect(t, dir, places, "[$/master:1 $/master:2 $/master:4 $/master:5 $/master:7 $/master.d/a.conf:2 $/master.d/b.conf:1 $/master.d/c.conf]")
	expect(t, dir, err, `$/master:1: ssh_port: must be a port number from 1 to 65535
$/master:2: ext_pillar: must be a mapping, but is of type str
$/master:4: fileserver_backend: 'hgfs' is not supported; use roots, gitfs, git
$/master:5: ssh_passwd: must be text, but is of type list
$/master:7: ssh_minion_opts: module_dirs: is not supported: only the controller reads it, from the top of its file
$/master.d/a.conf:2: found a tab character that violates indentation (while scanning a plain scalar that starts on line 1); indent with spaces, not tabs
$/master.d/b.conf:1: must be a mapping of settings, each written "key: value", but is of type list
$/master.d/c.conf: include leads back to $/master.d/c.conf`)
}

func TestOnlyNearMissesWarn(t *testing.T) {
	dir := folder(t, "master", "worker_threads: 9\nmy_app: {a: 1}\nfile_root: x\nuser: me\n")
	c := load(t, Options{Dir: dir})
	expect(t, dir, []any{c.Warnings, value.Repr(c.Opts.At("my_app"))}, "[[$/master:3: unknown setting file_root; did you mean file_roots?] {'a': 1}]")
}

func TestTargetOptsHoldNoSecrets(t *testing.T) {
	const text = "ssh_passwd: secret\nroster_defaults: {passwd: secret}\nmine: own\nfailhard: True\nssh_minion_opts: {extra: 1}\n"
	dir := folder(t, "master", text+"returner.pgjsonb.pass: secret\n", "minion", text)
	for kind, want := range map[Kind]string{Master: "[true <nil> 1 false]", Minion: "[true own <nil> false]"} {
		opts := load(t, Options{Dir: dir, Kind: kind}).TargetOpts()
		expect(t, dir, []any{opts.At("failhard"), opts.At("mine"), opts.At("extra"), strings.Contains(value.Repr(opts), "secret")}, want)
	}
}

func TestDiscovery(t *testing.T) {
	dir := folder(t, "roster", "", "a/master", "ssh_user: a\nssh_port: 7\n", "b/master", "", "empty/x", "",
		"Saltfile", "salt-ssh:\n  config_dir: a\n  ssh_user: me\nsalt-run: 3\n")
	c := load(t, Options{})
	expect(t, dir, []any{c.Dir, c.FileRoots(), c.PillarRoots()}, "[$ [{base [$/salt]}] [{base [$/pillar]}]]")
	if mine := strings.HasPrefix(c.CacheDir(), filepath.Join(dir, "home")); mine != (os.Geteuid() != 0) {
		t.Errorf("the cache is in %s", c.CacheDir())
	}

	saltfile, err := LoadSaltfile("", "salt-ssh")
	if err != nil {
		t.Fatal(err)
	}
	c = load(t, Options{Saltfile: saltfile})
	expect(t, dir, []any{c.Dir, Read[sample](c).User.Value, Read[sample](c).Port, c.Warnings}, "[$/a me 7 []]")
	expect(t, dir, load(t, Options{Dir: "b", Saltfile: saltfile}).Dir, "$/b")

	_, err = LoadSaltfile("", "salt-run")
	expect(t, dir, err, "$/Saltfile:4: salt-run: must be a mapping of options, but is of type int")
	_, err = LoadSaltfile("gone", "salt-ssh")
	expect(t, dir, err, "open $/gone: no such file or directory")
	_, err = Load(Options{Dir: "gone"})
	expect(t, dir, err, "the configuration folder gone does not exist or is not a folder")

	t.Chdir("empty")
	found, _, _ := findDir(Options{})
	expect(t, dir, found, "/etc/salt")
}
