package bench

import (
	"fmt"

	"pinch/internal/dev/need"
)

// states returns the dimension of an SLS that has each of its texts n times, and one state more. The states are s<i>, t<i> and last.
func states(name string, perN int, texts ...string) dimension {
	return dimension{name, 1000, func(t tree, n int) job {
		sls := ""
		for _, text := range texts {
			sls += repeated(n, text)
		}
		return t.apply(sls+fmt.Sprintf("s%d: {test.nop: [name: last]}\n", n), perN*n+1)
	}}
}

func stateDimensions() []dimension {
	return []dimension{
		states("states", 1, "s<i>: test.succeed_with_changes\n"),
		states("states-use", 1, "s<i>: {test.nop: [use: [test: last]]}\n"),
		states("states-of-one-name", 1, "s<i>: {test.nop: [name: same]}\n"),
		{"states-names", 1000, func(t tree, n int) job { return t.apply("all: {test.nop: [names: ["+repeated(n, "n<i>, ")+"]]}", n) }},
		{"states-jinja", 1000, func(t tree, n int) job {
			return t.apply(repeated(n, "{% set v<i> = salt['pillar.get']('k', <i>) %}\ns{{ v<i> }}: test.nop\n"), n)
		}},
		{"states-that-fail", 1000, func(t tree, n int) job {
			return t.apply(repeated(n, "s<i>: {test.fail_without_changes: [require: [s<next>]]}\n")+numbered("s<i>: test.nop", n), 1).failing(20, "Failed:")
		}},
		{"extend-one-state", 1000, func(t tree, n int) job {
			t.writeMany(n/10, "salt/i<i>.sls", "extend: {last: {test: [require: ["+repeated(10, "s<i>, ")+"]]}}")
			return t.apply("include: [i*]\nlast: test.nop\n"+repeated(n, "s<i>: test.nop\n"), n+1)
		}},
		{"extend", 1000, func(t tree, n int) job {
			return t.apply(repeated(n, "s<i>: test.nop\n")+"extend:\n"+repeated(n, "  s<i>: {test: [name: n<i>]}\n"), n)
		}},
		{"exclude", 1000, func(t tree, n int) job {
			return t.apply(repeated(n, "t<i>: test.nop\ns<i>: test.nop\n")+"exclude:\n"+repeated(n, "  - id: t<i>\n"), n)
		}},
		{"includes-wide", 300, func(t tree, n int) job {
			t.writeMany(n, "salt/i<i>.sls", "s<i>: test.nop\n")
			return t.apply("include:\n"+repeated(n, "  - i<i>\n"), n)
		}},
		{"includes-by-glob", 300, func(t tree, n int) job {
			t.writeMany(n, "salt/i<i>/part.sls", "s<i>: test.nop\n")
			return t.apply("include:\n"+repeated(n, "  - i<i>.*\n"), n)
		}},
		{"includes-deep", 50, func(t tree, n int) job {
			t.writeMany(n, "salt/i<i>.sls", "include: [i<next>]\ns<i>: test.nop\n")
			t.write(numbered("salt/i<i>.sls", n), "")
			return t.apply("include: [i0]", n)
		}},
		{"top-entries", 1000, func(t tree, n int) job {
			t.write("salt/top.sls", "base:\n"+repeated(n, "  'h0 or h<i>': [main]\n"))
			j := t.apply("s: test.nop", 1)
			j.args = []string{"call", "state.highstate"}
			return j
		}},
	}
}

