package extpillar

import (
	"context"

	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

// cmdYAML runs a shell command that prints a YAML mapping.
type cmdYAML struct {
	Command string `arg:"command,required"` // %s stands for the host's ID.
}

func (c cmdYAML) Read(ctx context.Context, request Request) (*value.Dict, error) {
	if err := request.Role.Reach("ext_pillar cmd_yaml"); err != nil {
		return nil, err
	}
	return command{line: c.Command, useShell: true, format: "YAML", parse: yaml.Load}.read(ctx, request)
}
