package python

import (
	"context"
	"errors"
	"fmt"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// Grains implements host.Python. A function that raises loses only its own grains. Without Python, or with
// a part of Salt that pinch lacks, it is an error: a top file would match wrongly, through no fault of the tree's.
func (r *Runtime) Grains(ctx context.Context) (*value.Dict, error) {
	grains := value.NewDict()
	for _, p := range r.plugins(wire.PluginGrains) {
		names, err := r.load(ctx, p)
		if err := r.tolerateGrains(err); err != nil {
			return nil, err
		}
		for _, name := range names {
			function, err := r.describe(ctx, p, name)
			if err == nil {
				var found value.Value
				found, err = function.ask(ctx, "grains", "so_far", grains)
				grains.Update(value.AsDict(found))
			}
			if err := r.tolerateGrains(err); err != nil {
				return nil, err
			}
		}
	}
	return grains, nil
}

func (r *Runtime) tolerateGrains(err error) error {
	switch {
	case err == nil, errors.Is(err, fault.Unavailable) && !errors.As(err, new(involuntary)):
		return nil
	case r.process == nil, errors.As(err, new(unsupported)):
		return fmt.Errorf("the custom grains cannot be collected: %w", err)
	}
	return r.host.Tolerate(fmt.Errorf("some custom grains are left out: %w", err))
}
