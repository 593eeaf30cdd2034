package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// smallPackages are in Debian 12, and need no others than a fresh host has.
var smallPackages = strings.Fields(`hello tree ed bc dc less time patch unzip ncal figlet pv dos2unix bzip2 xz-utils cpio acl attr psmisc lsof`)

// oneApp is the eight states of one application, in which # is its number.
const oneApp = `
group#: {group.present: [name: team#]}
user#: {user.present: [name: app#, shell: /bin/sh, groups: [team#], require: [group: group#]]}
unit#: {file.managed: [name: /etc/systemd/system/app#.service, source: salt://server/unit, template: jinja, context: {user: app#}]}
config#: {file.managed: [name: /etc/app#.conf, source: salt://server/config, template: jinja, context: {user: app#}, user: app#, mode: 640]}
service#: {service.running: [name: app#, enable: True, watch: [file: unit#, file: config#]]}
cron#: {cron.present: [name: /bin/true app#, user: app#, minute: #]}
key#: {ssh_auth.present: [name: KEY, enc: ssh-ed25519, user: app#, comment: app#]}
command#: {cmd.run: [name: touch /var/lib/app#.ready, unless: test -e /var/lib/app#.ready]}
`

// oneAppByHand does the same in the shell.
const oneAppByHand = `
groupadd team#
useradd -m -s /bin/sh -G team# app#
cat >/etc/systemd/system/app#.service <<END
` + unitFile + `END
echo 'user = app#' >/etc/app#.conf
chown app# /etc/app#.conf
chmod 640 /etc/app#.conf
systemctl enable --now app#
echo '# * * * * /bin/true app#' | crontab -u app# -
install -d -m 700 -o app# -g app# /home/app#/.ssh
echo 'ssh-ed25519 KEY app#' | install -m 600 -o app# -g app# /dev/stdin /home/app#/.ssh/authorized_keys
test -e /var/lib/app#.ready || touch /var/lib/app#.ready
`

const (
	unitFile  = "[Service]\nUser=app#\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"
	publicKey = "AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	apps      = 10
)

// newServer is a rig whose host has cron, and has downloaded the packages. Its roster's `server` has sudo.
func newServer(b *testing.B) *rig {
	r := newRig(b)
	var sls strings.Builder
	for _, name := range smallPackages {
		fmt.Fprintf(&sls, "%s: {pkg.installed: [refresh: False]}\n", name)
	}
	install := "apt-get -q -y install " + strings.Join(smallPackages, " ")
	script := "export DEBIAN_FRONTEND=noninteractive\n" + install + "\n"
	for i := range apps {
		numbered := strings.NewReplacer("#", fmt.Sprint(i), "KEY", publicKey)
		sls.WriteString(numbered.Replace(oneApp))
		script += numbered.Replace(oneAppByHand)
	}
	r.write("salt/server/init.sls", sls.String())
	r.write("salt/server/unit", strings.ReplaceAll(unitFile, "app#", "{{ user }}"))
	r.write("salt/server/config", "user = {{ user }}\n")
	r.write("roster", strings.Replace(r.entry("server", "near"), "{", "{sudo: true, ", 1))
	r.host.WriteFile(b, "/srv/by-hand", script, 0o644)
	r.host.Exec(b, "apt-get -q -y install --no-install-recommends cron; "+install+" --download-only")
	r.run(r.pinch("server", "test.ping"))
	r.host.Exec(b, "sync")
	return r
}

func (r *rig) applyServer() []string { return r.pinch("server", "state.apply", "server") }

func (r *rig) serverByHand() []string {
	login := r.sshTrue("near")
	return append(login[:len(login)-1], "sudo sh -e /srv/by-hand")
}

// onFreshServer times a command on a host of its own, and checks that it has done the work.
func onFreshServer(b *testing.B, command func(*rig) []string) time.Duration {
	r := newServer(b)
	took := r.run(command(r)).elapsed
	r.host.Exec(b, "systemctl is-active app9; systemctl is-enabled app9; crontab -u app9 -l; dpkg -s "+strings.Join(smallPackages, " "))
	r.host.Exec(b, "systemctl stop 'app*'")
	return took
}

// BenchmarkServer sets up a server with 100 states: 20 packages, and ten applications of eight states.
func BenchmarkServer(b *testing.B) {
	b.Run("first-run", func(b *testing.B) {
		const rounds = 5
		var floors, runs []time.Duration
		for range rounds {
			floors = append(floors, onFreshServer(b, (*rig).serverByHand))
			runs = append(runs, onFreshServer(b, (*rig).applyServer))
		}
		slices.Sort(floors)
		slices.Sort(runs)
		report(b, floors[rounds/2], "pinch", runs[rounds/2])
		b.ReportMetric(1.5, "x-limit")
	})
	b.Run("nothing-to-do", func(b *testing.B) {
		r := newServer(b)
		times := r.medians(31, "", r.sshTrue("near"), r.applyServer())
		report(b, times[0], "pinch", times[1])
		b.ReportMetric(1, "x-limit")
	})
}
