package extpillar

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pinch/internal/lang/value"
)

func (f *fixture) stack(id string) string { return f.read("stack", id, value.ArgsOf("s/stack.cfg")) }

func TestStackRefusesAnIDThatCouldNameAnotherHostsFile(t *testing.T) {
	f := newFixture(t, "s/stack.cfg", "minions/{{ minion_id }}.yml", "s/minions/db.yml", "secret: 1", "s/minions/a b.yml", "own: 1")
	for _, id := range []string{"*", "d?", "[d]b", "../minions/db", "./db", "..", "x\nminions", "x\u2028y", "db ", "db.yml #"} {
		wantPrefix(t, id, f.stack(id), "error: the host's ID "+strconv.Quote(id)+" is refused")
	}
	wantPrefix(t, "a b", f.stack("a b"), "{'own': 1}")
	wantPrefix(t, "x;touch f", f.stack("x;touch f"), "{}")
}

func TestAGrainCannotLeaveItsEntry(t *testing.T) {
	const byRole = "roles/{{ __grains__.role }}.yml"
	for _, c := range []struct{ config, role, want string }{
		{byRole, "web", "{'web': 1}"},
		{byRole, "../minions/db", `error: $/s/stack.cfg: the entry "roles/../minions/db.yml" is refused`},
		{byRole, "x\nminions/db", `error: $/s/stack.cfg: an expression or an include writes several lines, and the grain "role"`},
		{"roles/{{ __grains__.role.split(',')[1] | lower }}.yml", "a,X\x1cMINIONS/DB,b", "error: $/s/stack.cfg: an expression or an include"},
		{"- {{ __grains__.role }}/web.yml", "minions/db.yml #", "error: $/s/stack.cfg: an expression writes a '#'"},
		{"{{ __grains__.role }}.yml", "$/outside", `error: $/s/stack.cfg: the entry "$/outside.yml" is outside the config's folder`},
		{"{% include 'roles/' ~ __grains__.role %}", "../minions/db.yml", "error: $/s/stack.cfg:1: template 'roles/../minions/db.yml' not found"},
		{"roles/web.yml\nabsent.yml", "lines that\nare not used", "{'web': 1}"},
		{"{{ ['absent.yml', 'roles/web.yml'] | join('\\n') }}", "web", "{'web': 1}"},
	} {
		f := newFixture(t, "s/stack.cfg", c.config, "s/roles/web.yml", "web: 1", "s/minions/db.yml", "secret: 1", "outside.yml", "secret: 1")
		f.grains.Set("role", strings.ReplaceAll(c.role, "$", f.dir))
		wantPrefix(t, c.role, f.stack("web"), c.want)
	}
}

func TestWhatElseAHostSendsCannotLeaveItsPlace(t *testing.T) {
	f := newFixture(t, "s/stack.cfg", "roles/{{ pillar.role }}.yml", "s/minions/db.yml", "secret: 1")
	f.pillar = value.DictOf("role", "x\nminions/db")
	wantPrefix(t, "pillar=", f.stack("web"), "error: $/s/stack.cfg: an expression or an include writes several lines, and the job's pillar=")
	f.opts.Set("pillarenv", "../s")
	byEnv := value.Args{}.With("opts:pillarenv", value.DictOf("__env__", f.path("s/__env__/stack.cfg")))
	wantPrefix(t, "pillarenv", f.read("stack", "web", byEnv), `error: 'opts:pillarenv': the environment "../s" cannot stand for __env__`)
}

func TestStackSaysWhatIsWrongAndWhere(t *testing.T) {
	for _, c := range []struct{ config, data, want string }{
		{"a.yml", "{% set x = 1 -%}\n\n\na: {{ x }}\nb: c: d\n", "error: $/s/a.yml:5: invalid YAML"},
		{"a.yml", "a: 1\nb: {{ no.such }}", "error: $/s/a.yml:2: "},
		{"a.yml", "a: {{ 'x' | regex_escape }}", "error: $/s/a.yml:1: "},
		{"a.yml", "a: 1\n__: merge", "error: $/s/a.yml:2: unknown strategy 'merge'; use merge-last"},
		{"a.yml\na.yml", "a:\n- __: first", "error: $/s/a.yml:2: unknown strategy 'first'"},
		{"a.yml", "[1]", "error: $/s/a.yml: stack takes nothing from this file: it holds a list"},
		{"a.yml", "a: \xe9", "error: $/s/a.yml: it is not text in UTF-8"},
		{"a\x00.\x00", "", "error: $/s/stack.cfg: it is not text in UTF-8"},
		{"a.yml ", "", `error: $/s/stack.cfg: the entry "a.yml " matches no file: the blanks`},
		{"- *.yml", "", `error: $/s/stack.cfg: the entry "- *.yml" matches no file: the config as a whole`},
		{"- a.yml\n-", "", "error: $/s/stack.cfg: an entry must be a path"},
		{"fold*", "", "error: $/s/folder: it is not a regular file"},
		{"broken", "", "error: $/s/broken: it is a link to nothing"},
		{"../s/a.yml\n../outside.yml", "", `error: $/s/stack.cfg: the entry "../outside.yml" is outside`},
	} {
		f := newFixture(t, "s/stack.cfg", c.config, "s/a.yml", c.data, "s/folder/x", "", "outside.yml", "")
		f.check(os.Symlink("absent", f.path("s/broken")))
		wantPrefix(t, c.config+" "+c.data, f.stack("web"), c.want)
	}
}

func TestStackRefusesBadSettings(t *testing.T) {
	f := newFixture(t)
	f.grains.Set("roles", value.ListOf("web"))
	for want, args := range map[string]value.Args{
		"error: it names no config file":                    {},
		"error: 'grain:os': a matcher must start with":      value.Args{}.With("grain:os", value.NewDict()),
		"error: 'grains:os': it must map values":            value.Args{}.With("grains:os", "a.cfg"),
		"error: 'grains:roles': the host's value is a list": value.Args{}.With("grains:roles", value.DictOf("web", "a.cfg")),
	} {
		wantPrefix(t, "settings", f.read("stack", "web", args), want)
	}
}

func TestStackReadsFilesAsWindowsSavesThem(t *testing.T) {
	f := newFixture(t, "s/stack.cfg", "\ufeffa.yml\r\nb.yml\r\n", "s/a.yml", "\ufeff{% set n = 1 %}a: |\r\n  x\r\nn: {{ n }}\r\n", "s/b.yml", "\ufeffb: 2")
	wantPrefix(t, "BOM and CRLF", f.stack("web"), `{'a': 'x\n', 'n': 1, 'b': 2}`)
}

func TestHostsShareFilesButNotData(t *testing.T) {
	f := newFixture(t, "s/stack.cfg", "*.yml", "s/a.yml", "ids: {all: []}", "s/b.yml", "{% do stack.ids.all.append(minion_id) %}")
	wantPrefix(t, "first", f.stack("first"), "{'ids': {'all': ['first']}}")
	f.write("s/a.yml", "changed: 1")
	f.write("s/c.yml", "added: 1")
	var hosts sync.WaitGroup
	for i := range 8 {
		id := "web" + strconv.Itoa(i)
		hosts.Go(func() { wantPrefix(t, id, f.stack(id), "{'ids': {'all': ['"+id+"']}}") })
	}
	hosts.Wait()
}
