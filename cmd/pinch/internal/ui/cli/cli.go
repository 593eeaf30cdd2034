// Package cli is the pinch command: flags in, text and an exit status out.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/go-multierror"
	"github.com/urfave/cli/v2"

	"pinch/cmd/pinch/internal/report/output"
	"pinch/internal/base/suggest"
	"pinch/internal/base/version"
)

// The exit statuses.
const (
	statusCannotStart = 1
	statusUsage       = 2
	statusChanges     = 3
	statusHostFailed  = 20
	statusInterrupted = 130
)

var errInterrupted = errors.New("interrupted")

// A statusError ends the command with a status other than 1. Without Err, all has been said already.
type statusError struct {
	Status int
	Err    error
}

func (e *statusError) Error() string { return fmt.Sprint(e.Err) }

func usageErrorf(format string, args ...any) error {
	return &statusError{statusUsage, fmt.Errorf(format, args...)}
}

// commands returns the subcommands.
func commands() []command {
	return []command{
		sshCommand(),
		callCommand(),
		checkCommand(),
		runCommand(),
		apiCommand(),
		completionCommand(),
		manCommand(),
	}
}

// Main runs the command line in args, whose first word is the program's name, and returns the exit status.
func Main(args []string, stdout, stderr io.Writer) (status int) {
	ctx, stop := interruptible()
	defer stop()
	defer func() {
		if p := recover(); p != nil {
			status = report(fmt.Errorf("internal error: %v", p), stderr)
		}
	}()
	status = report(run(ctx, args, stdout, stderr), stderr)
	if errors.Is(context.Cause(ctx), errInterrupted) {
		return statusInterrupted
	}
	return status
}

// interruptible ends the context at the first signal, and lets the second end the process.
// A hang-up never does that: a closing terminal may send two.
func interruptible() (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	hangUps := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // As it is under nohup.
		signal.Notify(hangUps, syscall.SIGHUP)
	}
	go func() {
		select {
		case <-signals:
			cancel(errInterrupted)
		case <-hangUps:
			cancel(errInterrupted)
		case <-ctx.Done():
		}
		signal.Stop(signals)
	}()
	return ctx, func() { cancel(nil) }
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	program, words := filepath.Base(args[0]), args[1:]
	if len(words) > 0 && words[0] == completeWord {
		return complete(ctx, words[1:], stdout)
	}
	if slices.Equal(words, []string{"-V"}) {
		words = []string{"--version"}
	}
	byName := map[string]command{}
	app := &cli.App{
		Name: "pinch", Usage: summary, Description: examples, CustomAppHelpTemplate: withExamples(cli.AppHelpTemplate),
		Version: version.Pinch() + " (Salt " + version.Salt + ")", Writer: stdout, ErrWriter: stderr,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              func(_ *cli.Context, err error, _ bool) error { return &statusError{statusUsage, err} },
		Action: func(c *cli.Context) error {
			if name := c.Args().First(); name != "" {
				return usageErrorf("there is no command %q%s", name, suggest.Hint(name, maps.Keys(byName)))
			}
			return errors.Join(cli.ShowAppHelp(c), &statusError{Status: statusUsage})
		},
	}
	for _, c := range commands() {
		// Under one of Salt's names, pinch is that command.
		if program == c.saltName {
			words = slices.Insert(words, 0, c.name)
		}
		byName[c.name] = c
	}
	if len(words) > 0 && byName[words[0]].name != "" {
		arranged, err := byName[words[0]].flagsFirst(words[1:])
		if err != nil {
			return err
		}
		words = append(words[:1:1], arranged...)
	}
	for _, c := range commands() {
		app.Commands = append(app.Commands, c.narrowedTo(words).build(args, stdout, stderr))
	}
	return app.RunContext(ctx, append([]string{"pinch"}, words...))
}

// report is the one place where an error becomes text and an exit status.
func report(err error, stderr io.Writer) int {
	if err == nil {
		return 0
	}
	status := statusCannotStart
	if chosen := new(statusError); errors.As(err, &chosen) {
		status, err = chosen.Status, chosen.Err
	}
	all := multierror.Append(nil, multierror.Flatten(err))
	for _, err := range all.Errors {
		fmt.Fprintln(stderr, "pinch: "+strings.TrimRight(output.Escape(err.Error()), "\n"))
	}
	return status
}
