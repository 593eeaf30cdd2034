// Package supervisord manages the programs that supervisord runs. It runs only supervisorctl,
// which talks to the daemon, and reads the daemon's configuration file.
package supervisord

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"supervisord.add":         changeGroup{command: "add"},
	"supervisord.custom":      custom{},
	"supervisord.options":     options{},
	"supervisord.remove":      changeGroup{command: "remove"},
	"supervisord.reread":      reread{},
	"supervisord.restart":     control{command: "restart"},
	"supervisord.start":       control{command: "start"},
	"supervisord.status":      status{},
	"supervisord.status_bool": statusBool{},
	"supervisord.status_raw":  statusRaw{},
	"supervisord.stop":        control{command: "stop"},
	"supervisord.update":      update{},
}

// States are the states of this package.
var States = host.States{
	"supervisord.dead":    dead{},
	"supervisord.running": running{},
}
