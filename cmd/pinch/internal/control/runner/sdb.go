package runner

import (
	"context"
	"errors"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/internal/lang/value"
)

// sdbGet looks up an sdb:// URI with the profiles of the master file.
type sdbGet struct {
	URI string `arg:"uri,required"`
}

func (r sdbGet) run(ctx context.Context, env Env) (value.Value, error) {
	// Only a user of the API has limits on what it sees.
	if env.Sees != nil {
		return nil, &UsageError{errors.New("is not offered over the API, since it reads the controller's environment and secrets")}
	}
	c, err := controller.New(env.Config, env.Log)
	if err != nil {
		return nil, err
	}
	return c.SDBGet(ctx, r.URI)
}
