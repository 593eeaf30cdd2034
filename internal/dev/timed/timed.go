// Package timed gives the programs that tests and tools run a time limit. It touches only those processes.
package timed

import (
	"context"
	"os/exec"
	"time"
)

// outputWait is how long the children of a program that has ended may keep its output open.
const outputWait = 30 * time.Second

// Command is exec.Command for a program that is killed once limit has passed, counted from now.
func Command(limit time.Duration, program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(limit, cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.WaitDelay = outputWait
	return command
}
