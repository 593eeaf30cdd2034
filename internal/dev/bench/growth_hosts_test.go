package bench

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// listing is the job that lists the hosts of a target, of which the last is number n-1.
func listing(n int, args ...string) job {
	return job{args: append([]string{"ssh", "--hosts"}, args...), prints: fmt.Sprint("h", n-1)}
}

func rosterDimensions() []dimension {
	inOneFile := func(kind string, text func(n int) string) dimension {
		return dimension{"roster-" + kind, 1000, func(t tree, n int) job {
			t.write("inventory", text(n))
			t.configure("ssh_known_hosts_file: " + t.dir + "/inventory\n")
			return listing(n, "--roster="+kind, "--roster-file=inventory", "*")
		}}
	}
	return []dimension{
		inOneFile("flat", func(n int) string { return repeated(n, "h<i>: {host: h<i>.test, user: deploy}\n") }),
		inOneFile("ansible", func(n int) string { return repeated(n, "[g<i>]\nh<i> ansible_user=deploy\n[web]\nh<i>\n") }),
		inOneFile("sshconfig", func(n int) string { return repeated(n, "Host h<i>\n  HostName h<i>.test\n  User deploy\n") }),
		inOneFile("sshknownhosts", func(n int) string { return repeated(n, "h<i> ssh-ed25519 AAAA\n") }),
		inOneFile("terraform", func(n int) string {
			return `{"resources": [` + repeated(n, `{"type": "salt_host", "instances": [{"attributes": {"salt_id": "h<i>", "host": "h<i>.test"}}]},`+"\n") + "{}]}"
		}),
		{"roster-dir", 500, func(t tree, n int) job {
			t.writeMany(n, "roster.d/h<i>", "host: h<i>.test\n")
			return listing(n, "--roster=dir", "*")
		}},
		{"roster-exec", 1000, func(t tree, n int) job {
			t.write("inventory", "#!/bin/sh\ncat <<END\n{"+repeated(n, `"h<i>": {"host": "h<i>.test"},`+"\n")+`"last": {}}`+"\nEND\n")
			if err := os.Chmod(filepath.Join(t.dir, "inventory"), 0o700); err != nil {
				t.Fatal(err)
			}
			return listing(n, "--roster=exec", "--roster-file=inventory", "*")
		}},
		{"roster-clustershell", 1000, func(_ tree, n int) job {
			return listing(n, "--roster=clustershell", fmt.Sprintf("h[0-%d]!h[1-%d]", n, n/2))
		}},
		{"roster-scan-ports", 50, func(t tree, n int) job {
			// A scan of ports that are ours, all on one address.
			ports := make([]string, n)
			for i := range ports {
				listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { listener.Close() })
				_, ports[i], _ = net.SplitHostPort(listener.Addr().String())
			}
			return job{args: []string{"ssh", "--hosts", "--roster=scan", "--scan-ports=" + strings.Join(ports, ","), "127.0.0.1"}, prints: "127.0.0.1"}
		}},
	}
}

func targetDimensions() []dimension {
	target := func(name, flag string, expression func(n int) string) dimension {
		return dimension{"target-" + name, 500, func(t tree, n int) job {
			t.write("roster", repeated(n, "h<i>: {host: 127.0.0.1, grains: {role: web}}\n"))
			t.write("pillar/top.sls", "base: {'*': [role]}")
			t.write("pillar/role.sls", "role: {{ grains.role }}\n")
			t.configure("nodegroups: {web: [" + repeated(n, "h<i>, ") + "]}\n")
			return listing(n, flag, expression(n))
		}}
	}
	fixed := func(expression string) func(int) string { return func(int) string { return expression } }
	return []dimension{
		target("glob", "--", fixed("h*")),
		target("list", "-L", func(n int) string { return repeated(n, "h<i>,") + "h0" }),
		target("range", "-R", func(n int) string { return fmt.Sprintf("h[0-%d]", n-1) }),
		target("pcre", "-E", fixed(`h\d+`)),
		target("grain", "-G", fixed("role:w*")),
		target("grain-pcre", "-P", fixed("role:w.b")),
		target("pillar", "-I", fixed("role:web")),
		target("pillar-pcre", "-J", fixed("role:w.b")),
		target("ipcidr", "-S", fixed("127.0.0.0/8")),
		target("nodegroup", "-N", fixed("web")),
		target("compound", "-C", func(n int) string { return "G@role:web and ( " + repeated(n, "h<i> or ") + "h0 )" }),
	}
}

// fleet writes a roster of hosts that are behind a command, and so are this machine without a login.
func (t tree) fleet(n int, args ...string) job {
	t.write("roster", repeated(n, "h<i>: {command: [], thin_dir: "+t.dir+"/thin, mine_functions: {test.ping: []}}\n"))
	t.use(job{args: []string{"ssh", "h0", "test.ping"}, prints: "True"})
	return job{args: append([]string{"ssh", "*"}, args...), prints: fmt.Sprint("h", n-1)}
}