func requisiteDimensions() []dimension {
	all := []dimension{
		states("requisites-chain", 1, "s<i>: {test.nop: [require: [s<next>]]}\n"),
		states("requisites-glob", 2, "s<i>: {test.nop: [require: [test: t<i>-*]]}\n", "t<i>-x: test.nop\n"),
		{"requisites-fan-in", 1000, func(t tree, n int) job {
			return t.apply(repeated(n, "s<i>: test.nop\n")+"last: {test.nop: [require: ["+repeated(n, "s<i>, ")+"]]}", n+1)
		}},
		{"requisites-sls", 300, func(t tree, n int) job {
			t.writeMany(n, "salt/i<i>.sls", "t<i>: test.nop\n")
			return t.apply("include: [i*]\n"+repeated(n, "s<i>: {test.nop: [require: [sls: i<i>]]}\n"), 2*n)
		}},
		{"requisites-on-one-sls", 300, func(t tree, n int) job {
			t.write("salt/other.sls", repeated(n, "t<i>: test.nop\n"))
			return t.apply("include: [other]\n"+repeated(n, "s<i>: {test.nop: [require: [sls: other]]}\n"), 2*n)
		}},
		{"requisites-missing", 500, func(t tree, n int) job {
			return t.apply(repeated(n, "state-<i>: {test.nop: [require: [test: stale-<i>]]}\n"), 0).failing(20, "state-0?")
		}},
		{"requisites-missing-sls", 300, func(t tree, n int) job {
			t.writeMany(n, "salt/part<i>.sls", "s<i>: {test.nop: [require: [sls: port<i>]]}\n")
			return t.apply("include: [part*]", 0).failing(20, "part0?")
		}},
		{"require_in-on-names", 300, func(t tree, n int) job {
			return t.apply("all: {test.nop: [names: ["+repeated(n, "n<i>, ")+"]]}\n"+repeated(n, "s<i>: {test.nop: [require_in: [test: all]]}\n"), 2*n)
		}},
		{"require_in-from-names", 1000, func(t tree, n int) job {
			return t.apply("last: test.nop\nall: {test.nop: [require_in: [last], names: ["+repeated(n, "n<i>, ")+"]]}\n", n+1)
		}},
		{"prereq-layers", 20, func(t tree, n int) job {
			const body = ": {test.succeed_with_changes: [prereq: [s<next>, t<next>]]}\n"
			return t.apply(repeated(n, "s<i>"+body+"t<i>"+body)+numbered("s<i>: test.succeed_with_changes\nt<i>: test.succeed_with_changes\n", n), 2*n+2)
		}},
	}
	for _, kind := range []string{"require", "watch", "onchanges", "onfail", "listen", "prereq", "require_in", "watch_in", "listen_in", "prereq_in"} {
		all = append(all, states("requisites-"+kind, 1, "s<i>: {test.nop: ["+kind+": [test: last]]}\n"))
	}
	return all
}

