package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
)

func (in *installation) isDownloaded(t target) bool {
	return in.manager.IsDownloaded(t.item.Name, cmp.Or(t.expects, "*"))
}

// planDownload brings the targets into the package manager's cache, and installs nothing.
func (s installedState) planDownload(in *installation) (state.Plan, error) {
	if s.Hold.Set || value.Truth(s.Sources) || value.Truth(s.Verify) {
		return state.Plan{}, errors.New("downloadonly cannot be used with hold, sources or pkg_verify")
	} else if in.manager.Name == "apk" {
		return state.Plan{}, errors.New("'downloadonly' is not supported with apk")
	}
	in.targets = slices.DeleteFunc(in.targets, in.isDownloaded)
	if len(in.targets) == 0 {
		return state.Unchanged("All specified packages are already installed or downloaded")
	}
	changes, names := value.NewDict(), strings.Join(namesOf(in.wanted()), ", ")
	for _, t := range in.targets {
		changes.Set(t.name, value.DictOf("old", "", "new", cmp.Or(t.expects, "downloaded")))
	}
	would, did := "The following packages would be downloaded: "+names, "The following packages were downloaded: "+names
	return state.Do(state.Action(changes, would, did, func(ctx context.Context) error {
		if _, err := in.run(ctx, false, true); err != nil {
			return err
		}
		if in.targets = slices.DeleteFunc(in.targets, in.isDownloaded); len(in.targets) > 0 {
			return fmt.Errorf("%s put no file into /var/cache for: %s", in.manager.Name, summary(in.wanted()))
		}
		return nil
	}))
}
