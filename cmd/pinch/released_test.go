package main

// These tests hold the tree to the lists in testdata/released; package released has their format.
// Where the program does not list its names, they ask it about each. A new release's
// names are then found by asking about the words of the source.

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pinch/internal/dev/released"
)

var publicPackages = []string{"pinch/executor", "pinch/executor/check", "pinch/fileserver", "pinch/roster", "pinch/wrappers"}

func TestReleasedGoNames(t *testing.T) {
	t.Parallel()
	pinchEnvironment(t, t.TempDir()) // The build compiles the packages.
	list := exec.Command("go", append([]string{"list", "-export", "-f", "{{.Export}}"}, publicPackages...)...)
	list.Env, list.Stderr = buildEnvironment(), t.Output()
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	exports := strings.Split(string(output), "\n")
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[slices.Index(publicPackages, path)])
	})
	names := released.Names{}
	for _, path := range publicPackages {
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				addGoObject(names, pkg.Name()+"."+name, object)
			}
		}
	}
	released.Hold(t, repository, "go", names)
}

func addGoObject(names released.Names, name string, object types.Object) {
	switch object.(type) {
	case *types.Const:
		names[name] = []string{"const " + typeText(object.Type())}
	case *types.Var:
		names[name] = []string{"var " + typeText(object.Type())}
	case *types.Func:
		names[name] = []string{typeText(object.Type())}
	case *types.TypeName:
		addGoType(names, name, object.Type())
	}
}

func addGoType(names released.Names, name string, t types.Type) {
	switch underlying := t.Underlying().(type) {
	case *types.Struct:
		names[name] = []string{"type struct"}
		for field := range underlying.Fields() {
			if field.Exported() {
				names[name+"."+field.Name()] = []string{"field " + typeText(field.Type())}
			}
		}
	case *types.Interface:
		// One more method would break those who implement it.
		names[name] = []string{"type interface", strconv.Itoa(underlying.NumMethods()) + " methods"}
	default:
		names[name] = []string{"type " + typeText(underlying)}
	}
	for method := range types.NewMethodSet(types.NewPointer(t)).Methods() {
		if method.Obj().Exported() {
			names[name+"."+method.Obj().Name()] = []string{typeText(method.Type())}
		}
	}
	for method := range types.NewMethodSet(t).Methods() {
		if method.Obj().Exported() {
			names[name+"."+method.Obj().Name()] = []string{typeText(method.Type()), "on a value"}
		}
	}
}

// typeText leaves out what a caller cannot depend on: the names of parameters, and the folder of a package.
func typeText(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		text := "func(" + tupleText(signature.Params(), signature.Variadic()) + ")"
		if signature.Results().Len() > 0 {
			text += " (" + tupleText(signature.Results(), false) + ")"
		}
		return text
	}
	return types.TypeString(t, (*types.Package).Name)
}

func tupleText(tuple *types.Tuple, variadic bool) string {
	var texts []string
	for v := range tuple.Variables() {
		texts = append(texts, typeText(v.Type()))
	}
	if variadic {
		texts[len(texts)-1] = "..." + strings.TrimPrefix(texts[len(texts)-1], "[]")
	}
	return strings.Join(texts, ", ")
}

// stringsIn returns the string literals of the controller's package in dir.
func stringsIn(t *testing.T, dir string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join("internal", dir, "*.go")) // The pattern is valid.
	var found []string
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				text, _ := strconv.Unquote(literal.Value) // The parser has checked it.
				found = append(found, text)
			}
		}
	}
	return found
}

