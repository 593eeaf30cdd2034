// Package cli is the pinch command: flags in, text and an exit status out.
// It touches the terminal, signals, the log file and --out-file, and starts itself again for --async.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/urfave/cli/v2"

	"pinch/internal/base/version"
)

// commands returns the subcommands.
func commands() []command {
	return []command{
		sshCommand(),
		cpCommand(),
		callCommand(),
		checkCommand(),
		diffCommand(),
		runCommand(),
		historyCommand(),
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
	app := &cli.App{
		Name: "pinch", Usage: summary, Description: examples, CustomAppHelpTemplate: withExamples(cli.AppHelpTemplate),
		Version: version.Pinch() + " (Salt " + version.Salt + ")", Writer: stdout, ErrWriter: stderr,
		DisableSliceFlagSeparator: true,
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              func(_ *cli.Context, err error, _ bool) error { return optionBeforeCommand(err, words) },
		Action: func(c *cli.Context) error {
			if c.Args().First() != "" {
				return noSuchCommand(c.Args().Slice())
			}
			return errors.Join(cli.ShowAppHelp(c), &usageError{})
		},
	}
	for _, c := range commands() {
		// Under one of Salt's names, pinch is that command.
		if program == c.saltName {
			words = slices.Insert(words, 0, c.name)
		}
	}
	hint := func() string { return helpTopicHint(words) }
	for _, c := range commands() {
		if program == c.saltName && c.asSalt != nil {
			c = c.asSalt()
		}
		if len(words) > 0 && words[0] == c.name {
			typed := words[1:]
			hint = func() string { return c.whole().lineHint(typed) }
			line, err := c.arrange(typed)
			if err != nil {
				return withHint(err, hint())
			}
			words = append(words[:1:1], line.words()...)
			if line.asksForHelp() {
				defer printHint(stderr, c.helpHint(typed))
			} else {
				// The library's time grows with the square of the number of flags.
				isTyped := func(o option) bool { return line.values(o.name()) != nil }
				c.untyped = slices.DeleteFunc(slices.Clone(c.options), isTyped)
				c.options = slices.DeleteFunc(c.options, func(o option) bool { return !isTyped(o) })
			}
		}
		app.Commands = append(app.Commands, c.build(args, stdout, stderr))
	}
	err := app.RunContext(ctx, append([]string{"pinch"}, words...))
	if _, isUsage := errors.AsType[*usageError](err); isUsage || err != nil && words[0] == "help" {
		return withHint(err, hint())
	}
	return err
}
