package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/config"
	"pinch/internal/lang/value"
)

// treeSettings say whether the folders of the roots are all that there is to a tree.
type treeSettings struct {
	Remotes   value.Value `setting:"gitfs_remotes"`
	ExtPillar value.Value `setting:"ext_pillar"`
	Top       string      `setting:"state_top"`
}

// findIn returns the first of the names that is in one of the folders, with its folder.
func findIn(folders []string, names ...string) string {
	for _, folder := range folders {
		for _, name := range names {
			if path := filepath.Join(folder, name); exists(path) {
				return path
			}
		}
	}
	return ""
}

func (in *invocation) servesGit() bool {
	return value.Truth(config.Read[treeSettings](in.config).Remotes)
}

func (in *invocation) hasSLS(name string) bool {
	path := strings.ReplaceAll(name, ".", "/")
	return findIn(in.config.FileFolders(), path+".sls", path+"/init.sls") != ""
}

// rootsHint is for a state run whose files are not where pinch looks.
func (in *invocation) rootsHint(call []string) string {
	folders := in.config.FileFolders()
	if in.servesGit() || !appliesTree(call[0]) {
		return ""
	}
	if !slices.ContainsFunc(folders, isFolder) {
		return "no folder of file_roots exists (" + strings.Join(folders, ", ") + "); put the states in ./salt, or set file_roots"
	}
	args := in.request(call).Args
	if len(args.Positional) == 0 || call[0] == "state.highstate" {
		return ""
	}
	for name := range strings.SplitSeq(value.Str(args.Positional[0]), ",") {
		path := strings.ReplaceAll(name, ".", "/")
		if in.hasSLS(name) {
			continue
		} else if file := findIn(folders, path+".yml", path+".yaml", path+"/init.yml", path+"/init.yaml"); file != "" {
			return "the name of a state file ends in .sls: rename " + file
		} else if file := findIn(in.config.PillarFolders(), path+".sls"); file != "" {
			return file + " is pillar, which is data for states; pillar.items shows it"
		}
	}
	return ""
}

// pillarSlip is for a pillar that is empty because its files are not read.
func (in *invocation) pillarSlip() string {
	s, folders := config.Read[treeSettings](in.config), in.config.PillarFolders()
	if value.Truth(s.ExtPillar) || findIn(folders, strings.TrimPrefix(s.Top, "salt://")) != "" {
		return ""
	}
	for _, folder := range folders {
		if files, _ := filepath.Glob(filepath.Join(folder, "*.sls")); len(files) > 0 { // A bad pattern matches nothing.
			name := strings.TrimSuffix(filepath.Base(files[0]), ".sls")
			return fmt.Sprintf("%s has no top file, so no host gets its data; write top.sls there, as in: base: {'*': [%s]}", folder, name)
		}
	}
	return ""
}
