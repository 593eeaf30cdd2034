package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"slices"
)

// The kinds of Plugin. In a tree, each is a folder with _ before the name.
const (
	PluginModules   = "modules"
	PluginStates    = "states"
	PluginGrains    = "grains"
	PluginRenderers = "renderers"
	PluginUtils     = "utils"
	PluginPillar    = "pillar"
	PluginRunners   = "runners"
)

// The questions of a PythonRequest. Some are followed by words, with a space before each.
const (
	// AskRuntime gives pinch's own Python, in the Folder.
	AskRuntime = "runtime"
	// AskTree gives the files of the job's Plugins, in the Folder.
	AskTree = "tree"
	// AskTopLevel gives the Names that python_path has at its top. "salt" is among them only if that is Salt.
	AskTopLevel = "top"
	// AskImport, with a dotted name, gives that module of python_path. Names has its file or, for a namespace, its folder and a slash.
	AskImport = "import"
	// AskClaims, with a kind and a module's name or *, gives the Plugins of python_path that may be that module.
	AskClaims = "claims"
	// AskFolder, with the dotted name of a package of python_path, gives the modules directly in it.
	AskFolder = "folder"
)

// MayDefine reports whether the plug-in's text leaves room for a function of this name.
func (p Plugin) MayDefine(function string) bool {
	return p.Open || slices.Contains(p.Functions, function)
}

// Claims returns the full names of the functions that the plug-in may have.
func (p Plugin) Claims() (names []string) {
	for _, module := range p.Modules {
		for _, function := range p.Functions {
			names = append(names, module+"."+function)
		}
	}
	return names
}

// Digest tells one answer from another.
func (a PythonAnswer) Digest() string {
	var e encoder
	e.field(reflect.ValueOf(a))
	sum := sha256.Sum256(e.out)
	return hex.EncodeToString(sum[:])
}

// PythonFiles sorts contents by their paths.
func PythonFiles(contents map[string]string) []PythonFile {
	var files []PythonFile
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		files = append(files, PythonFile{Path: path, Content: contents[path]})
	}
	return files
}

// Marshal encodes a message or, given a pointer to one, a value.
func Marshal(message any) ([]byte, error) {
	var e encoder
	e.field(reflect.Indirect(reflect.ValueOf(message)))
	if e.err == nil && len(e.out) > MaxMessageBytes {
		return nil, ErrTooLarge
	}
	return e.out, e.err
}

// Unmarshal decodes what Marshal gave into what message points to.
func Unmarshal(data []byte, message any) error { return decode(data, message, MaxMessageBytes) }
