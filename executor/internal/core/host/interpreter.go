package host

import (
	"cmp"

	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

const (
	// DefaultInterpreter is the Python that is used when no setting names one.
	DefaultInterpreter = "python3"
	// platformInterpreter is all the Python that a minimal RHEL 8 has.
	platformInterpreter = "/usr/libexec/platform-python"
)

type pythonSettings struct {
	Python value.Value `setting:"python"`
}

// PythonSetting returns the setting python: the name of an interpreter, False or None.
func (h *Host) PythonSetting() value.Value { return bind.Settings[pythonSettings](h.Opts).Python }

// Interpreter returns the path of the Python that runs a tree's own, or "" if it is not installed.
func (h *Host) Interpreter() string {
	if named, _ := h.PythonSetting().(string); named != "" {
		return proc.Which(named)
	}
	return cmp.Or(proc.Which(DefaultInterpreter), proc.Which(platformInterpreter))
}
