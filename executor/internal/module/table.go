// Package module lists every function and state. Each of Salt's modules has a
// package below this one, which holds its functions and its states.
package module

import (
	"maps"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/module/acl"
	"pinch/executor/internal/module/aliases"
	"pinch/executor/internal/module/alternatives"
	"pinch/executor/internal/module/apache"
	"pinch/executor/internal/module/archive"
	"pinch/executor/internal/module/cmd"
	"pinch/executor/internal/module/config"
	"pinch/executor/internal/module/cp"
	"pinch/executor/internal/module/cron"
	"pinch/executor/internal/module/daemon"
	"pinch/executor/internal/module/data"
	"pinch/executor/internal/module/debconf"
	"pinch/executor/internal/module/defaults"
	"pinch/executor/internal/module/disk"
	"pinch/executor/internal/module/docker"
	"pinch/executor/internal/module/environ"
	"pinch/executor/internal/module/event"
	"pinch/executor/internal/module/file"
	"pinch/executor/internal/module/firewalld"
	"pinch/executor/internal/module/gem"
	"pinch/executor/internal/module/git"
	"pinch/executor/internal/module/grains"
	"pinch/executor/internal/module/hashutil"
	"pinch/executor/internal/module/hosts"
	"pinch/executor/internal/module/http"
	"pinch/executor/internal/module/ini"
	"pinch/executor/internal/module/iptables"
	"pinch/executor/internal/module/kernel"
	"pinch/executor/internal/module/locale"
	"pinch/executor/internal/module/log"
	"pinch/executor/internal/module/match"
	"pinch/executor/internal/module/mine"
	"pinch/executor/internal/module/modulestate"
	"pinch/executor/internal/module/mount"
	"pinch/executor/internal/module/mysql"
	"pinch/executor/internal/module/network"
	"pinch/executor/internal/module/nftables"
	"pinch/executor/internal/module/npm"
	"pinch/executor/internal/module/pillar"
	"pinch/executor/internal/module/pip"
	"pinch/executor/internal/module/pkg"
	"pinch/executor/internal/module/pkgrepo"
	"pinch/executor/internal/module/postgres"
	"pinch/executor/internal/module/ps"
	"pinch/executor/internal/module/rabbitmq"
	"pinch/executor/internal/module/random"
	"pinch/executor/internal/module/saltcheck"
	"pinch/executor/internal/module/saltutil"
	"pinch/executor/internal/module/sdb"
	"pinch/executor/internal/module/selinux"
	"pinch/executor/internal/module/service"
	"pinch/executor/internal/module/slsutil"
	"pinch/executor/internal/module/ssh"
	"pinch/executor/internal/module/statemod"
	"pinch/executor/internal/module/status"
	"pinch/executor/internal/module/supervisord"
	"pinch/executor/internal/module/sys"
	"pinch/executor/internal/module/system"
	"pinch/executor/internal/module/temp"
	"pinch/executor/internal/module/test"
	"pinch/executor/internal/module/user"
	"pinch/executor/internal/module/vault"
)

// Functions returns every execution function.
func Functions() host.Functions {
	return merged(
		acl.Functions,
		aliases.Functions,
		alternatives.Functions,
		apache.Functions,
		archive.Functions,
		cmd.Functions,
		config.Functions,
		cp.Functions,
		cron.Functions,
		data.Functions,
		debconf.Functions,
		defaults.Functions,
		disk.Functions,
		docker.Functions,
		environ.Functions,
		event.Functions,
		file.Functions,
		firewalld.Functions,
		gem.Functions,
		git.Functions,
		grains.Functions,
		hashutil.Functions,
		hosts.Functions,
		http.Functions,
		ini.Functions,
		iptables.Functions,
		kernel.Functions,
		locale.Functions,
		log.Functions,
		match.Functions,
		mine.Functions,
		mount.Functions,
		mysql.Functions,
		network.Functions,
		nftables.Functions,
		npm.Functions,
		pillar.Functions,
		pip.Functions,
		pkg.Functions,
		pkgrepo.Functions,
		postgres.Functions,
		ps.Functions,
		rabbitmq.Functions,
		random.Functions,
		saltcheck.Functions,
		saltutil.Functions,
		sdb.Functions,
		selinux.Functions,
		service.Functions,
		slsutil.Functions,
		ssh.Functions,
		statemod.Functions,
		status.Functions,
		supervisord.Functions,
		sys.Functions,
		system.Functions,
		temp.Functions,
		test.Functions,
		user.Functions,
		vault.Functions,
	)
}

// States returns every state function.
func States() host.States {
	return merged(
		acl.States,
		aliases.States,
		alternatives.States,
		apache.States,
		archive.States,
		cmd.States,
		cron.States,
		daemon.States,
		debconf.States,
		disk.States,
		docker.States,
		environ.States,
		file.States,
		firewalld.States,
		gem.States,
		git.States,
		grains.States,
		hosts.States,
		http.States,
		ini.States,
		iptables.States,
		kernel.States,
		locale.States,
		modulestate.States,
		mount.States,
		mysql.States,
		nftables.States,
		npm.States,
		pip.States,
		pkg.States,
		pkgrepo.States,
		postgres.States,
		ps.States,
		rabbitmq.States,
		saltutil.States,
		selinux.States,
		service.States,
		ssh.States,
		supervisord.States,
		system.States,
		test.States,
		user.States,
	)
}

func merged[T ~map[string]V, V any](tables ...T) T {
	all := T{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}
