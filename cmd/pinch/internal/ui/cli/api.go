package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/ui/api"
)

func apiCommand() command {
	return command{
		name: "api", saltName: "salt-api", kind: config.Master, run: runAPI, serves: true,
		summary: "serve jobs and their history over HTTP",
		example: "pinch api --hash-password\npinch api -l info",
		options: slices.Concat(generalOptions(), rosterOptions(), []option{
			{names: "hash-password", key: "hash_password", help: "read a password, and print its hash for api_users"},
		}),
	}
}

func runAPI(ctx context.Context, in *invocation) error {
	if len(in.words) > 0 {
		return usageErrorf("pinch api takes no arguments; it serves until it is interrupted")
	}
	if in.settings.HashPassword {
		return hashPassword(ctx, in)
	}
	server, err := api.New(ctx, in.config, in.log)
	if err != nil {
		return err
	}
	listener, url, err := server.Listen()
	if err != nil {
		return err
	}
	in.notef("listening on %s", url)
	return server.Serve(listener)
}

func hashPassword(ctx context.Context, in *invocation) (err error) {
	var password string
	if ask := transport.TerminalPrompt(ctx); ask != nil {
		password, err = ask("Password: ", false)
	} else {
		password, err = bufio.NewReader(os.Stdin).ReadString('\n')
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	hash, err := api.HashPassword(strings.TrimRight(password, "\r\n"))
	if err == nil {
		_, err = fmt.Fprintln(in.stdout, hash)
	}
	return err
}
