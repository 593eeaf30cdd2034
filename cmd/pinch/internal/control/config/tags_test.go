package config

import (
	"bytes"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// These are the names that a `setting` tag may have besides those of keyTable and of the command line's options.
const (
	// setByPinch are the opts that pinch itself fills in.
	setByPinch = `__behind_command __cli __role conf_file config_dir roster_mine_functions user`
	// onlyOnTargets come from a minion file, ssh_minion_opts or a roster's minion_opts, and the controller never reads them.
	onlyOnTargets = `aliases.file hosts.file obfuscate_templates saltcheck_output_details saltcheck_test_location test.foo`
	// ofReturners may be nested at their dots, so keyTable cannot hold them.
	ofReturners = `webhook.url
		slack_webhook.webhook slack_webhook.success_title slack_webhook.failure_title slack_webhook.author_icon slack_webhook.show_tasks
		returner.pgjsonb.host returner.pgjsonb.port returner.pgjsonb.user returner.pgjsonb.pass returner.pgjsonb.db
		returner.pgjsonb.sslmode returner.pgjsonb.sslcert returner.pgjsonb.sslkey returner.pgjsonb.sslrootcert returner.pgjsonb.sslcrl`
)

// A taggedField is a struct's field that has a `setting` tag.
type taggedField struct {
	place, goName, goType string
	setting, fallback     string
}

// declarations are what Go source says about settings.
type declarations struct {
	fields       []taggedField
	optionKeys   []string
	unmarshalers []string // The names of the types that read their own value.
}

func (d *declarations) parse(t *testing.T, path string, source []byte) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.Field:
			tag := reflect.StructTag(literal(node.Tag))
			if setting, tagged := tag.Lookup("setting"); tagged {
				for _, name := range node.Names {
					d.fields = append(d.fields, taggedField{files.Position(node.Pos()).String(), name.Name, types.ExprString(node.Type), setting, tag.Get("default")})
				}
			}
		case *ast.FuncDecl:
			if node.Name.Name == "UnmarshalArg" && node.Recv != nil {
				d.unmarshalers = append(d.unmarshalers, strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*"))
			}
		case *ast.KeyValueExpr:
			key, _ := node.Value.(*ast.BasicLit)
			if file.Name.Name == "cli" && types.ExprString(node.Key) == "key" {
				d.optionKeys = append(d.optionKeys, literal(key))
			}
		}
		return true
	})
}

func literal(quoted *ast.BasicLit) string {
	if quoted == nil {
		return ""
	}
	text, _ := strconv.Unquote(quoted.Value)
	return text
}

