// Package system has the functions and the state for the machine's clock, name and power.
// It sets the clock and the host name, edits the files in /etc that hold the names, and runs hwclock, needs-restarting and shutdown.
package system

import "pinch/executor/internal/core/host"

// States are the states of this package.
var States = host.States{"system.rebooted": rebooted{}}

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"system.get_system_time":      getClock{layout: "03:04:05 PM"},
	"system.get_system_date":      getClock{layout: "Mon 01/02/2006"},
	"system.get_system_date_time": getClock{layout: "2006-01-02 15:04:05"},
	"system.set_system_time":      setTime{},
	"system.set_system_date":      setDate{},
	"system.set_system_date_time": setClock{},
	"system.has_settable_hwclock": hasHardwareClock{},
	"system.get_computer_name":    getName{},
	"system.get_computer_desc":    getName{pretty: true},
	"system.set_computer_name":    setName{},
	"system.set_computer_desc":    setDescription{},
	"system.reboot":               restart,
	"system.shutdown":             shutdown{flag: "-h", program: "poweroff"},
	"system.halt":                 stop{program: "halt"},
	"system.poweroff":             stop{program: "poweroff"},
	"system.init":                 runlevel{},
}
