package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/shlex"
)

// checker runs check_cmd on a copy of the new content.
type checker struct {
	commands    []string
	dir, suffix string
}

// run returns the content as the commands left it. The copy is open to its owner
// alone, because the destination may rely on a closed folder.
func (c checker) run(ctx context.Context, h *host.Host, content io.Reader, perms place.Perms) (io.ReadCloser, error) {
	f, err := place.NewScratch(h, c.dir, "pinch-check-", c.suffix)
	if err != nil {
		return nil, fmt.Errorf("Unable to check_cmd file: %w", err)
	}
	defer f.Remove()
	_, err = io.Copy(f, content)
	if err = errors.Join(err, f.Close()); err != nil {
		return nil, err
	}
	if err := perms.WithMode(perms.Mode.Or(0o600)&0o700 | 0o400).Apply(f.Name()); err != nil {
		return nil, err
	}
	for _, command := range c.commands {
		argv, err := shlex.Split(command)
		if err != nil {
			return nil, fmt.Errorf("check_cmd: %w", err)
		}
		result, err := proc.Command{Argv: append(argv, f.Name())}.Run(ctx)
		if err != nil {
			return nil, fmt.Errorf("check_cmd execution failed\n%w", err)
		}
		if result.Retcode != 0 {
			output := strings.TrimSpace(strings.TrimSpace(result.Stdout) + "\n" + result.Stderr)
			return nil, errors.New(strings.TrimSpace("check_cmd execution failed\n" + output))
		}
	}
	// Once it is handed over, its owner could swap the copy for a link.
	return os.OpenFile(f.Name(), os.O_RDONLY|noFollow, 0)
}
