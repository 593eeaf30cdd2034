package config

import (
	"slices"
	"strings"
	"testing"

	"pinch/internal/base/role"
	"pinch/internal/lang/value"
)

// A setting that is deferred would reach its consumer as a URI.
func TestNoSettingOfOursIsDeferred(t *testing.T) {
	d := repositoryDeclarations(t)
	for _, f := range d.fields {
		isElsewhere := slices.Contains(strings.Fields(setByPinch+" "+onlyOnTargets), f.setting) || slices.Contains(d.optionKeys, f.setting)
		if !isOwn(f.setting) && !isElsewhere {
			t.Errorf("%s: isOwn must know %s", f.place, f.setting)
		}
	}
}

func TestReferencesAreResolvedAndThenChecked(t *testing.T) {
	t.Setenv("PORT", "2222")
	dir := folder(t, "master", "ssh_port: sdb://env/PORT\nssh_passwd: sdb://env/UNSET\nssh_user: sdb://none/x\nroster_defaults: {port: sdb://env/PORT}\n"+
		"returner.pgjsonb: {port: sdb://env/PORT}\nown: [sdb://env/PORT]\n", "master.d/a.conf", "env: {driver: env}\n")
	c := load(t, Options{Dir: dir})
	var got []value.Value
	for _, name := range []string{"ssh_port", "ssh_passwd", "ssh_user", "roster_defaults", "returner.pgjsonb", "own"} {
		got = append(got, c.Opts.At(name))
	}
	expect(t, dir, value.Repr(value.ListOf(got...)), "[2222, '', 'sdb://none/x', {'port': '2222'}, {'port': '2222'}, ['sdb://env/PORT']]")
	expect(t, dir, c.Warnings, "[$/master:2: ssh_passwd: sdb://env/UNSET has no value"+
		" $/master:3: ssh_user: sdb://none/x is taken as text: there is no sdb profile of that name]")
	deferred, err := c.Deferred(t.Context(), c.Store(role.Controller))
	expect(t, dir, []any{value.Repr(deferred), err}, "[{'own': ['2222']} <nil>]")
}

func TestFaultyReferencesNameTheirLines(t *testing.T) {
	t.Setenv("WORD", "word")
	dir := folder(t, "master", `ssh_port: sdb://env/WORD
ssh_timeout: sdb://none/x
saltenv: sdb://env/UNSET
ssh_user: sdb://ring/x
ssh_priv: sdb://loop/x
ssh_passwd: sdb://safe/a/b
env: {driver: env}
ring: {driver: keyring}
loop: {driver: sdb://loop/x}
safe: {driver: vault}
vault: {auth: {token: sdb://safe/a/b}}
`)
	_, err := Load(Options{Dir: dir})
	for _, want := range []string{
		"master:1: ssh_port: must be a port number",
		"master:2: ssh_timeout: sdb://none/x: there is no sdb profile",
		"master:3: saltenv: sdb://env/UNSET has no value",
		`master:4: ssh_user: sdb://ring/x: the sdb driver "keyring" is not supported`,
		"the sdb profiles refer to each other in a loop",
		"master:11: vault: sdb://safe/a/b: Vault's own settings cannot come from Vault",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v\nlacks: %s", err, want)
		}
	}
}

// A server's jobs must each see what the sources hold then.
func TestOnlyOneJobSharesTheStoreOfLoading(t *testing.T) {
	dir := folder(t, "master", "")
	for _, oneJob := range []bool{false, true} {
		c := load(t, Options{Dir: dir, OneJob: oneJob})
		first, second := c.Store(role.Controller), c.Store(role.Controller)
		if (first == second) != oneJob || c.Store(role.Check).Role() != role.Check {
			t.Errorf("OneJob: %t, and the store is shared: %t", oneJob, first == second)
		}
	}
}
