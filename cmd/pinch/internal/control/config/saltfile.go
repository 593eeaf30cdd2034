package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
)

// Saltfile is one command's section of a Saltfile.
type Saltfile struct {
	Path   string      // Absolute; empty when there is no Saltfile.
	Values *value.Dict // By the names of Salt's options, each with its line.

	section  string
	warnings []error
}

// LoadSaltfile reads a section, such as "salt-ssh", of the Saltfile at path,
// else at $SALT_SALTFILE, else ./Saltfile, else ~/.salt/Saltfile. Only one that
// was asked for must exist. Paths in it start in the current folder, as in Salt.
func LoadSaltfile(path, section string) (*Saltfile, error) {
	path = cmp.Or(path, os.Getenv("SALT_SALTFILE"))
	for _, usual := range []string{"Saltfile", homedir.ExpandLikeSSH("~/.salt/Saltfile")} {
		if path == "" && isFile(usual) {
			path = usual
		}
	}
	if path == "" {
		return &Saltfile{Values: value.NewDict()}, nil
	}
	path, err := filepath.Abs(homedir.ExpandLikeSSH(path))
	if err != nil {
		return nil, err
	}
	sections, err := readMapping(path)
	if err != nil {
		return nil, err
	}
	given := sections.At(section)
	values, isDict := given.(*value.Dict)
	if given != nil && !isDict {
		return nil, fault.Place{File: path, Line: sections.Line(section)}.Errorf("%s: %w", section, mustBe("a mapping of options", given))
	}
	return &Saltfile{Path: path, Values: values.Copy(), section: section, warnings: strayKeys(path, sections, section)}, nil
}

// strayKeys finds what was meant for a section, and is not read because it stands outside it.
func strayKeys(path string, sections *value.Dict, section string) (warnings []error) {
	programs := strings.Fields("salt salt-ssh salt-call salt-run salt-api salt-cp salt-key salt-cloud salt-master salt-minion salt-proxy salt-syndic spm")
	if sections.At(section) != nil {
		return nil
	}
	for key := range sections.All() {
		name, where := value.Str(key), fault.Place{File: path, Line: sections.Line(key)}
		_, isSetting := keysByName()[name]
		switch {
		case slices.Contains(programs, name):
		case isSetting || name == "config_dir":
			warnings = append(warnings, where.Errorf("%s is in no section, and has no effect", name).WithHint("indent it under "+section+":"))
		case strings.HasPrefix(name, "pinch") || suggest.Closest(name, slices.Values(programs)) == section:
			warnings = append(warnings, where.Errorf("the section %s is not read", name).WithHint("this command reads "+section))
		}
	}
	return warnings
}
