// Command demo applies the example tree to three SSH servers that it starts on
// loopback: demo PINCH EXAMPLES. It needs no root, and writes only to a temporary folder.
package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"pinch/internal/dev/timed"

	"pinch/internal/dev/sshserver"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: demo PINCH EXAMPLES")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal("demo: ", err)
	}
}

func run(pinch, examples string) error {
	examples, err := filepath.Abs(examples)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "pinch-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	var roster strings.Builder
	for _, id := range []string{"web1", "web2", "db1"} {
		server, err := sshserver.Start(sshserver.Options{Dir: filepath.Join(dir, id)})
		if err != nil {
			return err
		}
		defer server.Close()
		roster.WriteString(server.Roster(id))
	}
	master := fmt.Sprintf("cachedir: %q\nfile_roots: {base: [%q]}\npillar_roots: {base: [%q]}\n",
		filepath.Join(dir, "cache"), filepath.Join(examples, "salt"), filepath.Join(examples, "pillar"))
	for name, text := range map[string]string{"roster": roster.String(), "master": master} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	for _, step := range []struct{ title, words string }{
		{"Preview: nothing is changed", "* state.apply test=True --state-output=terse"},
		{"Apply", "* state.apply --state-output=terse"},
		{"Apply again: nothing is left to do", "* state.apply --state-output=terse"},
		{"What the hosts have now", "web* cmd.run ./site/bin/show"},
	} {
		fmt.Printf("\n== %s\n$ pinch ssh '%s\n", step.title, strings.Replace(step.words, " ", "' ", 1))
		command := timed.Command(5*time.Minute, pinch, append([]string{"ssh", "-c", dir, "--static"}, strings.Fields(step.words)...)...)
		command.Stdout, command.Stderr = os.Stdout, os.Stderr
		started := time.Now()
		if err := command.Run(); err != nil {
			return err
		}
		fmt.Printf("(%v)\n", time.Since(started).Round(time.Millisecond))
	}
	return nil
}
