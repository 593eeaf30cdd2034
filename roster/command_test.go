package roster

import (
	"fmt"
	"strings"
	"testing"

	"pinch/internal/lang/value"
)

func TestCommandEntries(t *testing.T) {
	defaults := value.DictOf("port", 2222, "user", "deploy", "proxy_jump", "gate", "tty", true, "host", "x", "sudo_login", true)
	const besideCommand = "is for SSH, and cannot stand beside command; a host is reached either by SSH or through its command"
	for entry, want := range map[string]string{
		"command: [docker, exec, -i, -u, 1000, 'a b']": "a=docker exec -i -u 1000 'a b'",
		"command: chroot '/srv/a b'":                   "a=chroot '/srv/a b'",
		"command: []\n  tty: false":                    "a=(this machine)",
		"command:":                                     "roster:2: a: command: names no program; " + hintCommandList,
		"command: ''":                                  "roster:2: a: command: names no program; " + hintCommandList,
		"command: ['']":                                "roster:2: a: command: names no program; " + hintCommandList,
		"command: true":                                "roster:2: a: command: names no program; " + hintCommandList,
		"command: cd /srv && chroot .":                 "roster:2: a: command: no shell reads it; " + hintCommandList,
		"command: [chroot, no]":                        "roster:2: a: command: word 2 must be text, not bool; put it in quotes",
		"command: [chroot, ~]":                         "roster:2: a: command: word 2 has no value",
		"command: []\n  host: b":                       "roster:3: a: host: " + besideCommand,
		"priv: key\n  command: []":                     "roster:2: a: priv: " + besideCommand,
		"command: []\n  tty: true":                     "roster:3: a: tty: " + besideCommand,
		"proxy_jump: b\nb: {command: []}":              "a: proxy_jump: b is behind a command, and a jump host needs SSH",
		"sudo: doas":                                   "roster:1: a: sudo_login: doas starts no login shell",
		"sudo_login: true":                             "roster:2: a: sudo_login: needs `sudo: true` or `sudo: su`",
	} {
		folder(t, "roster", "a:\n  "+entry)
		expect(t, Target{Expression: "a"}, want, "roster_defaults", defaults)
	}
	folder(t, "roster", "a: {become_method: su}")
	expect(t, all, "roster:1: a: unknown field \"become_method\"; did you mean `sudo: su` or `sudo: doas`?", "strict", true)
}

func TestAnsibleConnectionsBecomeCommands(t *testing.T) {
	for line, want := range map[string]string{
		"a ansible_connection=ansible.builtin.local ansible_host=127.0.0.1 ansible_user=me": "a=(this machine)",
		"a ansible_connection=docker": "a=docker exec -i a",
		"a ansible_connection=community.docker.docker ansible_host=-x ansible_user=me":                               "a=docker exec -i -u me -- -x",
		"a ansible_connection=docker ansible_docker_extra_args='--context far' ansible_host=b ansible_docker_host=c": "a=docker --context far exec -i c",
		"a ansible_connection=docker ansible_docker_working_dir=/app ansible_docker_privileged=true":                 "a=docker exec -i -w /app --privileged a",
		"a ansible_connection=podman ansible_podman_executable=/opt/podman":                                          "a=/opt/podman exec -i a",
		"a ansible_connection=chroot ansible_host=-x":                                                                "a=chroot ./-x",
		"/srv/images/a ansible_connection=chroot ansible_chroot_exe=arch-chroot":                                     "srv-images-a=arch-chroot /srv/images/a",
		"a ansible_connection=docker ansible_host='{{ b }}'":                                                         "roster:1: a: ansible_host: Ansible's templates are not evaluated; give the value itself",
		"a ansible_connection=docker ansible_docker_extra_env=x":                                                     "roster:1: a: ansible_docker_extra_env is not supported",
	} {
		folder(t, "roster", "[g]\n"+line+"\n[all:vars]\nansible_port=22\nansible_ssh_common_args=-J gate\nansible_private_key_file=key")
		expect(t, Target{Expression: "g"}, strings.Replace(want, "roster:1", "roster:2", 1), "roster", "ansible", "strict", true)
	}
}

// An earlier release passed over these, so they fail only a strict roster.
func TestUnusedBecomeFlagsLeaveTheHostInReach(t *testing.T) {
	folder(t, "roster", "a ansible_become=true ansible_become_flags='-i -E' ansible_become_exe=dzdo")
	if hosts, err := find(t, all, "roster", "ansible"); err != nil || !hosts[0].Sudo || !hosts[0].SudoLogin {
		t.Errorf("got %+v, %v", hosts, err)
	}
}

func TestAnsibleBecomeMethods(t *testing.T) {
	for vars, want := range map[string]string{
		"ansible_become_method=su ansible_become_pass=a ansible_sudo_pass=b":           "su=true login=false :a",
		"ansible_become_method=ansible.builtin.su ansible_su_pass=a ansible_su_user=u": "su=true login=false u:a",
		"ansible_become_method=su ansible_become_flags=- ansible_become_user=u":        "su=true login=true u:",
		"ansible_become_method=su ansible_su_flags=-l":                                 "su=true login=true :",
		"ansible_become_method=su ansible_become_flags='-s /bin/sh'":                   "su=true login=false :",
		"ansible_become_flags=-iH ansible_su_pass=a":                                   "su=false login=true :",
		"ansible_become_flags='-H -S -n'":                                              "su=false login=false :",
		"ansible_become_flags='-i -E'":                                                 `roster:1: a: ansible_become_flags: "-E" has no effect on sudo; for the environment, use set_path or a login`,
		"ansible_become_method=su ansible_become_flags=-i":                             `roster:1: a: ansible_become_flags: "-i" has no effect on su; for the environment, use set_path or a login`,
		"ansible_become_exe='sudo su -'":                                               `roster:1: a: ansible_become_exe: "sudo su -" has no effect, and sudo is run; for a login, use ansible_become_flags`,
		"ansible_become_exe=/usr/local/bin/sudo":                                       "su=false login=false :",
	} {
		folder(t, "roster", "a ansible_become=true "+vars)
		hosts, err := find(t, all, "roster", "ansible", "strict", true)
		got := fmt.Sprint(err)
		if err == nil {
			h := hosts[0]
			got = fmt.Sprintf("su=%v login=%v %s:%s", h.Su, h.SudoLogin, h.SudoUser, h.SudoPasswd)
			if strings.Contains(value.Repr(h.MinionOpts), "pass") {
				t.Errorf("%s: a password goes to the host in %s", vars, value.Repr(h.MinionOpts))
			}
		}
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", vars, got, want)
		}
	}
}