func repositoryDeclarations(t *testing.T) declarations {
	const repository = "../../../../.."
	var d declarations
	for _, dir := range []string{"cmd", "executor", "fileserver", "internal", "roster", "wrappers"} {
		err := filepath.WalkDir(filepath.Join(repository, dir), func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			source, err := os.ReadFile(path)
			if slices.ContainsFunc([]string{`setting:"`, "UnmarshalArg(", "package cli\n"}, func(mark string) bool { return bytes.Contains(source, []byte(mark)) }) {
				d.parse(t, path, source)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return d
}

// holds gives the Python types that a field of each Go type takes without loss.
var holds = map[string]string{
	"bool": "bool", "string": "str", "int": "int", "int64": "int", "float64": "int float", "time.Duration": "int float",
	"[]string": "str list", "[]value.Value": "str list", "*value.Dict": "dict",
}

var wrapped = regexp.MustCompile(`^(?:\w+\.)?(?:Setting|Optional)\[(.*)\]$`)

// normalTypes finds the Python types that a setting can have once it is loaded. It reports false for one that is not validated.
func normalTypes(k key) (names []string, validated bool) {
	samples := []value.Value{true, int64(3), 1.5, "native", "pgjsonb", value.NewList(), value.NewDict()}
	if k.fallback != nil {
		samples = append(samples, value.From(k.fallback))
	}
	for _, sample := range samples {
		normal, err := k.convert(sample)
		if err == nil {
			names = append(names, value.TypeName(normal))
		}
		validated = validated || err != nil || value.TypeName(normal) != value.TypeName(sample)
	}
	return names, validated
}

// complaint says what is wrong with a field, or nothing.
func (d *declarations) complaint(f taggedField) string {
	goType := wrapped.ReplaceAllString(f.goType, "$1")
	held, isPlain := holds[goType]
	readsItself := goType == "value.Value" || slices.Contains(d.unmarshalers, goType[strings.LastIndex(goType, ".")+1:])
	k, inTable := keysByName()[f.setting]
	isListed := slices.Contains(strings.Fields(setByPinch+" "+onlyOnTargets+" "+ofReturners), f.setting)
	switch {
	case !inTable && !isListed && !slices.Contains(d.optionKeys, f.setting):
		return "there is no such setting"
	case !ast.IsExported(f.goName):
		return "the field is not exported"
	case !isPlain && !readsItself:
		return "the binder cannot fill its type"
	}
	if inTable && isPlain {
		names, validated := normalTypes(k)
		isLost := func(name string) bool { return !slices.Contains(strings.Fields(held), name) }
		// A bool may also stand for the truth of a setting that is a switch or a path.
		isSwitch := goType == "bool" && slices.Contains(names, "bool")
		if validated && !isSwitch && slices.ContainsFunc(names, isLost) {
			return "its type does not hold every valid value"
		}
	}
	if f.fallback == "" {
		return ""
	}
	fallback := bind.Param{Default: f.fallback}.DefaultValue()
	if isPlain && goType != "string" && !strings.Contains(held, value.TypeName(fallback)) {
		return "its default is of another type"
	}
	if !inTable {
		return ""
	}
	normal, err := k.convert(fallback)
	if err != nil || k.fallback != nil && !value.Equal(normal, value.From(k.fallback)) {
		return "its default is not the table's"
	}
	return ""
}

func TestEveryTagNamesASettingThatFits(t *testing.T) {
	d := repositoryDeclarations(t)
	if len(d.optionKeys) == 0 {
		t.Fatal("the command line's options were not found")
	}
	for _, f := range d.fields {
		if complaint := d.complaint(f); complaint != "" {
			t.Errorf("%s: %s: %s", f.place, f.setting, complaint)
		}
	}
	for _, name := range d.optionKeys {
		_, inTable := keysByName()[name]
		isRead := slices.ContainsFunc(d.fields, func(f taggedField) bool { return f.setting == name })
		if !inTable && !isRead && !slices.Contains(strings.Fields(inertKeys), name) {
			t.Errorf("an option sets %s, which nothing reads", name)
		}
	}
}

func TestFaultyTagsAreFound(t *testing.T) {
	for field, want := range map[string]string{
		`A bool 'setting:"fail_hard"'`:                          "there is no such setting",
		`a bool 'setting:"failhard"'`:                           "the field is not exported",
		`A uint 'setting:"ssh_port"'`:                           "the binder cannot fill its type",
		`A int 'setting:"ssh_timeout"'`:                         "its type does not hold every valid value",
		`A Setting[string] 'setting:"roster"'`:                  "its type does not hold every valid value",
		`A bool 'setting:"state_top"'`:                          "its type does not hold every valid value",
		`A int 'setting:"ssh_port" default:"ssh"'`:              "its default is of another type",
		`A string 'setting:"state_top" default:"top"'`:          "its default is not the table's",
		`A string 'setting:"state_top" default:"top.sls"'`:      "",
		`A bind.Optional[time.Duration] 'setting:"batch_wait"'`: "",
	} {
		var d declarations
		d.parse(t, "sample.go", []byte("package p; type s struct{"+strings.ReplaceAll(field, "'", "`")+"}"))
		if got := d.complaint(d.fields[0]); got != want {
			t.Errorf("%s: got %q, want %q", field, got, want)
		}
	}
}