func pillarDimensions() []dimension {
	last := func(t tree, top string, n int) job {
		t.write("pillar/top.sls", "base:\n"+top)
		return job{args: []string{"call", "pillar.get", fmt.Sprint("all:k", n-1)}, prints: fmt.Sprint("v", n-1)}
	}
	const part = "all: {k<i>: [v<i>]}\nown<i>: {a: 1}\nlist: [i<i>]\n"
	return []dimension{
		{"pillar-keys", 10_000, func(t tree, n int) job {
			t.write("pillar/main.sls", "all:\n"+repeated(n, "  k<i>: v<i>\n"))
			return last(t, "  '*': [main]", n)
		}},
		{"pillar-files", 300, func(t tree, n int) job {
			t.writeMany(n, "pillar/p<i>.sls", part)
			return last(t, "  '*':\n"+repeated(n, "    - p<i>\n"), n)
		}},
		{"pillar-files-merge-lists", 300, func(t tree, n int) job {
			t.configure("pillar_merge_lists: true\n")
			t.writeMany(n, "pillar/p<i>.sls", part)
			return last(t, "  '*': [p*]", n)
		}},
		{"pillar-includes", 300, func(t tree, n int) job {
			t.writeMany(n, "pillar/p<i>.sls", part)
			t.write("pillar/main.sls", "include:\n"+repeated(n, "  - p<i>\n"))
			return last(t, "  '*': [main]", n)
		}},
		{"pillar-includes-deep", 50, func(t tree, n int) job {
			t.writeMany(n, "pillar/p<i>.sls", "include: [p<next>]\n"+part)
			t.write(numbered("pillar/p<i>.sls", n), "")
			return last(t, "  '*': [p0]", n)
		}},
		{"pillar-read-by-states", 300, func(t tree, n int) job {
			t.write("pillar/top.sls", "base: {'*': [main]}")
			t.write("pillar/main.sls", "all:\n"+repeated(n, "  k<i>: {a: <i>}\n"))
			t.write("salt/template", "{{ pillar.all[key].a }} {{ salt['pillar.get']('all:' ~ key ~ ':a') }} {{ salt['config.get']('all:k0:a') }}")
			const body = ": {file.managed: [source: salt://template, template: jinja, context: {key: {{ key }} }]}"
			return t.apply("{% for key in pillar.all %}\n<dir>/{{ key }}"+body+"\n{% endfor %}", n).with("test=True")
		}},
		{"pillar-top-entries", 1000, func(t tree, n int) job {
			t.write("pillar/main.sls", numbered(part, n-1))
			return last(t, repeated(n, "  'h0 or h<i>': [main]\n"), n)
		}},
		{"pillar-secrets", 1000, func(t tree, n int) job {
			// Each line of what is decrypted is a secret of its own.
			t.write("plain", repeated(n, "password-<i>-of-many\n"))
			t.write("pillar/top.sls", "base: {'*': [main]}")
			t.write("pillar/main.sls", "#!yaml|gpg\n"+repeated(n, "k<i>: password-<i>-of-many\n")+"sealed: |\n")
			t.run([]string{"sh", "-ec", `mkdir -m 700 home gpgkeys
				trap 'gpgconf --homedir home --kill gpg-agent' EXIT
				seal() { "$0" --homedir home --batch --quiet "$@"; }
				seal --passphrase '' --quick-generate-key test@example.test future-default default never
				seal --armor --export-secret-keys >gpgkeys/secret.asc
				seal --armor --encrypt --recipient test@example.test <plain | sed 's/^/  /' >>pillar/main.sls`, need.Program(t, "gpg")})
			return job{args: []string{"call", "pillar.items"}, prints: "**********"}
		}},
	}
}

