// Package selinux manages SELinux's mode, booleans, modules and labels.
// It runs semanage, semodule, setsebool and restorecon, reads the store of modules,
// and writes /etc/selinux/config and the kernel's switch for enforcing.
package selinux

import (
	"context"
	"errors"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"selinux.fcontext_add_policy":        fcontextFunction{verb: "add"},
	"selinux.fcontext_apply_policy":      relabelFunction{apply: true},
	"selinux.fcontext_delete_policy":     fcontextFunction{verb: "delete"},
	"selinux.fcontext_get_policy":        fcontextFunction{verb: "get"},
	"selinux.fcontext_policy_is_applied": relabelFunction{},
	"selinux.filetype_id_to_string":      fileTypeName{},
	"selinux.getconfig":                  report{what: "config"},
	"selinux.getenforce":                 report{what: "mode"},
	"selinux.getsebool":                  getBoolean{},
	"selinux.getsemod":                   moduleFunction{verb: "get"},
	"selinux.install_semod":              moduleFunction{verb: "install"},
	"selinux.list_sebool":                report{what: "booleans"},
	"selinux.list_semod":                 report{what: "modules"},
	"selinux.port_add_policy":            portFunction{verb: "add"},
	"selinux.port_delete_policy":         deletePort{},
	"selinux.port_get_policy":            portFunction{verb: "get"},
	"selinux.port_modify_policy":         portFunction{verb: "modify"},
	"selinux.remove_semod":               moduleFunction{verb: "remove"},
	"selinux.selinux_fs_path":            report{what: "path"},
	"selinux.setenforce":                 setEnforce{},
	"selinux.setsebool":                  setBoolean{},
	"selinux.setsebools":                 setBooleans{},
	"selinux.setsemod":                   setModule{},
}

// States are the states of this package.
var States = host.States{
	"selinux.boolean":                 booleanState{},
	"selinux.fcontext_policy_absent":  fcontextState{},
	"selinux.fcontext_policy_applied": relabelState{},
	"selinux.fcontext_policy_present": fcontextState{present: true},
	"selinux.mode":                    modeState{},
	"selinux.module":                  moduleState{},
	"selinux.module_install":          moduleFileState{install: true},
	"selinux.module_remove":           moduleFileState{},
	"selinux.port_policy_absent":      portState{},
	"selinux.port_policy_present":     portState{present: true},
}

// listings are outputs by their command. Each takes a second or more, and trees have dozens of states that need one.
type listings map[string]string

func listing(ctx context.Context, h *host.Host, command string) (string, error) {
	known := host.Cached[listings](h)
	if text, ok := (*known)[command]; ok {
		return text, nil
	}
	text, err := proc.Output(ctx, strings.Fields(command)...)
	if err != nil {
		return "", err
	}
	// Only the list of local entries can be empty. A program that the policy keeps from printing still exits with 0.
	if text == "" && !strings.HasSuffix(command, " -C") {
		return "", errors.New(command + " printed nothing")
	}
	if *known == nil {
		*known = listings{}
	}
	(*known)[command] = text
	return text, nil
}

// commit runs a command that changes the policy.
func commit(ctx context.Context, argv ...string) error {
	_, err := proc.Command{Argv: argv, Transaction: true}.Output(ctx)
	return err
}

// runAll is commit for the functions that answer as cmd.run_all does.
func runAll(ctx context.Context, argv []string) (*value.Dict, error) {
	r, err := proc.Command{Argv: argv, Transaction: true}.Run(ctx)
	return r.Dict(), err
}

// judged marks a result of runAll as unsuccessful if its command was.
func judged(result *value.Dict, err error) (value.Value, error) {
	if err == nil && value.Truth(result.At("retcode")) {
		return host.Unsuccessful(result, errors.New(result.StringAt("stderr")))
	}
	return result, err
}

// report returns the mode now or at the next boot, where SELinux's file system is, or all booleans or modules.
//
//	selinux.getenforce
//
//	selinux.getconfig
//
//	selinux.selinux_fs_path
//
//	selinux.list_sebool
//
//	selinux.list_semod
type report struct{ what string }

func (f report) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	switch f.what {
	case "booleans":
		return readBooleans(ctx, h)
	case "modules":
		return readModules(ctx, h)
	case "config":
		configured, err := configuredMode()
		return value.TextOrNone(string(configured)), err
	case "path":
		return value.TextOrNone(fsPath()), nil
	}
	now, err := currentMode()
	return string(now), err
}
