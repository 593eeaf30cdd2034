package render

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"pinch/internal/lang/value"
)

func renderer() *Renderer {
	return &Renderer{Stages: map[string]StageFunc{"wrap": func(_ context.Context, data value.Value, _ Source) (value.Value, error) {
		return value.ListOf(data), nil
	}}}
}

func sls(text string) Source { return Source{Text: text, Path: "web/init.sls", SLS: "web"} }

func TestPipelines(t *testing.T) {
	for text, want := range map[string]string{
		"a: {{ 1 + 1 }}":                     "{'a': 2}",
		"\ufeffa: {{ sls }}\r\nb: 1\r\n":     "{'a': 'web', 'b': 1}",
		" \n":                                "{}",
		"{# nothing #}":                      "{}",
		"#!/bin/sh\na: {{ 1 }}":              "{'a': 1}",
		"#!yaml\na: '{{ 1 }}'":               "{'a': '{{ 1 }}'}",
		"#!json\n{\"a\": 1}":                 "{'a': 1}",
		"#!json_jinja\r\n[{{ 1 }}]":          "[1]",
		"#! jinja | yaml | wrap\na: {{ 1 }}": "[{'a': 1}]",
		"#!jinja\r\n{{ 1 }}\r\n":             `'#!jinja\r\n1\r\n'`,
	} {
		if data, err := renderer().Data(t.Context(), sls(text), "jinja|yaml"); value.Repr(data) != want {
			t.Errorf("%q = %s, %v; want %s", text, value.Repr(data), err, want)
		}
	}
}

func TestPipelineErrors(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff#!pydsl\ra\r":  "web/init.sls: the renderer 'pydsl' needs Python",
		"#!pyobjects\n":       "web/init.sls: the renderer 'pyobjects' needs Python",
		"#!yaml_mako\n":       "web/init.sls: the renderer 'mako' needs Python",
		"#!jinja|yml\n":       "web/init.sls: unknown renderer 'yml'; did you mean 'yaml'?",
		"#!yaml|gpg\n":        "'gpg' works only in pillar",
		"#!jinja -x|yaml\n":   "unknown option '-x' for the renderer 'jinja'",
		"#!yaml|jinja\na: 1":  "the renderer 'jinja' needs text",
		"#!json\n\n{\"a\": }": "web/init.sls:3: invalid JSON",
		"\n{{ nope }}":        "web/init.sls:2: Jinja variable 'nope' is undefined",
	} {
		if _, err := renderer().Data(t.Context(), sls(text), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestYAMLErrorShowsRenderedLines(t *testing.T) {
	_, err := renderer().Data(t.Context(), sls("{#\n\n#}{% for i in [1, 1] -%}\nid{{ i }}: x\n{% endfor %}"), "")
	want := "\n  these are rendered lines, after Jinja:\n    1 | id1: x\n  > 2 | id1: x"
	if err == nil || !strings.HasPrefix(err.Error(), "web/init.sls:4: invalid YAML: ") || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v", err)
	}
}

func TestKeysKnowTheirSourceLines(t *testing.T) {
	data, err := renderer().Data(t.Context(), sls("{# a\nb #}\n{% for i in [1, 2] %}\nid{{ i }}: &x{{ i }}\n  - name: x\n{% endfor %}\nlast: *x1\n"), "")
	if err != nil {
		t.Fatal(err)
	}
	d := data.(*value.Dict)
	inner := d.At("id1").(*value.List).Items[0].(*value.Dict)
	if got := fmt.Sprint(d.Line("id1"), d.Line("id2"), inner.Line("name"), d.Line("last"), d.Ordered); got != "4 4 5 7 true" {
		t.Errorf("got %s", got)
	}
}

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		"{{ port }}\r\n{{ sls is defined }}\r\n": "80\nFalse\n",
		"#!py\n{{ port }}":                       "#!py\n80",
		"\x89PNG{{ \r\n":                         "\x89PNG{{ \r\n",
	} {
		if got, err := renderer().Text(t.Context(), "jinja", Source{Text: text, Vars: value.DictOf("port", 80)}); got != want {
			t.Errorf("%q = %q, %v; want %q", text, got, err, want)
		}
	}
	if _, err := renderer().Text(t.Context(), "mako", Source{Path: "a.conf"}); err == nil || !strings.HasPrefix(err.Error(), "a.conf: the template engine 'mako' needs Python") {
		t.Errorf("got %v", err)
	}
}

func TestCheck(t *testing.T) {
	found, err := new(Renderer).Check(t.Context(), sls("{% from './map.jinja' import m %}\n{% include 'x' ignore missing %}{% import_yaml name as d %}\n"+
		"{{ salt['pillar.get']('a').b }}{{ salt.cmd.run('x') }}{{ salt[name]() }}{{ salt.get('a.b') }}"))
	if got, want := fmt.Sprint(found), "{[{web/map.jinja 1 false} {x 2 true}] [{pillar.get 3 false} {cmd.run 3 false}]}"; got != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	for text, fails := range map[string]bool{
		"{% if x %}{{ 1|nosuch }}{% endif %}": true, "{% if %}": true, "#!py\n": true, "#!yaml\na: b: c": true, "#!yaml|gpg\na: '{% if %}'": false,
	} {
		if _, err := new(Renderer).Check(t.Context(), sls(text)); (err != nil) != fails {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
