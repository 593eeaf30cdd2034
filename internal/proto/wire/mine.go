package wire

import (
	"strings"

	"pinch/internal/lang/value"
)

// MineByName makes the result of mine.get from the answers to CallMine. For one name that is a dict
// by host. For a list of names, or several with commas, it is by name and then by host.
func MineByName(fun value.Value, byHost func(name string) (*value.Dict, error)) (value.Value, error) {
	names, byName := strings.Split(strings.Join(value.Strings(value.OneOrMany(fun)), ","), ","), value.NewDict()
	for _, name := range names {
		values, err := byHost(name)
		if err != nil {
			return nil, err
		}
		if values.Len() > 0 {
			byName.Set(name, values)
		}
	}
	if _, isList := value.Items(fun); isList || len(names) > 1 {
		return byName, nil
	}
	return byName.DictAt(names[0]).Copy(), nil
}
