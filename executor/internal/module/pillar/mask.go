package pillar

import (
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/secret"
)

// masking is the argument of Salt 3008, which masks unless it is told not to. pinch masks only when it is told to.
type masking struct {
	// False replaces each value that is not empty by asterisks. What a job has decrypted is masked in its output in any case.
	Unmask bind.Optional[bool] `arg:"unmask"`
}

func (m masking) shown(pillar *value.Dict, err error) (*value.Dict, error) {
	if err != nil || m.Unmask.Or(true) {
		return pillar, err
	}
	return pillar.CopyWith(func(v value.Value) value.Value { return masked(v, 0) }), nil
}

func masked(v value.Value, depth int) value.Value {
	if !value.Truth(v) {
		return v
	}
	if depth >= value.MaxDepth {
		return secret.Mask
	}
	if dict, ok := v.(*value.Dict); ok {
		return dict.CopyWith(func(item value.Value) value.Value { return masked(item, depth+1) })
	}
	items, ok := value.Items(v)
	if !ok {
		return secret.Mask
	}
	list := value.NewList()
	for _, item := range items {
		list.Append(masked(item, depth+1))
	}
	return list
}
