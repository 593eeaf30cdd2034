package transport

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"pinch/internal/base/excerpt"
)

// Live is what a raw command reads, and where its output also goes as it comes. Each may be nil.
type Live struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

var errInputOnTerminal = errors.New("--stdin with -r cannot pass a terminal (`tty: True`) byte for byte, so nothing was run\n" +
	"hint: use cmd.run instead of -r")

// rawStderr keeps a raw command's standard error, and passes on what is the command's own.
type rawStderr struct {
	excerpt.Buffer
	watcher io.Writer
	// mark, until it has come, ends sudo's lecture and prompt. before is what may be its start.
	mark, before string
}

func (r *rawStderr) Write(p []byte) (int, error) {
	own := string(p)
	if r.mark != "" {
		seen := r.before + own
		var found bool
		_, own, found = strings.Cut(seen, r.mark)
		r.before = seen[max(len(seen)-len(r.mark), 0):]
		if found {
			r.mark = ""
		}
	}
	_, _ = io.WriteString(r.watcher, own)
	return r.Buffer.Write(p)
}

// feed sends input to the command, and ends it only if all was read. Its error is the input's.
func (e *exchange) feed(input io.Reader) error {
	for buffer := make([]byte, 128<<10); ; {
		n, err := input.Read(buffer)
		_, unread := e.Stdin.Write(buffer[:n]) // A command need not read its input.
		if unread != nil || err == io.EOF {
			e.CloseStdin()
			return nil
		} else if err != nil {
			return fmt.Errorf("the command's input broke off: %w", err)
		}
	}
}
