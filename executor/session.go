package executor

import (
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/python"
	"pinch/executor/internal/session"
	"pinch/internal/base/role"
)

type (
	// Session calls functions, renders templates and applies states for one host, in this process.
	Session = session.Session
	// SessionOptions say whom a Session stands for, and what it can reach.
	SessionOptions = session.Options
	// PythonOptions say how a Session runs the tree's own Python.
	PythonOptions = python.Options
	// PythonPool lets many Sessions share the start of one interpreter.
	PythonPool = python.Pool
)

// The roles that a Session can have in the controller's process.
const (
	RoleController = role.Controller
	RoleCheck      = role.Check
)

// NewSession returns a Session. It reads nothing yet.
func NewSession(options SessionOptions) *Session { return session.New(options) }

// These declare the functions and states that a Session is given beside the built-in ones, and in the same way.
type (
	// Functions maps names to tagged structs that have Run(context.Context, *Host) (any, error).
	Functions = host.Functions
	// States maps names to tagged structs that have Plan(context.Context, *Host) (Plan, error).
	States = host.States
	// Host is what those methods are given. Its fields and methods are not part of this package's API.
	Host = host.Host
	// Plan is what a state would do.
	Plan = state.Plan
	// Step is one action of a Plan.
	Step = state.Step
	// Outcome is the changes and the comment of a Step.
	Outcome = state.Outcome
)
