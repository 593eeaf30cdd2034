package transport

import (
	"context"
	"strings"
	"unicode"
)

// Stage is a step on the way to a running executor.
type Stage string

// The stages, in order.
const (
	StageConfig    Stage = "ssh options"
	StagePreHook   Stage = "pre-hook"
	StageCommand   Stage = "command"
	StageResolve   Stage = "resolve"
	StageConnect   Stage = "connect"
	StageHostKey   Stage = "host key"
	StageLogin     Stage = "login"
	StagePreFlight Stage = "pre-flight"
	StageUpload    Stage = "upload"
	StageSudo      Stage = "sudo"
	StageSu        Stage = "su"
	StageStart     Stage = "start"
)

// IsClosedForNow reports whether a host has said what systemd tells the users that it keeps out around a boot.
func IsClosedForNow(said string) bool {
	return strings.Contains(said, "System is booting up") || strings.Contains(said, "System is going down")
}

type retryKey struct{}

// Retrying marks the context of a login that is tried again, because its host may not have been up.
func Retrying(ctx context.Context) context.Context { return context.WithValue(ctx, retryKey{}, true) }

// IsRetry reports whether Retrying has marked ctx.
func IsRetry(ctx context.Context) bool { return ctx.Value(retryKey{}) != nil }

// Error says at which stage a host could not be reached, and why.
type Error struct {
	Stage Stage
	// Via names the jump host, when the fault was there.
	Via string
	Err error
	// Said is the end of what the host printed.
	Said string
	// Hint tells what to change, when that is known.
	Hint string
	// Unsupported says that this transport cannot do what the host needs, though another may.
	Unsupported bool
	// CutOff says that the stage had begun, but got no verdict.
	CutOff bool
	// WrongPassword says that the host was sent a password, and refused it.
	WrongPassword bool
}

func (e *Error) Error() string {
	text := string(e.Stage) + ": "
	if e.Via != "" {
		text += "jump host " + e.Via + ": "
	}
	text += e.Err.Error()
	if e.Said != "" {
		text += "\nthe host said: " + e.Said
	}
	if e.Hint != "" {
		text += "\nhint: " + e.Hint
	}
	return Printable(text)
}

func (e *Error) Unwrap() error { return e.Err }

// Printable keeps a host from sending control sequences to the user's terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}
