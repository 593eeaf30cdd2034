package extpillar

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/shlex"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/platform/locale"
	"pinch/internal/platform/program"
)

// A command is what cmd_json and cmd_yaml run.
type command struct {
	line     string
	useShell bool
	format   string
	parse    func(string) (value.Value, error)
}

type commandKey struct{ format, argv string }

func (c command) read(ctx context.Context, request Request) (*value.Dict, error) {
	argv, err := c.argv(request.ID)
	if err != nil {
		return nil, err
	}
	key := commandKey{c.format, shlex.Join(argv)}
	data, err := request.commands.Get(ctx, key, func() (*value.Dict, error) { return c.run(ctx, request.Job, argv) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.name(), err)
	}
	return value.DeepCopy(data), nil
}

// name is what messages call the command. Its arguments and variables are left out, since they may hold a token.
func (c command) name() string {
	words, _ := shlex.Split(c.line) // What only a shell can split goes without a name.
	for _, word := range words {
		if !strings.Contains(word, "=") {
			return word
		}
	}
	return "the command"
}

func (c command) argv(id string) ([]string, error) {
	if strings.TrimSpace(c.line) == "" {
		return nil, errors.New("the command is empty")
	}
	line, err := withID(c.line, id)
	if err != nil {
		return nil, err
	}
	if c.useShell {
		return []string{userShell(), "-c", line}, nil
	}
	argv, err := shlex.Split(line)
	if err != nil {
		return nil, fmt.Errorf("the command cannot be split into words: %w", err)
	}
	return argv, nil
}

func (c command) run(ctx context.Context, job *Job, argv []string) (*value.Dict, error) {
	ctx, cancel := program.Within(ctx, job.Timeout, "ext_pillar_timeout")
	defer cancel()
	process := program.Command(ctx, argv[0], argv[1:]...)
	process.Dir = commandFolder()
	process.Env = append(process.Environ(), locale.C...)
	printed, err := program.Output(ctx, process)
	if err != nil {
		return nil, err
	}
	// Salt trims the end, so a block of text that comes last has no final newline.
	printed = strings.TrimRight(printed, " \t\r\n\v\f")
	if printed == "" {
		return nil, errors.New("it printed nothing; for no data, print {}")
	}
	parsed, err := c.parse(printed)
	if err != nil {
		// The parser's own words could quote a secret.
		var place *fault.Fault
		if errors.As(err, &place) && place.Line > 0 {
			return nil, fmt.Errorf("line %d of what it printed is not valid %s", place.Line, c.format)
		}
		return nil, fmt.Errorf("what it printed is not valid %s", c.format)
	}
	data, isDict := parsed.(*value.Dict)
	if !isDict {
		return nil, fmt.Errorf("it must print a mapping, not %s", value.TypeName(parsed))
	}
	return data, nil
}

// commandFolder is where Salt starts a command.
func commandFolder() string {
	home := homedir.Own()
	if info, err := os.Stat(home); err != nil || !info.IsDir() {
		return "/"
	}
	return home
}

// userShell is $SHELL as in Salt, if that is known to read sh and to quote as sh does.
func userShell() string {
	switch shell := os.Getenv("SHELL"); filepath.Base(shell) {
	case "sh", "ash", "dash", "bash", "ksh", "zsh":
		return shell
	}
	return "/bin/sh"
}
