package config

import (
	"strings"
	"sync"

	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

// keepRefsAsWritten mends the settings that name branches and tags, for which YAML would turn 1.10 into 1.1. text is their file.
func keepRefsAsWritten(settings *value.Dict, text string) {
	verbatim := sync.OnceValue(func() *value.Dict {
		v, _ := yaml.LoadVerbatim(text) // It has been parsed before.
		all, _ := v.(*value.Dict)
		return all
	})
	for _, key := range settings.Keys() {
		name := value.Str(key)
		if name == "saltenv" || name == "pillarenv" || strings.HasPrefix(name, "gitfs_") || strings.HasPrefix(name, "git_pillar_") {
			settings.SetAtLine(key, verbatim().At(key), settings.Line(key))
		}
	}
	for i, entry := range value.OneOrMany(settings.At("ext_pillar")) {
		if sources, _ := entry.(*value.Dict); sources.Has("git") {
			sources.Set("git", value.OneOrMany(verbatim().At("ext_pillar"))[i].(*value.Dict).At("git"))
		}
	}
}
