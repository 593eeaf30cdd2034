package extpillar

import (
	"context"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// cmdJSON runs a command that prints a JSON object.
type cmdJSON struct {
	Command string `arg:"command,required"` // %s stands for the host's ID.
}

// Read uses a shell only under `cmd_safe: False`, as Salt's cmd.run does when another module calls it.
func (c cmdJSON) Read(ctx context.Context, request Request) (*value.Dict, error) {
	if err := request.Role.Reach("ext_pillar cmd_json"); err != nil {
		return nil, err
	}
	safe := request.settings().CmdSafe
	useShell := safe != nil && !bind.Truth(safe)
	return command{line: c.Command, useShell: useShell, format: "JSON", parse: pyjson.Load}.read(ctx, request)
}
