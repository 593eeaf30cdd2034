package selinux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/linefile"
	"pinch/executor/internal/manage/place"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

const configFile = "/etc/selinux/config"

type mode string

const (
	enforcing  mode = "Enforcing"
	permissive mode = "Permissive"
	disabled   mode = "Disabled"
)

// UnmarshalArg implements bind.Unmarshaler.
func (m *mode) UnmarshalArg(v value.Value) error {
	switch text := strings.ToLower(value.Str(v)); {
	case strings.HasPrefix(text, "e"), text == "1", text == "on", text == "true":
		*m = enforcing
	case strings.HasPrefix(text, "p"), text == "0", text == "off", text == "false":
		*m = permissive
	case strings.HasPrefix(text, "d"):
		*m = disabled
	default:
		return errors.New("must be enforcing, permissive or disabled")
	}
	return nil
}

func fsPath() string {
	for _, dir := range []string{"/sys/fs/selinux", "/selinux"} {
		if place.IsFile(dir + "/enforce") {
			return dir
		}
	}
	return ""
}

func currentMode() (mode, error) {
	if fsPath() == "" {
		return disabled, nil
	}
	text, err := os.ReadFile(fsPath() + "/enforce")
	if strings.TrimSpace(string(text)) == "0" {
		return permissive, err
	}
	return enforcing, err
}

// setting returns the value of a key in the config file, or "".
func setting(key string) (string, error) {
	config, err := linefile.Open(configFile)
	if err != nil {
		return "", err
	}
	for _, line := range config.Lines {
		if text, ok := strings.CutPrefix(strings.TrimSpace(line), key+"="); ok {
			return strings.TrimSpace(text), nil
		}
	}
	return "", nil
}

func configuredMode() (mode, error) {
	text, err := setting("SELINUX")
	if text == "" {
		return "", err
	}
	return mode(strings.ToUpper(text[:1]) + strings.ToLower(text[1:])), nil
}

// reachable returns how near the running kernel can come to m: only a boot turns SELinux on or off.
func (m mode) reachable(now mode) mode {
	switch {
	case now == disabled:
		return disabled
	case m == disabled:
		return permissive
	}
	return m
}

func needConfig() error {
	if !place.IsFile(configFile) {
		return fault.Missing.Errorf("%s does not exist", configFile)
	}
	return nil
}

func (m mode) set(now mode) error {
	config, err := linefile.Open(configFile)
	if err := cmp.Or(err, needConfig()); err != nil {
		return err
	}
	if m.reachable(now) != now {
		flag := "0"
		if m == enforcing {
			flag = "1"
		}
		if err := os.WriteFile(fsPath()+"/enforce", []byte(flag), 0o644); err != nil {
			return err
		}
	}
	config.Put("SELINUX="+strings.ToLower(string(m)), func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "SELINUX=") })
	return config.Save()
}

// setEnforce sets the mode, now and for the next boot, and returns the one that is then in force.
//
//	selinux.setenforce permissive
type setEnforce struct {
	Mode mode `arg:"mode,required"` // enforcing, permissive or disabled.
}

func (f setEnforce) Run(context.Context, *host.Host) (value.Value, error) {
	now, err := currentMode()
	if err != nil {
		return nil, err
	}
	return string(f.Mode.reachable(now)), f.Mode.set(now)
}

// modeState sets the mode, now and for the next boot. Until that boot, disabled means permissive.
// Where SELinux is disabled, another mode is configured and the state fails until the host has booted.
//
//	enforcing: selinux.mode
//
// Unlike Salt, it does not report disabled as a change on each run until the boot.
type modeState struct {
	Name mode `arg:"name,required"` // enforcing, permissive or disabled.
}

func (s modeState) Plan(context.Context, *host.Host) (state.Plan, error) {
	now, nowErr := currentMode()
	configured, err := configuredMode()
	if err := cmp.Or(nowErr, err); err != nil {
		return state.Plan{}, err
	}
	next := s.Name.reachable(now)
	var unreached error
	if now == disabled && s.Name != disabled {
		unreached = fmt.Errorf("SELinux is disabled, and only a boot can set it to %s mode", s.Name)
	}
	notInstalled := now == disabled && s.Name == disabled && configured == ""
	if notInstalled || next == now && configured == s.Name {
		if now != s.Name {
			return state.Plan{Comment: "SELinux is permissive, and will be disabled by the next boot"}, unreached
		}
		return state.Unchanged("SELinux is already in %s mode", now)
	}
	changes := state.Change(string(now), string(s.Name))
	if next == now {
		changes.Set("old", value.TextOrNone(string(configured)))
	}
	return state.Plan{Steps: []state.Step{{
		Predicted: state.Outcome{Changes: changes, Comment: "SELinux mode is set to be changed to " + string(s.Name)},
		Run: func(context.Context) (state.Outcome, error) {
			if err := s.Name.set(now); err != nil {
				return state.Outcome{}, err
			}
			if unreached != nil {
				return state.Outcome{Changes: changes}, unreached
			}
			return state.Outcome{Changes: changes, Comment: "SELinux has been set to " + string(s.Name) + " mode"}, nil
		},
	}}}, needConfig()
}
