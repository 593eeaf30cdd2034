package roster

import (
	"bytes"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

var record = flag.Bool("record", false, "record the answers of the ansible-inventory on PATH")

// indentation finds the line breaks within a host's variables.
var indentation = regexp.MustCompile(`\n {13,}`)

// Each archive names its sources in its first line. Its last file is what
// `ansible-inventory --list` of ansible-core 2.20 printed for them.
func TestAgreesWithAnsible(t *testing.T) {
	const answerName = "answer.json"
	dir, _ := filepath.Abs("testdata/ansible")
	paths, _ := filepath.Glob(dir + "/*.txtar")
	if len(paths) == 0 {
		t.Fatal("no test data")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			folder(t)
			for _, file := range archive.Files {
				writeInventoryFile(t, file)
			}
			sources := strings.Fields(string(archive.Comment))
			if *record {
				archive.Files = slices.DeleteFunc(archive.Files, func(file txtar.File) bool { return file.Name == answerName })
				archive.Files = append(archive.Files, txtar.File{Name: answerName, Data: askAnsible(t, sources)})
				if err := os.WriteFile(path, txtar.Format(archive), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			answer, err := pyjson.Load(string(archive.Files[len(archive.Files)-1].Data))
			if err != nil {
				t.Fatal(err)
			}
			compareWithAnsible(t, sources, withoutUnsafeMarks(answer).(*value.Dict))
		})
	}
}

func writeInventoryFile(t *testing.T, file txtar.File) {
	mode := os.FileMode(0o600)
	if bytes.HasPrefix(file.Data, []byte("#!")) {
		mode = 0o700
	}
	_ = os.MkdirAll(filepath.Dir(file.Name), 0o700)
	if err := os.WriteFile(file.Name, file.Data, mode); err != nil {
		t.Fatal(err)
	}
}

func askAnsible(t *testing.T, sources []string) []byte {
	command := exec.Command("ansible-inventory", "--list")
	for _, source := range sources {
		command.Args = append(command.Args, "-i", source)
	}
	var said bytes.Buffer
	command.Stderr = &said
	out, err := command.Output()
	if err != nil {
		t.Fatal(err, &said)
	}
	return append(indentation.ReplaceAll(bytes.TrimSpace(out), nil), '\n')
}

func hostsIn(answer *value.Dict, group string) []string {
	hosts := value.Strings(value.OneOrMany(answer.DictAt(group).At("hosts")))
	for _, child := range value.Strings(value.OneOrMany(answer.DictAt(group).At("children"))) {
		hosts = append(hosts, hostsIn(answer, child)...)
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func compareWithAnsible(t *testing.T, sources []string, answer *value.Dict) {
	r, err := Load(t.Context(), Options{Opts: value.DictOf("roster", "ansible", "roster_file", sources)})
	if err != nil {
		t.Fatal(err)
	}
	for _, group := range value.Strings(answer.Keys()) {
		if _, ok := r.groups[group]; !ok && group != "_meta" {
			t.Errorf("the group %s is missing", group)
		}
	}
	for group, got := range r.groups {
		if want := hostsIn(answer, group); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", group, got, want)
		}
	}
	hosts, err := r.Match(all)
	if err != nil || len(hosts) != len(hostsIn(answer, "all")) {
		t.Fatalf("%d hosts, %v", len(hosts), err)
	}
	for _, host := range hosts {
		got, want := host.MinionOpts, answer.DictAt("_meta").DictAt("hostvars").DictAt(host.ID)
		if host.Port != 0 {
			got.Set("ansible_port", host.Port)
		}
		for _, name := range append(got.Keys(), want.Keys()...) {
			if !value.Equal(got.At(name), want.At(name)) || value.TypeName(got.At(name)) != value.TypeName(want.At(name)) || got.Has(name) != want.Has(name) {
				t.Errorf("%s: %s is %s, want %s", host.ID, name, value.Repr(got.At(name)), value.Repr(want.At(name)))
			}
		}
	}
}

func TestAnsibleConnectionVariables(t *testing.T) {
	folder(t, "roster", `all:
  vars:
    ansible_ssh_user: older-name-wins
    ansible_become_password: !vault secret
    ansible_become_method: pbrun
  hosts:
    plain: {ansible_user: me, ansible_password: !unsafe '{{x', ansible_host: ~, ansible_connection: ansible.builtin.ssh}
    jumps: {ansible_ssh_args: -J gate, ansible_ssh_common_args: -vvv, ansible_password: "{{ vaulted }}"}
    root: {ansible_become: true, ansible_become_method: community.general.doas}
    su: {ansible_become: true}
    templated: {ansible_host: "{{ ip }}"}
    vaulted: {ansible_port: !vault secret}
    windows: {ansible_connection: winrm}
    locked:
`, "host_vars/locked/vault.yml", "$ANSIBLE_VAULT;1.1;AES256\n3030\n")
	var log bytes.Buffer
	r, err := Load(t.Context(), Options{Opts: value.DictOf("roster", "ansible"), Log: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	hosts, err := r.Match(all)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, h := range hosts {
		if h.Unsupported != nil {
			got = append(got, h.Unsupported.Error())
		} else {
			got = append(got, fmt.Sprintf("%s@%s %q %q %v %v", h.User, h.Host, h.Passwd, h.SudoPasswd, h.Doas, h.SSHOptions))
		}
	}
	want := `older-name-wins@jumps "" "" false [ProxyJump=gate LogLevel=debug3]
host_vars/locked/vault.yml: Ansible Vault is not supported; ` + hintAnsibleProgram + `
older-name-wins@plain "{{x" "" false []
older-name-wins@root "" "" true []
roster:10: su: ansible_become_method: "pbrun" is not supported; there are sudo, su and doas
roster:11: templated: ansible_host: Ansible's templates are not evaluated; give the value itself
roster:12: vaulted: ansible_port: Ansible Vault is not supported
roster:13: windows: ansible_connection: "winrm" is not supported; there are ssh, local, docker, podman and chroot`
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), want)
	}
	if strings.Count(log.String(), "going on without that password") != 2 {
		t.Error(&log)
	}
	if _, err := find(t, all, "roster", "ansible", "strict", true); err == nil {
		t.Error("strict accepts hosts that cannot be reached")
	}
}

// Ansible would go on with the hosts above the fault, and without the variables below it.
func TestBrokenFileInAnInventoryFolder(t *testing.T) {
	folder(t, "inv/good", "a", "inv/hosts", "[web]\nb port 22\nc", "inv/more.yml", "all\n  hosts:\n    d:")
	_, err := find(t, all, "roster", "ansible", "roster_file", "inv")
	if said := fmt.Sprint(err); !strings.Contains(said, "inv/hosts:2: expected name=value") || !strings.Contains(said, "inv/more.yml:") {
		t.Error(err)
	}
}
