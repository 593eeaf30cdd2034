// Package library holds what pinch's own `salt` package for Python leaves to Go, where no execution function does it.
// Users do not see these functions. It touches nothing.
package library

import (
	"context"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
	"pinch/internal/salt/nested"
)

// Functions are those that Python reaches through api.library.
var Functions = host.Functions{
	"data.traverse": traverse{},
	"yaml.dump":     dumpYAML{},
	"yaml.load":     loadYAML{},
}

// traverse returns a list of the one value at a path, or an empty list if there is none.
type traverse struct {
	host.Pure
	Data value.Value `arg:"data,required"`
	Key  value.Value `arg:"key,required"`
}

func (f traverse) Run(context.Context, *host.Host) (value.Value, error) {
	found, ok := nested.Traverse(f.Data, f.Key, "")
	if !ok {
		return value.NewList(), nil
	}
	return &value.List{Items: []value.Value{found}}, nil
}
