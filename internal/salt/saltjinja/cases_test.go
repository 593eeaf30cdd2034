package saltjinja

import (
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
	"pinch/internal/salt/yaml"
)

type tree map[string]string

func (t tree) ReadTemplate(_ context.Context, _, path string) (string, error) {
	if text, ok := t[path]; ok {
		return text, nil
	}
	return "", fs.ErrNotExist
}

// recorded is a template with what Salt made of it, as probe/init.sls.
type recorded struct {
	Name, Template, Output string
	Files                  tree
	Pillar, Opts           json.RawMessage
	Error                  bool
}

func readCases(t testing.TB) (cases []recorded) {
	for _, name := range []string{"jinja-cases.jsonl", "jinja-more.jsonl"} {
		data, err := os.ReadFile("../../../testdata/salt/" + name)
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(data)) {
			var c recorded
			if err := json.Unmarshal([]byte(line), &c); err != nil {
				t.Fatal(err)
			}
			cases = append(cases, c)
		}
	}
	return cases
}

func probe(text string) Template {
	return Template{Name: "probe/init.sls", Path: "probe/init.sls", SLS: "probe", InPipeline: true, Text: text}
}

func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Exit(m.Run())
}

func TestAgainstSalt(t *testing.T) {
	usesFunctions := regexp.MustCompile(`\bsalt[.\[]|\bin salt\b`)
	for _, c := range readCases(t) {
		if usesFunctions.MatchString(c.Template) {
			continue // These need the real execution functions, and run end to end.
		}
		host := Globals{Files: c.Files}
		if pillar, err := yaml.Load(string(c.Pillar)); err == nil {
			host.Pillar, _ = pillar.(*value.Dict)
		}
		if opts, err := pyjson.Load(string(c.Opts)); err == nil {
			host.Opts, _ = opts.(*value.Dict)
		}
		out, err := host.Render(t.Context(), probe(c.Template))
		if (err != nil) != c.Error || out.Text != c.Output || err != nil && strings.Contains(err.Error(), "internal error") {
			message := ""
			if err != nil {
				message, _, _ = strings.Cut(err.Error(), "\n")
			}
			t.Errorf("%s: %s\n got %q %s\nwant %q, error %t", c.Name, c.Template, out.Text, message, c.Output, c.Error)
		}
	}
}
