// Command echo stands in for the executor. It describes itself in one line and
// then echoes its tunnel, unless its first input is "!", which makes it crash.
package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"syscall"

	"pinch/internal/proto/startup"
)

func main() {
	session, err := startup.Accept(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer session.Cleanup()
	fmt.Println("a stray write")
	cwd, _ := os.Getwd()
	fmt.Fprintf(session.Tunnel, "uid=%d dir=%s umask=%04o cwd=%s path=%s\n", os.Geteuid(), session.WorkDir, syscall.Umask(0), cwd, os.Getenv("PATH"))
	in := bufio.NewReader(session.Tunnel)
	if first, _ := in.Peek(1); string(first) == "!" {
		fmt.Fprintln(os.Stderr, "last words")
		os.Exit(7)
	}
	_, _ = io.Copy(session.Tunnel, in)
}
