package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

// Prompt asks the user one question. The answer is shown as it is typed only with echo.
type Prompt func(question string, echo bool) (string, error)

// TerminalPrompt asks on the terminal until ctx ends. It is nil unless standard
// input and error are both a terminal, so that no question goes unseen.
func TerminalPrompt(ctx context.Context) Prompt {
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	return func(question string, echo bool) (string, error) {
		fd := int(os.Stdin.Fd())
		state, err := term.GetState(fd)
		if err != nil {
			return "", err
		}
		defer func() { _ = term.Restore(fd, state) }()
		fmt.Fprint(os.Stderr, Printable(question))
		var answer []byte
		done := make(chan error, 1)
		go func() {
			var err error
			if echo {
				answer, err = readLine(os.Stdin)
			} else {
				answer, err = term.ReadPassword(fd)
				fmt.Fprintln(os.Stderr)
			}
			done <- err
		}()
		select {
		case err := <-done:
			return string(answer), err
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

func readLine(r io.Reader) ([]byte, error) {
	var line []byte
	for b := []byte{0}; ; line = append(line, b[0]) {
		if _, err := io.ReadFull(r, b); err != nil || b[0] == '\n' {
			return line, err
		}
	}
}

var errNoTerminal = errors.New("there is no terminal to ask on")

// Ask puts one question at a time to the user.
func (s *Shared) Ask(question string, echo bool) (string, error) {
	if s.Prompt == nil {
		return "", errNoTerminal
	}
	s.prompting.Lock()
	defer s.prompting.Unlock()
	return s.Prompt(question, echo)
}
