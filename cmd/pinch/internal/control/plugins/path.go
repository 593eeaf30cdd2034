package plugins

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"pinch/internal/proto/wire"
)

// guessBytes bounds what is sent along with an import, because that is likely to import it.
const guessBytes = 4 << 20

// packageData are the only files other than Python that a package brings along. Salt and certifi read them when they are imported.
var packageData = []string{"_version.txt", "VERSION", "cacert.pem"}

// needMaster are Salt's modules that work only with its daemons or its own state compiler. They would answer for an empty one.
var needMaster = map[string][]string{
	wire.PluginModules:   strings.Fields("beacons cp event mine pillar publish saltutil schedule state sysmod"),
	wire.PluginStates:    strings.Fields("beacon event module saltmod saltutil schedule"),
	wire.PluginRenderers: strings.Fields("pydsl pyobjects stateconf"),
}

// pythonPath answers from the folders of the setting python_path, as Python would import from them.
type pythonPath struct {
	named []string
	// answers has those that are not empty, so that made-up questions cannot fill the memory.
	answers sync.Map
	// plugins has a func() []pathPlugin for each kind.
	plugins sync.Map
}

// folders also has the src of an extension's checkout.
func (p *pythonPath) folders() (folders []string) {
	for _, folder := range p.named {
		if src := filepath.Join(folder, "src"); isDir(filepath.Join(src, "saltext")) {
			folder = src
		}
		folders = append(folders, folder)
	}
	return folders
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isName(word string) bool { return word != "" && patterns().word.FindString(word) == word }

// copyFolder is where a target keeps what it has imported.
func (p *pythonPath) copyFolder() string {
	return fmt.Sprintf("path-%.8x", sha256.Sum256([]byte(strings.Join(p.named, "\x00"))))
}

func (p *pythonPath) answer(question string) answer {
	if known, ok := p.answers.Load(question); ok {
		return known.(answer)
	}
	var a wire.PythonAnswer
	var err error
	switch words := strings.Split(question, " "); {
	case question == wire.AskTopLevel:
		a, err = p.topLevel()
	case len(words) == 2 && words[0] == wire.AskImport:
		a, err = p.module(words[1])
	case len(words) == 2 && words[0] == wire.AskFolder:
		a, err = p.folder(words[1])
	case len(words) == 3 && words[0] == wire.AskClaims && slices.Contains(kinds, words[1]):
		if _, err = p.topLevel(); err == nil {
			a.Plugins = p.claiming(words[1], words[2])
		}
	}
	made := answerTo(question, a, err)
	if len(a.Names)+len(a.Plugins)+len(a.Files) == 0 {
		return made
	}
	known, _ := p.answers.LoadOrStore(question, made)
	return known.(answer)
}

// locate returns a module's file and, for a package or a namespace, the folders that its own modules are in.
func (p *pythonPath) locate(dotted string) (file string, folders []string) {
	folders = p.folders()
	for name := range strings.SplitSeq(dotted, ".") {
		if !isName(name) {
			return "", nil
		}
		file, folders = search(folders, name)
	}
	return file, folders
}

func search(folders []string, name string) (file string, namespace []string) {
	for _, folder := range folders {
		switch stem := filepath.Join(folder, name); {
		case isFile(filepath.Join(stem, "__init__.py")):
			return filepath.Join(stem, "__init__.py"), []string{stem}
		case isFile(stem + ".py"):
			return stem + ".py", nil
		case isDir(stem):
			namespace = append(namespace, stem)
		}
	}
	return "", namespace
}

// namesIn lists what might be imported from the folders.
func namesIn(folders []string) (names []string, err error) {
	for _, folder := range folders {
		entries, err := os.ReadDir(folder)
		if err != nil {
			return nil, fmt.Errorf("python_path: %w", err)
		}
		for _, entry := range entries {
			name, isSource := strings.CutSuffix(entry.Name(), ".py")
			if isName(name) && name != "__pycache__" && (isSource || isDir(filepath.Join(folder, name))) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (p *pythonPath) topLevel() (wire.PythonAnswer, error) {
	for _, folder := range p.named {
		if name := filepath.Base(folder); name == "saltext" || name == "salt" && isFile(filepath.Join(folder, "__init__.py")) {
			return wire.PythonAnswer{}, fmt.Errorf("python_path: %s is the package %s itself; name the folder that holds it", folder, name)
		}
	}
	names, err := namesIn(p.folders())
	if file, _ := p.locate("salt"); file == "" { // A folder of that name is as likely to be a state tree.
		names = slices.DeleteFunc(names, func(name string) bool { return name == "salt" })
	}
	return wire.PythonAnswer{Folder: p.copyFolder(), Names: names}, err
}

func (p *pythonPath) module(dotted string) (a wire.PythonAnswer, err error) {
	file, folders := p.locate(dotted)
	stem := path.Join(p.copyFolder(), strings.ReplaceAll(dotted, ".", "/"))
	sources := map[string]string{}
	switch {
	case file == "" && len(folders) == 0:
	case file == "":
		a.Names = []string{stem + "/"}
	case len(folders) == 0:
		a.Names, sources[stem+".py"] = []string{stem + ".py"}, file
	default:
		a.Names, sources[stem+"/__init__.py"] = []string{stem + "/__init__.py"}, file
		for _, name := range packageData {
			if data := filepath.Join(folders[0], name); isFile(data) {
				sources[stem+"/"+name] = data
			}
		}
	}
	for name, source := range sources {
		if sources[name], err = readFile(source); err != nil {
			return a, fmt.Errorf("python_path: %s: %w", dotted, err)
		}
	}
	a.Files = wire.PythonFiles(sources)
	return a, nil
}

func (p *pythonPath) folder(dotted string) (a wire.PythonAnswer, err error) {
	_, folders := p.locate(dotted)
	names, err := namesIn(folders)
	for _, name := range names {
		a.Files = append(a.Files, p.answer(wire.AskImport+" "+dotted+"."+name).Files...)
	}
	return a, err
}

// likelyNext returns the modules of the same package that those import at their top, and so on, unless they are settled.
func (p *pythonPath) likelyNext(wanted []wire.PythonAnswer, settled map[string]bool) (guessed []wire.PythonAnswer) {
	size := 0
	for queue := slices.Clone(wanted); len(queue) > 0 && size < guessBytes; queue = queue[1:] {
		for _, dotted := range importsOf(queue[0]) {
			question := wire.AskImport + " " + dotted
			if settled[question] {
				continue
			}
			settled[question] = true
			if a := p.answer(question).PythonAnswer; len(a.Files) > 0 {
				guessed, queue, size = append(guessed, a), append(queue, a), size+len(a.Files[0].Content)
			}
		}
	}
	return guessed
}

func importsOf(a wire.PythonAnswer) (names []string) {
	importer, isImport := strings.CutPrefix(a.Question, wire.AskImport+" ")
	at := slices.IndexFunc(a.Files, func(f wire.PythonFile) bool { return isPython(f.Path) })
	if !isImport || at < 0 {
		return nil
	}
	own := strings.Split(importer, ".")
	if path.Base(a.Files[at].Path) != "__init__.py" {
		own = own[:len(own)-1]
	}
	for _, m := range patterns().imports.FindAllStringSubmatch(a.Files[at].Content, -1) {
		named := strings.TrimLeft(m[1]+m[2], ".")
		parts := strings.FieldsFunc(named, func(r rune) bool { return r == '.' })
		if dots := len(m[1]+m[2]) - len(named); dots > 0 {
			parts = slices.Concat(own[:max(len(own)-dots+1, 0)], parts)
		}
		if len(own) == 0 || len(parts) == 0 || parts[0] != own[0] {
			continue // The host may have its own copy of another package.
		}
		for n := range parts {
			names = append(names, strings.Join(parts[:n+1], "."))
		}
		for _, member := range patterns().word.FindAllString(m[3], -1) {
			names = append(names, strings.Join(parts, ".")+"."+member)
		}
	}
	return names
}

// A pathPlugin is a module of Salt or of an extension. Its claims are read only if its text mentions the name that is wanted.
type pathPlugin struct {
	name, naming string
	claims       func() wire.Plugin
}

func (p *pythonPath) claiming(kind, module string) (claiming []wire.Plugin) {
	index, _ := p.plugins.LoadOrStore(kind, sync.OnceValue(func() []pathPlugin { return p.index(kind) }))
	for _, candidate := range index.(func() []pathPlugin)() {
		mentions := module == "*" || candidate.name == module || strings.Contains(candidate.naming, module)
		if mentions && (module == "*" || slices.Contains(candidate.claims().Modules, module)) {
			claiming = append(claiming, candidate.claims())
		}
	}
	return claiming
}

func (p *pythonPath) index(kind string) (plugins []pathPlugin) {
	_, extensionFolders := p.locate("saltext")
	extensions, _ := namesIn(extensionFolders) // topLevel reports a folder that cannot be read.
	var packages []string
	for _, name := range extensions {
		packages = append(packages, "saltext."+name+"."+kind)
	}
	// Salt's runners all need its master.
	if file, _ := p.locate("salt"); file != "" && kind != wire.PluginRunners {
		packages = append(packages, "salt."+kind)
	}
	for _, pkg := range packages {
		_, folders := p.locate(pkg)
		names, _ := namesIn(folders)
		for _, name := range names {
			file, _ := search(folders, name)
			if file == "" || name[0] == '_' || pkg == "salt."+kind && slices.Contains(needMaster[kind], name) {
				continue
			}
			text, _ := readFile(file) // Importing it reports that.
			plugins = append(plugins, pathPlugin{name: name, naming: naming(text), claims: sync.OnceValue(func() wire.Plugin {
				text, _ := readFile(file)
				plugin := claimsOf(name, text)
				plugin.Kind, plugin.Path, plugin.Origin = kind, pkg+"."+name, pkg+"."+name+" in python_path"
				plugin.Open, plugin.Jinja = plugin.Open || filepath.Base(file) == "__init__.py", nil
				return plugin
			})})
		}
	}
	return plugins
}

// naming returns the parts of a text that can give a module another name than its file's.
func naming(text string) string {
	var parts strings.Builder
	for marker, end := range map[string]string{"\n__virtualname__": "\n", "\n__virtual_aliases__": ")", "\ndef __virtual__": "\ndef "} {
		_, rest, _ := strings.Cut(text, marker)
		part, _, _ := strings.Cut(rest, end)
		parts.WriteString(part)
	}
	return parts.String()
}
