package jinja

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
)

// The language itself is tested against results recorded from Salt, in package saltjinja.

var testLanguage = sync.OnceValue(NewLanguage)

func environment(files map[string]string) *Environment {
	return &Environment{Language: testLanguage(), Syntax: DefaultSyntax(), Loader: func(name string) (File, error) {
		if text, ok := files[name]; ok {
			return File{Name: name, Text: text}, nil
		}
		return File{}, fs.ErrNotExist
	}}
}

func render(ctx context.Context, text string, files map[string]string) (Output, error) {
	return environment(files).Render(ctx, File{Name: "top", Text: text})
}

func TestFiltersThatSaltReplaces(t *testing.T) {
	out, err := render(t.Context(), `{{ ['a','B']|max }} {{ [{'n':2},{'n':1}]|min(attribute='n') }} {{ 'aAb'|unique|list }} {{ {'b':'<','a':1}|tojson }}`, nil)
	if want := `B {'n': 1} ['a', 'b'] {"a": 1, "b": "\u003c"}`; out.Text != want || err != nil {
		t.Errorf("got %s, %v; want %s", out.Text, err, want)
	}
}

func TestLimits(t *testing.T) {
	const start = "{% set ns = namespace(s='ab', l=[1], m=[1], t=(1,), n=3) %}{% for i in range(999) %}"
	for text, want := range map[string]string{
		"{{ 'a' * 10**12 }}":                       "limit of 67108864 bytes",
		"{{ [1] * 10**12 }}":                       "limit of 4000000 items",
		"{{ 10 ** (10**9) }}":                      "limit of 65536 bits",
		"{{ range(10**9) }}":                       "limit of 100000 items",
		"{{ 'a'.center(10**12) }}":                 "limit of 67108864 bytes",
		"{{ '%999999999999d' % 1 }}":               "limit of 67108864 bytes",
		"{{ '{:.999999999f}'.format(1) }}":         "limit of 67108864 bytes",
		"{{ ('a'*10**5).replace('', 'b'*10**5) }}": "limit of 67108864 bytes",
		"{{ ('a\n'*10**5)|indent(10**5) }}":        "limit of 67108864 bytes",
		"{{ [1]|batch(10**9, 0)|list }}":           "limit of 4000000 items",

		start + "{% set ns.s = ns.s ~ ns.s %}{% endfor %}":                                                    "limit of 67108864 bytes",
		start + "{% do ns.l.extend(ns.l) %}{% endfor %}":                                                      "limit of 4000000 items",
		start + "{% set ns.n = ns.n * ns.n %}{% endfor %}":                                                    "limit of 65536 bits",
		start + "{{ 'a' * 10**6 }}{% endfor %}":                                                               "output is longer than the limit",
		start + "{% do ns.l.append('a' * 10**7) %}{% endfor %}":                                               "bytes of memory",
		start + "{% set ns.l = [ns.l] %}{% endfor %}{{ ns.l }}":                                               "nested more than 400",
		start + "{% set ns.l, ns.m = [ns.l, ns.l], [ns.m, ns.m] %}{% do ns.l == ns.m %}{% endfor %}":          "limit of 4000000 items",
		start + "{% for j in range(99) %}{% set ns.l = ns.l|select %}{% endfor %}{% endfor %}{{ ns.l|list }}": "limit of 20000",
		start + "{% for j in range(99999) %}{% endfor %}{% endfor %}":                                         "limit of 10000000 loop steps",

		"{% set l = [] %}{% do l.append(l) %}{{ l|tojson }}":      "contains itself",
		"{% set n = namespace() %}{% set n.n = n %}{{ n }}":       "contains itself",
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}":         "recursion limit of 500",
		"{% for i in [1] recursive %}{{ loop([1]) }}{% endfor %}": "recursion limit of 500",
		"{% block a %}{{ self.a() }}{% endblock %}":               "recursion limit of 500",
		"{% include 'top' %}":                                     "recursion limit of 500",
		"{% import 'top' as m %}":                                 "recursion limit of 500",
		"{% extends 'top' %}":                                     "recursion limit of 500",
		"{{ " + strings.Repeat("(", 1e5):                          "limit of 200",
		"{{ " + strings.Repeat("not ", 1e5):                       "limit of 200",
		"{{ " + strings.Repeat("-", 1e5):                          "limit of 200",
		"{% set " + strings.Repeat("(", 1e5):                      "limit of 200",
		strings.Repeat("{% if 1 %}", 1e4):                         "limit of 200",
		"{{ 1" + strings.Repeat("+1", 1e5) + " }}":                "limit of 20000",
		strings.Repeat("a", MaxSourceBytes+1):                     "limit of 16777216 bytes",
	} {
		_, err := render(t.Context(), text, map[string]string{"top": text})
		if err == nil || !strings.HasPrefix(err.Error(), "top:") || !strings.Contains(err.Error(), want) || len(err.Error()) > 2000 {
			t.Errorf("%.150s: got %.300v, want %q", text, err, want)
		}
	}
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	env, rounds := environment(nil), 0
	env.Vars = map[string]Value{"stop": Define("", func(*Call) Value {
		rounds++
		cancel()
		return nil
	})}
	_, err := env.Render(ctx, File{Text: "{% for i in range(9) %}{{ stop() }}{% endfor %}"})
	if !errors.Is(err, context.Canceled) || rounds != 1 {
		t.Errorf("got %v after %d rounds", err, rounds)
	}
}

