package saltjinja

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pinch/internal/lang/jinja"
	"pinch/internal/lang/value"
)

// echo has functions that return their own name and arguments.
type echo struct{}

var errNoFunction = errors.New("it needs Python")

func (echo) Has(_ context.Context, name string) bool {
	return !strings.HasPrefix(name, "own.") && strings.Contains(name, ".")
}

func (e echo) Call(ctx context.Context, name string, args value.Args) (Value, error) {
	switch {
	case !e.Has(context.Background(), name):
		return nil, errNoFunction
	case name == "test.fail":
		return nil, os.ErrPermission
	case name == "test.again":
		return Globals{Functions: e}.Render(ctx, probe("{{ salt.test.again() }}"))
	}
	return fmt.Sprint(name, value.Repr(value.Tuple(args.Positional)), value.Repr(args.Keywords.Copy())), nil
}

func TestFunctions(t *testing.T) {
	for text, want := range map[string]string{
		"{{ salt['a.b'](1, k=2) }} {{ salt.a.b() }} {{ salt['a']['b']() }}":     "a.b(1,){'k': 2} a.b(){} a.b(){}",
		"{{ 'a.b' in salt }} {{ 'own.b' in salt }} {{ salt.own.b is defined }}": "True False False",
		"{{ salt.get('a.b')() }} {{ salt.get('own.b', 1) }}":                    "a.b(){} 1",
		"{{ salt.a.b('x'|json, {'k': 1}.keys(), k=[1]|select) }}":               `a.b('"x"', ['k']){'k': [1]}`,
		"{{ 'u'|http_query(decode=true) }}":                                     "http.query('u',){'decode': True}",
		"{{ ifelse('w*', 1, false, 2, true, 3, 4) }}":                           "match.filter_by({'w*': 1, '*': 3, 'no_target_matched': 4},){'default': 'no_target_matched'}",
	} {
		if out, err := (Globals{Functions: echo{}}).Render(t.Context(), probe(text)); out.Text != want {
			t.Errorf("%s = %s, %v; want %s", text, out.Text, err, want)
		}
	}
	for text, want := range map[string]error{
		"{{ salt['own.b']() }}": errNoFunction, "{{ salt.own.b() }}": errNoFunction, "{{ salt.test.fail() }}": os.ErrPermission,
	} {
		if _, err := (Globals{Functions: echo{}}).Render(t.Context(), probe(text)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	host := Globals{Functions: echo{}, Files: tree{"d.yaml": "a: 1\n{{ 'a' }}: 2\n"}}
	for text, want := range map[string]string{
		"{{ salt.test.again() }}":                 "deeper than the limit of 20",
		"{{ '::/0'|network_hosts }}":              "limit of 4000000 items",
		"{{ range(99)|permutations|list }}":       "limit of",
		"{{ '::1'|is_ip('privat') }}":             "unknown option 'privat'",
		"{% include './x' %}":                     "probe/init.sls:1: template 'probe/x' not found in saltenv 'base'",
		"{% include 'a/../../x' %}":               "outside the tree",
		"{% import_yaml 'd.yaml' as d %}":         "d.yaml is not valid YAML",
		"{{ 1|json_query('[@,@]|' * 60 ~ '@') }}": "limit of 4000000 items",
	} {
		if _, err := host.Render(t.Context(), probe(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
	host.Opts = value.DictOf("jinja_sls_env", value.DictOf("trim_block", true))
	if _, err := host.Render(t.Context(), probe("")); err == nil || !strings.Contains(err.Error(), "'trim_block' is not supported") {
		t.Errorf("got %v", err)
	}
}

func TestUndefinedLeftInPillarIsHarmlessAfterwards(t *testing.T) {
	host := Globals{Pillar: value.NewDict()}
	if _, err := host.Render(t.Context(), probe("{% do pillar.update(a=nope) %}")); err != nil || value.Truth(host.Pillar.At("a")) {
		t.Errorf("got %v and %s", err, value.Repr(host.Pillar))
	}
}

func TestFiltersThatLookAtTheMachine(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", folder)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if err := errors.Join(
		os.WriteFile(filepath.Join(folder, "tool"), []byte("a"), 0o700), os.WriteFile(filepath.Join(folder, "zero"), []byte{0}, 0o600),
		os.Symlink(".", filepath.Join(folder, "loop")),
	); err != nil {
		t.Fatal(err)
	}
	template := probe(`{% set a, z = d ~ '/tool', d ~ '/zero' %}{{ a|file_hashsum('md5'), a|is_text_file, a|is_bin_file, z|is_text_file, z|is_bin_file,
		z|is_empty, 'tool'|which == a, 'zero'|which, d|list_files|length, '127.0.0.1'|dns_check(port) }}`)
	template.Vars = value.DictOf("d", folder, "port", listener.Addr().(*net.TCPAddr).Port)
	want := "('0cc175b9c0f1b6a831c399e269772661', True, False, False, True, False, True, None, 4, '127.0.0.1')"
	if out, err := (Globals{}).Render(t.Context(), template); out.Text != want {
		t.Errorf("got %s, %v", out.Text, err)
	}
}

// reachesOutside are the filters that a fuzzer must not be given.
var reachesOutside = []string{"dns_check", "http_query", "list_files", "file_hashsum", "is_text_file", "is_bin_file", "is_empty", "which", "get_uid"}

func FuzzRender(f *testing.F) {
	// They are taken out of the language, since a template can compute the name of a filter.
	confined, usual := newLanguage(), language
	for _, name := range reachesOutside {
		delete(confined.Filters, name)
	}
	language = func() *jinja.Language { return confined }
	defer func() { language = usual }()
	for _, c := range readCases(f) {
		f.Add(c.Template)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		host := Globals{Files: tree{"base": "{% block a %}{% endblock %}", "show": text}, Functions: echo{}}
		_, _, inspectErr := host.Inspect(probe(text))
		out, err := host.Render(ctx, probe(text))
		out.SourceLines()
		if err := errors.Join(inspectErr, err); err != nil && strings.Contains(err.Error(), "internal error: runtime") {
			t.Fatal(err)
		}
	})
}

func BenchmarkSmallTemplate(b *testing.B) {
	host := Globals{Files: tree{"map.jinja": "{% import_yaml 'd.yaml' as d %}{% set m = d.app %}", "d.yaml": "app: {name: web, ports: [80, 443], user: www}"}}
	template := probe("{% from 'map.jinja' import m %}\n{% for p in m.ports %}\nlisten {{ p }} {{ m.name|upper }} {{ m.get('user') }};\n{% endfor %}\n")
	for b.Loop() {
		if _, err := host.Render(b.Context(), template); err != nil {
			b.Fatal(err)
		}
	}
}

func TestFiltersSurviveOddArguments(t *testing.T) {
	odd := []string{"none", "-1", "0", "10**30", "''", "'é a'", "[]", "[[], 1]", "{1: {}}", "nope"}
	for name := range language().Filters {
		if slices.Contains(reachesOutside, name) {
			continue
		}
		for _, operand := range odd {
			for _, a := range odd {
				for _, args := range []string{a, a + ", " + a} {
					text := "{{ (" + operand + ")|" + name + "(" + args + ")|list }}"
					if _, err := (Globals{}).Render(t.Context(), probe(text)); err != nil && strings.Contains(err.Error(), "internal error") {
						t.Error(err)
					}
				}
			}
		}
	}
}
