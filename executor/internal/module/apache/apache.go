// Package apache manages the Apache HTTP server's modules, sites and password files.
// It runs apachectl, the a2enmod family and htpasswd, and reads /etc/apache2.
package apache

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"apache.a2disconf":          switchItem{kind: confs},
	"apache.a2dismod":           switchItem{kind: mods},
	"apache.a2dissite":          switchItem{kind: sites},
	"apache.a2enconf":           switchItem{kind: confs, enable: true},
	"apache.a2enmod":            switchItem{kind: mods, enable: true},
	"apache.a2ensite":           switchItem{kind: sites, enable: true},
	"apache.check_conf_enabled": checkEnabled{kind: confs},
	"apache.check_mod_enabled":  checkEnabled{kind: mods},
	"apache.check_site_enabled": checkEnabled{kind: sites},
	"apache.config":             config{},
	"apache.directives":         directives{},
	"apache.fullversion":        fullVersion{},
	"apache.modules":            modules{},
	"apache.server_status":      serverStatus{},
	"apache.servermods":         serverMods{},
	"apache.signal":             signal{},
	"apache.useradd":            userAdd{},
	"apache.userdel":            userDel{},
	"apache.version":            version{},
	"apache.vhosts":             vhosts{},
	"webutil.useradd":           userAdd{},
	"webutil.userdel":           userDel{},
	"webutil.verify":            verify{},
}

// States are the states of this package.
var States = host.States{
	"apache.configfile":      configFile{},
	"apache_conf.disabled":   disabled{kind: confs},
	"apache_conf.enabled":    enabled{kind: confs},
	"apache_module.disabled": disabled{kind: mods},
	"apache_module.enabled":  enabled{kind: mods},
	"apache_site.disabled":   disabled{kind: sites},
	"apache_site.enabled":    enabled{kind: sites},
	"webutil.user_absent":    userAbsent{},
	"webutil.user_exists":    userExists{},
}
