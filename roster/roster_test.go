package roster

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// folder writes the files, given as names and contents, into a new current folder.
func folder(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := os.MkdirAll(filepath.Dir(files[i]), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(files[i], []byte(files[i+1]), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

func find(t *testing.T, target Target, opts ...value.Value) ([]Host, error) {
	t.Helper()
	all := value.DictOf("ssh_config_file", "none")
	all.Update(value.DictOf(opts...))
	r, err := Load(t.Context(), Options{Opts: all})
	if err != nil {
		return nil, err
	}
	return r.Match(target)
}

// expect compares the matches, each as "id=user@host:port", or else the error.
func expect(t *testing.T, target Target, want string, opts ...value.Value) []Host {
	t.Helper()
	hosts, err := find(t, target, opts...)
	var got []string
	for _, h := range hosts {
		got = append(got, strings.TrimSuffix(strings.Replace(fmt.Sprintf("%s=%s@%s:%d", h.ID, h.User, h.Host, h.Port), "=@", "=", 1), ":0"))
	}
	if err != nil {
		got = []string{err.Error()}
	}
	if strings.Join(got, " ") != want {
		t.Errorf("%s %q:\n got %s\nwant %s", target.Kind, target.Expression, strings.Join(got, " "), want)
	}
	return hosts
}

var all = Target{Expression: "*"}

func TestFieldsAndDefaults(t *testing.T) {
	folder(t, "roster", `
full:
  host: "[::FFFF:10.1.2.11]"
  port: "2222"
  user: me
  passwd: 1234
  sudo: no
  tty: "yes"
  timeout: 1.5
  cmd_umask: 0027
  thin_dir: /opt/thin/
  ssh_options: ['ProxyCommand="nc %h %p"', "A=1 -o B=2", "ProxyCommand=ssh -o X=1 -W %h:%p b"]
  ssh_pre_flight_args: one "two 2"
  grains: {role: web}
short: db.example.org
7:
`)
	defaults := value.DictOf("user", "deploy", "sudo", true, "grains", value.DictOf("site", "a"))
	hosts := expect(t, all, "7=deploy@7:23 full=me@10.1.2.11:2222 short=deploy@db.example.org:23",
		"roster_defaults", defaults, "ssh_user", "ignored", "ssh_port", 23, "ssh_cli_options", "Top=1")
	full := hosts[1]
	if got := value.Repr(full.Grains) + value.Repr(hosts[2].Grains); got != "{'site': 'a', 'role': 'web'}{'site': 'a'}" {
		t.Error(got)
	}
	full.Grains, full.MinionOpts, full.MineFunctions = nil, nil, nil
	want := Host{
		ID: "full", Source: "roster", Host: "10.1.2.11", Port: 2222, User: "me", Passwd: "1234", TTY: true, Timeout: 1500 * time.Millisecond,
		CmdUmask: "0027", ThinDir: "/opt/thin", PreFlightArgs: []string{"one", "two 2"},
		SSHOptions: []string{"Top=1", "ProxyCommand=nc %h %p", "A=1", "B=2", "ProxyCommand=ssh -o X=1 -W %h:%p b"},
	}
	if !reflect.DeepEqual(full, want) || !hosts[2].Sudo {
		t.Errorf("got  %+v\nwant %+v", full, want)
	}
}

func TestUmaskSpellings(t *testing.T) {
	for given, want := range map[value.Value]string{int64(77): "0077", int64(63): "0077", int64(18): "0022", int64(22): "0022", "0063": "0063", "0o27": "0027", int64(0): "0000"} {
		var h Host
		if err := readUmask(&h, given); err != nil || h.CmdUmask != want {
			t.Errorf("%v gave %q, %v; want %s", given, h.CmdUmask, err, want)
		}
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "web:\n  host: 10.0.0.1\n  port: 2222\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, text := range []string{"\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16, "web: {host: ' 10.0.0.1 ', port: ' 2222'}", "web: 10.0.0.1:2222", "web:\n  host: [::ffff:10.0.0.1] # bare\n  port: 2222"} {
		folder(t, "roster", text)
		expect(t, all, "web=10.0.0.1:2222")
	}
}

func TestFaultsAreReportedTogether(t *testing.T) {
	folder(t, "roster", `a:
  prot: 22
  port: 70000
  password: x
  sudo: hunter2
b:
  host: -oProxyCommand=id
  passwd: [x]
  user: sdb://vault/user
../c: x
d: [1]
`, "twice", "a:\n  port: 1\n  port: 2\n", "flat", "a:\n  host: x\nuser: me\n", "list", "- a\n")
	expect(t, all, `roster:2: a: unknown field "prot"; did you mean port?
roster:3: a: port: "70000" is not a port from 1 to 65535
roster:4: a: unknown field "password"; did you mean passwd?
roster:5: a: sudo: must be true, false, su or doas; a password goes in sudo_passwd, and `+"`sudo_login: true` gives `sudo -i` or `su -`"+`
roster:7: b: host: "-oProxyCommand=id" is not a host name or address
roster:8: b: passwd: must be text, not list; put it in quotes
roster:9: b: user: nothing here looks up an sdb:// value
roster:10: "../c" cannot be a host's ID
roster:11: d: must be a mapping of fields or an address, not list; write each field under it as "host: ADDRESS", with no dash`, "strict", true)
	if _, err := find(t, all, "roster_file", "twice"); err == nil || !strings.HasPrefix(err.Error(), "twice:3: ") || !strings.Contains(err.Error(), "port") {
		t.Error(err)
	}
	expect(t, all, `flat:3: "user" is a field, not a host: indent it under its host`, "roster_file", "flat")
	expect(t, all, "list:1: a roster maps each host's ID to its fields, but this is a list; for an Ansible inventory use --roster=ansible", "roster_file", "list")
	expect(t, all, "roster file gone: no such file or directory", "roster_file", "gone")
	expect(t, all, `roster "ansibel" is not supported (there are ansible, clustershell, dir, exec, flat, scan, sshconfig, sshknownhosts, terraform); did you mean ansible?`, "roster", "ansibel")
}

func TestOwnNotesAreWarnedOf(t *testing.T) {
	folder(t, "roster", "a:\n  datacenter: x\n")
	var log bytes.Buffer
	if _, err := Load(t.Context(), Options{Log: slog.New(slog.NewTextHandler(&log, nil))}); err != nil || !strings.Contains(log.String(), "roster:2: a: unknown field") {
		t.Error(err, &log)
	}
}

func TestFaultsAndWarningsKeepTheirPlaces(t *testing.T) {
	folder(t, "x:y", "a:\n  note: x\n  port: many\n", "inv/hosts", "[web]\nw1 oops\n", "inv/notes", "dear reader\n", "ok/hosts.yml", "all:\n  host: {}\n", "ok/notes", "dear reader\n")
	for _, c := range []struct{ kind, file, want string }{
		{"flat", "x:y", "warning x:y 2, error x:y 3"},
		{"ansible", "inv", "error inv/hosts 2"},
		{"ansible", "inv/notes", "error inv/notes 1"},
		{"ansible", "ok", "warning ok/hosts.yml 2, warning ok/notes 1"},
	} {
		var got []string
		note := func(severity string, err error) {
			for _, single := range fault.List(err) {
				f := fault.Of(single)
				got = append(got, fmt.Sprint(severity, " ", f.File, " ", f.Line))
			}
		}
		r, err := Load(t.Context(), Options{Opts: value.DictOf("roster", c.kind, "roster_file", c.file), Warn: func(err error) { note("warning", err) }})
		if err == nil {
			_, err = r.Match(all)
		}
		note("error", err)
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %q, want %s", c.file, got, c.want)
		}
	}
}

func TestFaultsSpoilOnlyTheirOwnHosts(t *testing.T) {
	folder(t, "roster", "a: {password: x, timeout: 2m}\nb: {port: many}\nc: {proxy_jump: b}\nw: {winrm: true}", "roster.d/a", "", "roster.d/b", "[")
	var log bytes.Buffer
	r, err := Load(t.Context(), Options{Log: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	hosts, err := r.Match(Target{Expression: "[aw]"})
	if err != nil || hosts[0].Timeout != 2*time.Minute || hosts[0].Unsupported != nil || hosts[1].Unsupported == nil {
		t.Errorf("%+v, %v", hosts, err)
	}
	if !strings.Contains(log.String(), "did you mean passwd") || !strings.Contains(log.String(), "roster:2: b: port") {
		t.Error(&log)
	}
	for _, id := range []string{"b", "c"} {
		expect(t, Target{Expression: id}, `roster:2: b: port: "many" is not a port from 1 to 65535`)
	}
	expect(t, Target{Expression: "w"}, "roster:4: w: winrm: is not supported: pinch reaches hosts by SSH, or through a `command`")
	expect(t, Target{Expression: "a"}, "a=a", "roster", "dir")
	if _, err := find(t, all, "roster", "dir"); err == nil || !strings.HasPrefix(err.Error(), "roster.d/b:") {
		t.Error(err)
	}
}

func TestSeveralFilesAndDir(t *testing.T) {
	folder(t, "one", "a: x", "more/two", "b: y", "more/.swp", "\x00", "more/two.orig", "retired: y", "roster.d/web1.bak", "", "again", "\na: z",
		"roster.d/web1", "user: me", "roster.d/web2", "host: 10.0.0.2", "roster.d/web3", "")
	expect(t, all, "a=x b=y", "roster_file", []string{"one", "more"})
	expect(t, all, "b=y", "roster_file", "two", "rosters", []string{"more"})
	expect(t, all, "a=x b=y", "rosters", []string{"one", "more"})
	expect(t, all, `again:2: host "a" is already listed at one:1`, "roster_file", "one,again")
	expect(t, all, "a=x web1=me@web1.example.org web2=10.0.0.2 web3=web3.example.org", "roster", "dir,flat", "roster_file", "one", "roster_domain", "example.org")
}

func TestTargets(t *testing.T) {
	folder(t, "roster", `
web1: {host: 10.1.2.11, grains: {role: web, env: prod}}
web2: {host: "::ffff:10.1.2.12", minion_opts: {grains: {role: web}}}
db1: {host: "fe80::1%eth0"}
`)
	const web1, web2, db1 = "web1=10.1.2.11", "web2=10.1.2.12", "db1=fe80::1%eth0"
	remembered := func(h Host) (*value.Dict, error) {
		return value.DictOf("role", "db", "os", "Debian", "id", "web1", "ipv4", map[string][]string{"db1": {"192.168.0.5"}}[h.ID]), nil
	}
	pillar := func(h Host) (*value.Dict, error) { return value.DictOf("owner", h.ID+"-team"), nil }
	for _, c := range [][3]string{
		{"glob", "web*", web1 + " " + web2}, {"glob", "none*", ""}, {"pcre", `\w+1`, db1 + " " + web1}, {"list", "web2, db1,gone", db1 + " " + web2},
		{"grain", "role:web", web1 + " " + web2}, {"grain", "role:db", db1}, {"grain", "id:web1", web1}, {"grain_pcre", "env:pr.d", web1},
		{"pillar", "owner:db*", db1}, {"ipcidr", "10.1.2.0/24", web1 + " " + web2}, {"ipcidr", "::ffff:10.1.2.11", web1},
		{"ipcidr", "192.168.0.0/16", db1}, {"ipcidr", "fe80::/10", db1}, {"compound", "web* and not G@env:prod", web2},
		{"nodegroup", "listed", db1 + " " + web1}, {"nodegroup", "prod", web1}, {"range", "web[1-5]!web2", web1},
		{"glob", "me@web1", "web1=me@10.1.2.11"}, {"glob", "::ffff:10.1.2.11", web1}, {"glob", "me@new:2222", "new=me@new:2222"},
		{"glob", "me@[::1]:2222", "::1=me@::1:2222"}, {"glob", "10.9.9.9", "10.9.9.9=10.9.9.9"}, {"list", "web1,me@new", "new=me@new " + web1},
	} {
		expect(t, Target{Kind: c[0], Expression: c[1], Grains: remembered, Pillar: pillar}, c[2],
			"ssh_list_nodegroups", value.DictOf("listed", "web1,db1"), "nodegroups", value.DictOf("prod", "G@env:prod"))
	}
}

func TestWithoutARoster(t *testing.T) {
	folder(t, "config", "Host alias\n HostName 10.0.0.1\n")
	expect(t, all, `no host matches "*": there is no roster at roster; name one with --roster-file, or target user@host`)
	expect(t, Target{Expression: "alias"}, "alias=alias", "ssh_config_file", "config")
	for _, name := range []string{"me@one:2222", "me@one", "you@two"} {
		if _, err := find(t, Target{Expression: name}, "ssh_update_roster", true, "ssh_passwd", "secret"); err != nil {
			t.Fatal(err)
		}
	}
	if text, _ := os.ReadFile("roster"); string(text) != "one:\n  host: one\n  user: me\n  port: 2222\ntwo:\n  host: two\n  user: you\n" {
		t.Errorf("the roster holds:\n%s", text)
	}
}

func TestBastionsByID(t *testing.T) {
	folder(t, "roster", "gate: 10.0.0.1\nweb: 10.0.0.2", "loop", "a: {proxy_jump: b}\nb: {proxy_jump: a}")
	hosts := expect(t, all, "gate=10.0.0.1 web=10.0.0.2", "roster_defaults", value.DictOf("proxy_jump", "gate"))
	if hosts[0].Via != nil || hosts[0].ProxyJump != "" || hosts[1].Via.Host != "10.0.0.1" {
		t.Errorf("%+v", hosts)
	}
	expect(t, all, "proxy_jump goes round in a loop: a -> b -> a", "roster_file", "loop")
}

func TestSSHRosters(t *testing.T) {
	folder(t, "config", "Host a b\n User me\nHost b *.x\n Port 2222\n IdentityFile /keys/%h\n",
		"known", "# note\none,10.0.0.1 ssh-ed25519 AAAA\n[two]:2222 ssh-ed25519 AAAA\none ssh-rsa AAAA\n|1|a|b ssh-rsa AAAA\n*.x ssh-rsa AAAA\n@revoked bad ssh-rsa AAAA\n")
	if hosts := expect(t, all, "a=me@a b=me@b:2222", "roster", "sshconfig", "ssh_config_file", "config"); hosts[1].Priv != "/keys/b" {
		t.Error(hosts[1].Priv)
	}
	expect(t, all, "10.0.0.1=10.0.0.1 one=one two:2222=two:2222", "roster", "sshknownhosts", "ssh_known_hosts_file", "known")
}

const (
	iniInventory = `solo.example.org:2200 # a note
[web]
web[01:02] ansible_user=deploy tier="front end"
[db]
db-[a:b] ansible_host=10.0.0.5 ansible_ssh_common_args='-o ProxyCommand="ssh -W %h:%p gate" -4'
[prod:children]
web
db
[prod:vars]
ansible_port = 2222
ansible_become=yes
[db:vars]
ansible_port=5522
[all:vars]
ansible_user=admin
`
	yamlInventory = `all:
  vars: {ansible_user: admin}
  hosts:
    solo.example.org:2200:
  children:
    prod:
      vars: {ansible_port: 2222, ansible_become: yes}
      children:
        web:
          hosts:
            web[01:02]: {ansible_user: deploy, tier: front end}
        db:
          vars: {ansible_port: 5522}
          hosts:
            db-[a:b]:
              ansible_host: 10.0.0.5
              ansible_ssh_common_args: -o ProxyCommand="ssh -W %h:%p gate" -4
`
)

func TestAnsible(t *testing.T) {
	for _, text := range []string{iniInventory, yamlInventory} {
		folder(t, "roster", text, "group_vars/web.yml", "ansible_port: 2223\nansible_user: loses", "host_vars/web02/main.yml", "ansible_user: wins")
		const db, web = "db-a=admin@10.0.0.5:5522 db-b=admin@10.0.0.5:5522", "web01=deploy@web01:2223 web02=wins@web02:2223"
		hosts := expect(t, all, db+" solo.example.org=admin@solo.example.org:2200 "+web, "roster", "ansible")
		if got := fmt.Sprint(hosts[0].SSHOptions, hosts[2].Sudo, hosts[3].Sudo, value.Repr(hosts[3].MinionOpts)); got != "[ProxyCommand=ssh -W %h:%p gate AddressFamily=inet] false true{'tier': 'front end'}" {
			t.Error(got)
		}
		expect(t, Target{Expression: "prod"}, db+" "+web, "roster", "ansible")
		expect(t, Target{Kind: "nodegroup", Expression: "db"}, db, "roster", "ansible")
		expect(t, Target{Kind: "compound", Expression: "N@prod and not N@db"}, web, "roster", "ansible")
	}
	for text, want := range map[string]string{
		"[a:children]\nb\n[b:children]\na": `the inventory's groups form a loop at or above "a"`,
		"[a]\nweb[1:999999]":               `roster:2: in "web[1:999999]": the range from 1 to 999999 runs backwards or has more than 65536 items`,
		"[a:var]":                          "roster:1: a section is [group], [group:vars] or [group:children], not [a:var]",
		"a ansible_user='{{ me }}'":        "roster:1: a: ansible_user: Ansible's templates are not evaluated; give the value itself",
		"a ansible_connection=winrm":       `roster:1: a: ansible_connection: "winrm" is not supported; there are ssh, local, docker, podman and chroot`,
		"all:\n  host:\n    a:":            `roster:2: group all: unknown key "host"; did you mean hosts?`,
	} {
		folder(t, "roster", text)
		expect(t, all, want, "roster", "ansible", "strict", true)
	}
	folder(t, "roster", "localhost ansible_connection=local\n[web]\nweb1")
	expect(t, Target{Expression: "web"}, "web1=web1", "roster", "ansible")
}

func TestPrograms(t *testing.T) {
	folder(t, "roster", "#!/bin/sh\necho '{\"a\": {\"host\": \"x\", \"port\": 23}}'",
		"meta", "#!/bin/sh\necho '{\"web\": {\"hosts\": [\"a\"], \"vars\": {\"ansible_port\": 24}}, \"_meta\": {\"hostvars\": {\"a\": {\"ansible_host\": \"y\"}}}}'",
		"old", "#!/bin/sh\nif [ $1 = --list ]; then echo '{\"web\": [\"a\"]}'; else echo '{\"ansible_host\": \"z\"}'; fi",
		"fails", "#!/bin/sh\necho '{}'; echo no token >&2; exit 3")
	expect(t, all, "a=x:23")
	expect(t, Target{Expression: "web"}, "a=y:24", "roster", "exec", "roster_file", "meta")
	expect(t, all, "a=z", "roster", "ansible", "roster_file", "old")
	expect(t, all, "fails: exit status 3: no token", "roster_file", "fails")
}

const terraformState = `{"version": 4, "resources": [{"type": "aws_instance", "instances": [{"attributes": {"id": "i-1"}}]},
 {"type": "salt_host", "instances": [{"attributes": {"salt_id": "a", "host": "10.0.0.1", "user": "me", "port": null, "passwd": ""}},
  {"attributes": {"salt_id": "b", "host": "10.0.0.2", "port": 2222}},
  {"deposed": "00000001", "attributes": {"salt_id": "b", "host": "10.0.0.9"}}]}]}`

func TestTerraform(t *testing.T) {
	folder(t, "terraform.tfstate", terraformState, "other", "{}", "old", `{"modules": [{"resources": {"salt_host.c": {"type": "salt_host",
		"primary": {"attributes": {"salt_id": "c", "host": "x", "port": "23", "sudo": "false", "minion_opts.%": "1", "minion_opts.k": "v"}}}}}]}`)
	expect(t, all, "a=me@10.0.0.1 b=10.0.0.2:2222", "roster", "terraform")
	if c := expect(t, all, "c=x:23", "roster", "terraform", "roster_file", "old")[0]; c.Sudo || value.Repr(c.MinionOpts) != "{'k': 'v'}" {
		t.Errorf("%+v", c)
	}
	expect(t, all, "other: is not a Terraform state: it has neither resources nor modules", "roster", "terraform", "roster_file", "other")
}

func TestNodeSetsAndScan(t *testing.T) {
	folder(t)
	for expression, want := range map[string]string{
		"n[08-12/2,20],db": "db=db n08=n08 n10=n10 n12=n12 n20=n20", "r[1-2]n[1-2]&r2n[1-9]": "r2n1=r2n1 r2n2=r2n2",
		"n[1-3]^n[3-4]!n1": "n2=n2 n4=n4", "n[1-": `"n[1-" has an unmatched bracket`,
	} {
		expect(t, Target{Expression: expression}, want, "roster", "clustershell")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	port := listener.Addr().(*net.TCPAddr).Port
	expect(t, Target{Expression: "127.0.0.0/30"}, fmt.Sprint("127.0.0.1=127.0.0.1:", port), "roster", "scan", "ssh_scan_ports", port)
	expect(t, Target{Expression: "127.0.0.0/8"}, "127.0.0.0/8 has more than the 65536 addresses that a scan may try", "roster", "scan", "ssh_scan_ports", port)
}
