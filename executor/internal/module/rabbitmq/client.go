package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/system/account"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

const (
	ctlProgram     = "rabbitmqctl"
	pluginsProgram = "rabbitmq-plugins"

	// Their exit statuses.
	badData     = 65
	unreachable = 69
)

// client is how the programs are run.
type client struct {
	_     bind.Incomparable
	RunAs string `arg:"runas"` // The system user who runs RabbitMQ's program.
}

func (c client) run(ctx context.Context, input string, argv ...string) (string, error) {
	user := proc.UserFor(ctx, c.RunAs)
	// For root, Debian's wrapper hands the arguments to a shell under su, which would
	// expand the $ and the backslashes of a pattern. For the server's own user it does not.
	asRoot := user == "root" || (user == "" && os.Geteuid() == 0)
	if asRoot && argv[0] == ctlProgram && place.IsFile("/usr/lib/rabbitmq/bin/rabbitmqctl") {
		_, found, err := account.FindUser("rabbitmq")
		if err != nil {
			return "", err
		}
		if found {
			user = "rabbitmq"
		}
	}
	// Under the locale C, Erlang reads its arguments as Latin-1.
	command := proc.Command{Argv: argv, Stdin: strings.NewReader(input), User: user, Dir: "/", KeepLocale: true, Env: []string{"LC_ALL=C.UTF-8"}}
	out, err := command.Output(ctx)
	if exitedWith(err, unreachable) {
		return "", fault.Missing.Errorf("%w", err)
	}
	return strings.TrimSpace(out), err
}

func exitedWith(err error, status int) bool {
	exit, ok := errors.AsType[*proc.ExitError](err)
	return ok && exit.Retcode == status
}

func (c client) ctl(ctx context.Context, args ...string) (string, error) {
	return c.run(ctx, "", append([]string{ctlProgram}, args...)...)
}

// step is the step that runs rabbitmqctl.
func (c client) step(changes *value.Dict, would, did string, args ...string) state.Step {
	return state.Action(changes, would, did, func(ctx context.Context) error {
		_, err := c.ctl(ctx, args...)
		return err
	})
}

// listings holds what each listing printed, since the programs take most of a second to start.
type listings struct{ printed value.Dict }

// read returns what a listing gives as JSON.
func (c client) read(ctx context.Context, h *host.Host, program, command string, args ...string) (value.Value, error) {
	argv := slices.Concat([]string{program, command, "--formatter=json"}, args)
	cache := &host.Cached[listings](h).printed
	key := proc.UserFor(ctx, c.RunAs) + "\x00" + strings.Join(argv, "\x00")
	if !cache.Has(key) {
		out, err := c.run(ctx, "", argv...)
		if err != nil {
			return nil, err
		}
		cache.Set(key, out)
	}
	// Warnings may come first.
	text := cache.StringAt(key)
	for text != "" && text[0] != '[' && text[0] != '{' {
		_, text, _ = strings.Cut(text, "\n")
	}
	data, err := pyjson.Load(text)
	if err != nil {
		return nil, fmt.Errorf("%s %s did not print JSON: %w", program, command, err)
	}
	return data, nil
}

// table returns the rows of a listing of rabbitmqctl, each under the value of one column.
func (c client) table(ctx context.Context, h *host.Host, column, command string, args ...string) (*value.Dict, error) {
	data, err := c.read(ctx, h, ctlProgram, command, args...)
	if err != nil {
		return nil, err
	}
	rows := value.NewDict()
	for _, item := range value.OneOrMany(data) {
		row, _ := item.(*value.Dict)
		if !row.Has(column) {
			return nil, fmt.Errorf("%s %s printed a row without %s: %s", ctlProgram, command, column, value.Repr(item))
		}
		key, _ := row.Delete(column)
		rows.Set(key, row)
	}
	return rows, nil
}

// under returns a program's words under the key that Salt gives them.
func under(key, out string, err error) (value.Value, error) {
	return value.DictOf(key, out), err
}