func TestErrorMessages(t *testing.T) {
	files := map[string]string{
		"map":    "{% set port = 1 %}\n{% macro show() %}\n  {{ prot }}\n{% endmacro %}",
		"middle": "\n\n{% import 'broken' as b %}",
		"broken": "a\r\n{{ 1 + }}",
	}
	for text, want := range map[string]string{
		"{% from 'map' import show %}\n\n\n{{ show() }}": "map:3: Jinja variable 'prot' is undefined; did you mean 'port'?\n  3 | {{ prot }}\n  called from top:4",
		"{% include 'middle' %}": "broken:2: Jinja syntax error: expected an expression, got the end of the print statement\n" +
			"  2 | {{ 1 + }}\n  imported from middle:3\n  included from top:1",
		"\n{% for i in [] %}\n\n":         "top:2: Jinja syntax error: this tag is never closed: the template ends before 'endfor'\n  2 | {% for i in [] %}",
		"{{ {'name': 1}.nam }}":           "top:1: Jinja variable 'dict object' has no attribute 'nam'; did you mean 'name'?\n  1 | {{ {'name': 1}.nam }}",
		"{% set a = {{ b }}\nx && y":      "top:1: Jinja syntax error: expected ':', got '}'; within a tag, write a variable without {{ }}\n  1 | {% set a = {{ b }}",
		"{{ a }}\n{{ b & c }}":            "top:2: Jinja syntax error: unexpected character '&'\n  2 | {{ b & c }}",
		"{{ 1|uper }}":                    "top:1: Jinja syntax error: no filter named 'uper'; did you mean 'upper'?\n  1 | {{ 1|uper }}",
		"{% set d = [\n1,\n'a' + 1\n] %}": "top:3: unsupported operand type(s) for +: 'str' and 'int'\n  3 | 'a' + 1",
		"{{ 'a'|indent(widht=2) }}":       "top:1: indent() got an unexpected keyword argument 'widht'; did you mean 'width'?\n  1 | {{ 'a'|indent(widht=2) }}",
	} {
		if _, err := render(t.Context(), text, files); err == nil || err.Error() != want {
			t.Errorf("got:\n%v\nwant:\n%s", err, want)
		}
	}
}

func TestSourceLines(t *testing.T) {
	out, err := render(t.Context(), "{# one\ntwo #}a\n{% for i in [1, 2] -%}\n  b\n{% endfor -%}\n{% include 'two' %}\n  {{ 'c\\nd' }}\ne", map[string]string{"two": "x\ny"})
	if got, want := out.SourceLines(), []int{2, 4, 4, 6, 6, 7, 7, 8}; !slices.Equal(got, want) || err != nil {
		t.Errorf("lines of %q = %v, %v; want %v", out.Text, got, err, want)
	}
}

func TestRendersShareAParseButNoValues(t *testing.T) {
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if out, err := render(t.Context(), "{% set l = [1] %}{% do l.append(2) %}{{ l }}", nil); out.Text != "[1, 2]" {
				t.Errorf("got %q, %v", out.Text, err)
			}
		})
	}
	wg.Wait()
}

func TestMethodsSurviveOddArguments(t *testing.T) {
	odd := []string{"none", "-1", "0", "10**30", "''", "'é{:3}%'", "[[], 1]", "{1: 2}", "nope"}
	for _, receiver := range []string{"'aé {}'", "'é'.encode()", "('<'|safe)", "[2, 1]", "(1,)", "{'a': 1}", "({1: 2}.keys() - [])", "(-5)", "1.5"} {
		env, methods := environment(nil), Funcs(nil)
		env.Vars = map[string]Value{"look": Define("v", func(c *Call) Value { methods = methodsOf(c.Args[0]); return nil })}
		if _, err := env.Render(t.Context(), File{Text: "{{ look(" + receiver + ") }}"}); err != nil || len(methods) == 0 {
			t.Fatalf("%s has no methods: %v", receiver, err)
		}
		for name := range methods {
			for _, a := range odd {
				for _, more := range []string{"", ", -9", ", 'é'", ", 9, -9", ", " + a} {
					text := "{{ " + receiver + "." + name + "(" + a + more + ") }}"
					if _, err := render(t.Context(), text, nil); err != nil && strings.Contains(err.Error(), "internal error") {
						t.Error(err)
					}
				}
			}
		}
	}
}

func TestRenderIsChargedOnlyItsOwnMemory(t *testing.T) {
	var elsewhere [][]byte
	e := environment(nil)
	e.Loader = func(name string) (File, error) {
		elsewhere = append(elsewhere, make([]byte, 2*MaxMemoryBytes))
		return File{Name: name}, nil
	}
	const garbage = "{% for i in range(300) %}{% do 'y' * 10**6 %}{% endfor %}"
	const shared = "{% set same = ['x' * 10**6] * 1000 %}"
	_, err := e.Render(t.Context(), File{Name: "top", Text: shared + garbage + "{% include 'other' %}" + garbage})
	if err != nil || len(elsewhere) != 1 {
		t.Errorf("%v, after %d includes", err, len(elsewhere))
	}
}
