package fileclient

import (
	"context"
	"slices"

	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
	"pinch/internal/salt/bind"
)

// SaltenvsWith leaves out the saltenvs that are sure to lack a file, where that is cheaper than to list them.
func (c *Client) SaltenvsWith(ctx context.Context, saltenvs []string, path string) ([]string, error) {
	return c.narrow(ctx, saltenvs, wire.CallSaltenvsWith, path)
}

// SaltenvsOfPython leaves out the branches whose Python the job does not load.
func (c *Client) SaltenvsOfPython(ctx context.Context, saltenvs []string) ([]string, error) {
	return c.narrow(ctx, saltenvs, wire.CallPythonSaltenvs)
}

func (c *Client) narrow(ctx context.Context, saltenvs []string, call string, args ...value.Value) ([]string, error) {
	type options struct {
		Backends []string `setting:"fileserver_backend"`
	}
	usesGit := slices.ContainsFunc(bind.Settings[options](c.opts).Backends, func(name string) bool { return name != "roots" })
	if !usesGit || len(saltenvs) < 2 {
		return saltenvs, nil
	}
	reply, err := c.controller.Call(ctx, call, value.Args{Positional: args})
	kept := value.Strings(value.OneOrMany(reply))
	return slices.DeleteFunc(slices.Clone(saltenvs), func(name string) bool { return !slices.Contains(kept, name) }), err
}
