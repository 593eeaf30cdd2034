package main

import (
	"strings"
	"testing"

	"pinch/executor/internal/module"
)

func TestExamplesMustBind(t *testing.T) {
	all := tables{module.Functions(), module.States()}
	declarations := map[string]any{"function": all.functions["grains.get"], "state": all.states["file.absent"]}
	for _, c := range []struct{ kind, example, want string }{
		{"function", "grains.get os default=none", ""},
		{"function", "grains.get", "key"},
		{"function", "grains.get os fallback=none", "fallback"},
		{"function", "grains.gte os", "there is no function grains.gte"},
		{"function", "test.ping", "it is about something else"},
		{"function", "grains.get os\ngrains.get", "a call takes one line"},
		{"state", "/tmp/x:\n  file.absent:\n    - onlyif: 'true'", ""},
		{"state", "/tmp/x:\n  file.absent:\n    - target: /tmp/y", "'target' is not an argument of file.absent"},
		{"state", "/tmp/x:\n  file.absent:\n    - retry: {attempts: many}", "retry"},
		{"state", "/tmp/x: file.abesnt", "there is no state file.abesnt"},
		{"state", "a: test.nop", "it is about something else"},
		{"state", "- a", "no mapping"},
	} {
		_, err := all.examplesOf(c.kind, "its name", declarations[c.kind], []string{c.example})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(strings.TrimSuffix(err.Error(), c.example), c.want) {
			t.Errorf("%q: got %v, want %q", c.example, err, c.want)
		}
	}
}

func TestCommentIsShownInItsParts(t *testing.T) {
	all := tables{functions: module.Functions()}
	c := comments{"pinch/executor/internal/module/grains": {
		"get":     "get returns\na grain.\n\n\tgrains.get os\n\n\tgrains.fetch id\n\nUnlike Salt, it\nis quick.\n",
		"get.Key": "Its path.",
	}}
	e, err := c.describe(all, "function", "grains.get", all.functions["grains.get"])
	if err != nil {
		t.Fatal(err)
	}
	for format, c := range map[string]struct{ text, start, end string }{
		"sys.doc": {plainText([]entry{e}), "grains.get returns a grain.\n", "\nUnlike Salt, it is quick.\n\nExample:\n  pinch ssh '*' grains.get os\n"},
		"the reference": {
			modulePage("grains", []entry{e}), "\ngrains.get returns a grain.\n", "\nUnlike Salt, it is quick.\n\n```sh\npinch ssh '*' grains.get os\n```\n",
		},
	} {
		if !strings.Contains(c.text, c.start) || !strings.HasSuffix(c.text, c.end) {
			t.Errorf("%s has:\n%s", format, c.text)
		}
	}
}

func TestOnlyExcusedDeclarationsMayBeIncomplete(t *testing.T) {
	bare := entry{kind: "state", name: "a.b", arguments: []argument{{name: "x", described: true}, {name: "y"}}}
	whole := entry{kind: "state", name: "a.b", arguments: bare.arguments[:1], examples: []string{"i: a.b"}}
	for _, c := range []struct {
		entry   entry
		excused []string
		want    string
	}{
		{whole, nil, ""},
		{bare, []string{"state a.b"}, ""},
		{bare, []string{"function a.b"}, "the state a.b needs an example, and a description of its argument y"},
		{whole, []string{"state a.b"}, `remove "state a.b"`},
	} {
		err := checkComplete([]entry{c.entry}, c.excused)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