// wordsIn returns the words of that package's strings that could be names.
func wordsIn(t *testing.T, dir string) []string {
	t.Helper()
	fewWords := regexp.MustCompile(`^[a-zA-Z][\w-]*( [a-zA-Z][\w-]*){0,3}$`)
	var words []string
	for _, text := range stringsIn(t, dir) {
		if fewWords.MatchString(text) {
			words = append(words, strings.Fields(text)...)
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}

// runAs runs the built program under the name in argv[0], and returns all that it printed.
func (s site) runAs(t *testing.T, argv ...string) (string, error) {
	t.Helper()
	command := s.command(t)
	command.Args = argv
	output, err := command.CombinedOutput()
	return string(output), err
}

func TestReleasedCommands(t *testing.T) {
	t.Parallel()
	s, names := newSite(t), released.Names{}
	commands := []string{"pinch", "salt-ssh", "salt-call", "salt-run", "salt-api"}
	help, _ := s.runAs(t, "pinch", "--help")
	for _, match := range regexp.MustCompile(`(?m)^   ([a-z-]+)  +\w`).FindAllStringSubmatch(help, -1) {
		commands = append(commands, "pinch "+match[1])
	}
	for _, command := range commands {
		help, err := s.runAs(t, append(strings.Fields(command), "--help")...)
		if err != nil {
			t.Fatalf("%s --help: %v: %s", command, err, help)
		}
		names[command] = nil
		addListedFlags(names, command, help)
		for _, flag := range possibleFlags(t, command) {
			if names[command+" "+flag] == nil {
				s.addHiddenFlag(t, names, command, flag)
			}
		}
	}
	released.Hold(t, repository, "commands", names)
}

func addListedFlags(names released.Names, command, help string) {
	for _, line := range regexp.MustCompile(`(?m)^   (-.*?)  `).FindAllStringSubmatch(help, -1) {
		for _, match := range regexp.MustCompile(`(-[\w-]+)( [A-Z])?`).FindAllStringSubmatch(line[1], -1) {
			names[command+" "+match[1]] = flagFacts(match[2] != "")
		}
	}
}

func flagFacts(takesValue bool) []string {
	if takesValue {
		return []string{"takes a value"}
	}
	return []string{"switch"}
}

// possibleFlags returns what a command may take though its help does not list it.
func possibleFlags(t *testing.T, command string) []string {
	var flags []string
	switch {
	case !released.Writing():
		for _, name := range released.Listed(t, repository, "commands") {
			if flag, ok := strings.CutPrefix(name, command+" -"); ok {
				flags = append(flags, "-"+flag)
			}
		}
	case command == "pinch":
		flags = []string{"-V"}
	default:
		for _, word := range wordsIn(t, "ui/cli") {
			flags = append(flags, "--"[:min(len(word), 2)]+word)
		}
	}
	return flags
}

// addHiddenFlag adds the flag if the command takes it. With --help nothing runs.
func (s site) addHiddenFlag(t *testing.T, names released.Names, command, flag string) {
	argv := append(strings.Fields(command), "--help", flag)
	if command == "pinch" {
		argv = []string{command, flag}
	}
	output, err := s.runAs(t, argv...)
	if needsValue := strings.Contains(output, "needs a value"); err == nil || needsValue {
		names[command+" "+flag] = flagFacts(needsValue)
	}
}

// suggested has pinch read a misspelling of each possible name, and returns the names that it suggests instead.
func suggested(t *testing.T, list, dir string, read func(mapping string) (output string)) released.Names {
	var possible []string
	if released.Writing() {
		possible = wordsIn(t, dir)
	} else {
		possible = released.Listed(t, repository, list)
	}
	output := read("{Q" + strings.Join(possible, ": 1, Q") + ": 1}")
	names := released.Names{}
	for _, match := range regexp.MustCompile(`did you mean (\w+)\?`).FindAllStringSubmatch(output, -1) {
		names[match[1]] = nil
	}
	return names
}

func TestReleasedSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	released.Hold(t, repository, "settings", suggested(t, "settings", "control/config", func(mapping string) string {
		s.write(t, "master", mapping)
		s.write(t, "roster", "h: 127.0.0.1")
		output, _ := s.command(t, "ssh", "--hosts", "h").CombinedOutput()
		return string(output)
	}))
}

func TestReleasedRosterFields(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	released.Hold(t, repository, "roster", suggested(t, "roster", "../../../roster", func(mapping string) string {
		s.write(t, "roster", "h: "+mapping)
		output, _ := s.command(t, "ssh", "--hosts", "h").CombinedOutput()
		return string(output)
	}))
}

func TestReleasedRunners(t *testing.T) {
	t.Parallel()
	help, _ := newSite(t).runAs(t, "pinch", "run", "--help")
	names := released.Names{}
	for _, name := range regexp.MustCompile(`\w+\.\w+`).FindAllString(regexp.MustCompile(`The runners: .*`).FindString(help), -1) {
		names[name] = nil
	}
	released.Hold(t, repository, "runners", names)
}

func TestReleasedRoutes(t *testing.T) {
	route, names := regexp.MustCompile(`^[A-Z]+ /\S*$`), released.Names{}
	for _, text := range stringsIn(t, "ui/api") {
		if route.MatchString(text) {
			names[text] = nil
		}
	}
	released.Hold(t, repository, "routes", names)
}
