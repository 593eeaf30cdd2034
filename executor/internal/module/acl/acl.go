// Package acl manages POSIX access control lists. It runs only getfacl and setfacl.
package acl

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"acl.delfacl":   deleteEntry{},
	"acl.getfacl":   get{},
	"acl.modfacl":   modify{},
	"acl.version":   version{},
	"acl.wipefacls": wipe{},
}

// States are the states of this package.
var States = host.States{
	"acl.absent":       absent{},
	"acl.list_absent":  listAbsent{},
	"acl.list_present": listPresent{},
	"acl.present":      present{},
}
