// Package ps has the functions for the machine's processes, and for what they use.
// It reads /proc, /sys and utmp, sends signals, and runs ps, lsof, netstat and ss.
package ps

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"ps.pgrep":                 pgrep{},
	"ps.pkill":                 pkill{},
	"ps.kill_pid":              killPID{},
	"ps.proc_info":             procInfo{},
	"ps.status":                withStatus{},
	"ps.top":                   top{},
	"ps.cpu_percent":           cpuPercent{},
	"ps.cpu_times":             cpuTimes{},
	"ps.boot_time":             bootTime{},
	"ps.get_pid_list":          reading{read: pidList},
	"ps.get_users":             reading{read: logins},
	"ps.num_cpus":              reading{read: cpuCount},
	"ps.virtual_memory":        reading{read: virtualMemory},
	"ps.swap_memory":           reading{read: swapMemory},
	"ps.total_physical_memory": reading{read: totalMemory},
	"ps.disk_partitions":       partitions{},
	"ps.disk_partition_usage":  partitions{withUsage: true},
	"ps.disk_usage":            diskUsage{},
	"ps.disk_io_counters":      diskCounters{},
	"ps.network_io_counters":   networkCounters{},
	"ps.psaux":                 listing{program: "ps"},
	"ps.lsof":                  listing{program: "lsof"},
	"ps.netstat":               listing{program: "netstat"},
	"ps.ss":                    listing{program: "ss"},
}

// States are the states of this package.
var States = host.States{"process.absent": absentState{}}