func fleetDimensions() []dimension {
	const count = "{{ salt['mine.get']('*', 'test.ping') | length }}"
	return []dimension{
		{"hosts", 20, func(t tree, n int) job { return t.fleet(n, "test.ping") }},
		{"hosts-mine-in-states", 20, func(t tree, n int) job {
			t.write("salt/main.sls", "peers-"+count+": test.nop")
			j := t.fleet(n, "state.apply", "main", "concurrent=True")
			j.prints = fmt.Sprint("peers-", n)
			return j
		}},
		{"hosts-mine-in-pillar", 20, func(t tree, n int) job {
			t.write("pillar/top.sls", "base: {'*': [peers]}")
			t.write("pillar/peers.sls", "peers: peers-"+count)
			j := t.fleet(n, "pillar.get", "peers")
			j.prints = fmt.Sprint("peers-", n)
			return j
		}},
		{"hosts-1MB-pillar", 5, func(t tree, n int) job {
			t.write("pillar/top.sls", "base: {'*': [users, own]}")
			t.write("pillar/users.sls", "users:\n"+repeated(15_000, "  user<i>:\n    uid: <i>\n    groups: [a, b]\n    shell: /bin/sh\n"))
			t.write("pillar/own.sls", "users: {own: {{ grains.id }}}")
			return t.fleet(n, "pillar.get", "users:own")
		}},
		{"hosts-in-pillar-top", 100, func(t tree, n int) job {
			t.write("roster", repeated(n, "h<i>: 127.0.0.1\n"))
			t.write("pillar/top.sls", "base:\n"+repeated(n, "  h<i>: [h<i>]\n"))
			t.writeMany(n, "pillar/h<i>.sls", "role: web\n")
			return listing(n, "-I", "role:web")
		}},
	}
}

func outputDimensions() []dimension {
	var all []dimension
	for _, format := range strings.Fields("highstate nested json yaml txt raw grouped profile junit markdown html") {
		all = append(all, dimension{"out-" + format, 500, func(t tree, n int) job {
			j := t.apply(repeated(n, "s<i>: test.succeed_with_changes\n"), n).with("--out=" + format)
			j.prints = ""
			return j
		}})
	}
	for _, format := range strings.Fields("grouped html") {
		all = append(all, dimension{"out-" + format + "-hosts", 20, func(t tree, n int) job {
			t.write("salt/main.sls", repeated(20, "s<i>: test.succeed_with_changes\n")+"{{ grains.id }}: test.succeed_with_changes\n")
			return t.fleet(n, "state.apply", "main", "concurrent=True", "--out="+format)
		}})
	}
	return append(all, dimension{"out-lines", 50_000, func(_ tree, n int) job {
		return job{args: []string{"call", "cmd.run", fmt.Sprint("seq ", n)}, prints: fmt.Sprint(n)}
	}})
}

func commandDimensions() []dimension {
	return []dimension{
		{"stored-jobs", 300, func(t tree, n int) job {
			t.configure("keep_jobs_seconds: 0\n")
			t.use(t.fleet(1, "test.ping", "--jid="+sampleJID))
			stored, err := os.ReadFile(filepath.Join(t.dir, "root/cache/history", sampleJID, "0.jsonl"))
			if err != nil {
				t.Fatal(err)
			}
			for i := range n {
				jid := fmt.Sprintf("%d%06d", int64(firstCopy), i)
				t.write("root/cache/history/"+jid+"/0.jsonl", strings.ReplaceAll(string(stored), sampleJID, jid))
			}
			return job{args: []string{"history"}, prints: sampleJID}
		}},
		{"orchestration-steps", 20, func(t tree, n int) job {
			t.fleet(1)
			t.write("salt/steps.sls", repeated(n, "s<i>: {salt.function: [name: test.ping, tgt: h0]}\n"))
			return job{args: []string{"run", "state.orchestrate", "steps"}, prints: fmt.Sprint("Succeeded: ", n)}
		}},
		{"saved-plan-states", 500, func(t tree, n int) job {
			t.write("salt/main.sls", repeated(n, "s<i>: test.succeed_with_changes\n"))
			t.use(t.fleet(1, "state.apply", "main", "test=True", "--plan-out=saved.plan"))
			return job{args: []string{"ssh", "--plan=saved.plan"}, prints: fmt.Sprint("Succeeded: ", n)}
		}},
		{"diff-states", 500, func(t tree, n int) job { return t.diff(1, n) }},
		{"diff-pillar-keys", 1000, func(t tree, n int) job {
			t.write("pillar/top.sls", "base: {'*': [main]}")
			t.write("pillar/main.sls", repeated(n, "password<i>: old-<i>-secret\n"))
			j := t.diff(1, 1)
			t.write("pillar/main.sls", repeated(n, "password<i>: new-<i>-secret\n"))
			return j
		}},
		{"diff-files", 100, func(t tree, n int) job {
			t.writeMany(n, "salt/parts/p<i>.sls", "/srv/p<i>: {file.managed: [source: salt://files/f<i>, template: jinja]}\n")
			t.writeMany(n, "salt/files/f<i>", "old <i>\n")
			t.write("salt/all.sls", "include: [parts.*]")
			j := t.diff(1, 1)
			t.writeMany(n, "salt/files/f<i>", "new <i>\n")
			return j
		}},
		{"diff-hosts", 50, func(t tree, n int) job { return t.diff(n, 20) }},
	}
}

// diff returns the job that finds every state changed on every host.
func (t tree) diff(hosts, states int) job {
	t.write("roster", repeated(hosts, "h<i>: 127.0.0.1\n"))
	t.write("salt/top.sls", "base: {'*': [main, all]}")
	t.run([]string{"touch", "salt/all.sls"})
	t.write("salt/main.sls", repeated(states, "/srv/f<i>: {file.managed: [contents: old]}\n"))
	t.run([]string{"sh", "-ec", "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first"})
	t.write("salt/main.sls", repeated(states, "/srv/f<i>: {file.managed: [contents: new-{{ grains.id }}]}\n"))
	return job{args: []string{"diff", "HEAD"}, prints: fmt.Sprint("/srv/f", states-1)}
}