func fileDimensions() []dimension {
	// These are measured once there is nothing left to do.
	settled := func(name string, usual int, prepare func(t tree, n int) job) dimension {
		return dimension{name, usual, func(t tree, n int) job {
			j := prepare(t, n)
			t.use(j)
			return j
		}}
	}
	edits := func(function, arguments string) dimension {
		return settled("file-"+function, 200, func(t tree, n int) job {
			t.writeMany(n, "out/f<i>", "first\nkey = 0\n")
			return t.apply(repeated(n, "<dir>/out/f<i>: {file."+function+": ["+arguments+"]}\n"), n)
		})
	}
	return []dimension{
		{"files-in-roots", 1000, func(t tree, n int) job {
			t.writeMany(n, "salt/files/f<i>", "x")
			return t.apply("s: test.nop", 1)
		}},
		settled("file-managed", 200, func(t tree, n int) job {
			t.writeMany(n, "salt/files/f<i>", "<i>")
			return t.apply(repeated(n, "<dir>/out/f<i>: {file.managed: [source: salt://files/f<i>, makedirs: true]}\n"), n)
		}),
		settled("file-recurse-clean", 200, func(t tree, n int) job {
			t.writeMany(n, "salt/files/d<i>/f", "<i>")
			return t.apply("<dir>/out: {file.recurse: [source: salt://files, clean: true]}", 1)
		}),
		settled("file-directory-recurse", 1000, func(t tree, n int) job {
			t.writeMany(n, "out/f<i>", "x")
			return t.apply("<dir>/out: {file.directory: [dir_mode: 700, file_mode: 600, recurse: [mode]]}", 1)
		}),
		settled("file-directory-clean", 300, func(t tree, n int) job {
			t.writeMany(n, "out/f<i>", "x\n")
			return t.apply("<dir>/out: {file.directory: [clean: true]}\n"+repeated(n, "<dir>/out/f<i>: {file.managed: [contents: x, require_in: [<dir>/out]]}\n"), n+1)
		}),
		settled("file-directories-clean", 300, func(t tree, n int) job {
			return t.apply(repeated(n, "<dir>/d<i>: {file.directory: [clean: true]}\n"), n)
		}),
		settled("file-accumulated", 1000, func(t tree, n int) job {
			const part = "s<i>: {file.accumulated: [name: all, filename: <dir>/out, text: line <i>, require_in: [file: <dir>/out]]}\n"
			return t.apply(repeated(n, part)+"<dir>/out: {file.managed: [contents: x]}", n+1)
		}),
		edits("append", "text: last"),
		edits("line", "content: key = 1, match: key, mode: replace"),
		edits("replace", "pattern: key = .*, repl: key = 1"),
		settled("file-append-lines", 1000, func(t tree, n int) job {
			return t.apply("<dir>/out: {file.append: [text: ["+repeated(n, "line <i>, ")+"]]}", 1)
		}),
		settled("file-keyvalue-pairs", 1000, func(t tree, n int) job {
			t.write("out", repeated(n, "key<i>=1\n"))
			return t.apply("<dir>/out: {file.keyvalue: [key_values: {"+repeated(n, "key<i>: 1, ")+"}]}", 1)
		}),
		{"file-missing-sources", 200, func(t tree, n int) job {
			t.writeMany(n, "salt/files/file<i>", "x")
			return t.apply(repeated(n, "<dir>/f<i>: {file.managed: [source: salt://files/fine<i>]}\n"), 0).failing(20, "salt://files/file0?")
		}},
		{"file-diff-lines", 2000, func(t tree, n int) job {
			t.write("out", repeated(n, "same <i>\nold <i>\n"))
			t.write("salt/new", repeated(n, "same <i>\nnew <i>\n"))
			return t.apply("<dir>/out: {file.managed: [source: salt://new]}", 1).with("test=True")
		}},
	}
}

func checkDimensions() []dimension {
	long := func(name string, status int, text, prints string) dimension {
		return dimension{"check-" + name, 500, func(t tree, n int) job {
			t.writeMany(n, "salt/files/file<i>", "x")
			t.write("salt/main.sls", repeated(n, text))
			return job{args: []string{"check"}, status: status, prints: prints}
		}}
	}
	return []dimension{
		long("long-sls", 0, "/srv/f<i>:\n  file.managed:\n    - source: salt://files/file<i>\n", "0 errors"),
		long("unknown-states", 1, "s<i>:\n  file.manged:\n    - mode: 644\n", "file.manged"),
		long("unknown-functions", 1, "s<i>:\n  file.managed:\n    - source: salt://files/file<i>\n    - user: {{ salt['nosuch.user']() }}\n", "nosuch.user"),
		long("missing-sources", 1, "/srv/f<i>:\n  file.managed:\n    - source: salt://files/fine<i>\n", "did you mean salt://files/file0?"),
		long("missing-requisites", 1, "state-<i>:\n  test.nop:\n    - require: [test: stale-<i>]\n", "stale-0"),
		{"check-files", 200, func(t tree, n int) job {
			t.writeMany(n, "salt/part<i>.sls", "s<i>:\n  test.nop:\n    - require: [test: missing<i>]\n")
			return job{args: []string{"check"}, status: 1, prints: "missing0"}
		}},
		{"check-hosts", 200, func(t tree, n int) job {
			t.write("roster", repeated(n, "h<i>: 127.0.0.1\n"))
			t.write("salt/top.sls", "base: {'*': [main]}")
			t.write("salt/main.sls", repeated(10, "s<i>: test.nop\n")+"wrong: test.nopp\n")
			return job{args: []string{"check"}, status: 1, prints: "test.nopp"}
		}},
	}
}
