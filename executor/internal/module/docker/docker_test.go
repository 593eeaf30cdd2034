package docker

import (
	"strings"
	"testing"

	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/yaml"
)

func load(t *testing.T, text string) *value.Dict {
	t.Helper()
	data, err := yaml.Load(text)
	if err != nil {
		t.Fatal(err)
	}
	return value.AsDict(data)
}

func specOf(t *testing.T, arguments string) (spec, error) {
	t.Helper()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	given, err := bind.Strict(creation{}, value.Args{Keywords: load(t, arguments)})
	if err != nil {
		t.Fatal(err)
	}
	return given.spec("image")
}

func TestFormsOfArguments(t *testing.T) {
	for _, c := range [][2]string{
		{`env: A=1, B=x=y`, `Env: [A=1, B=x=y]`},
		{`env: [A: 1, B: null, 'C=a,b']`, `Env: [A=1, B, 'C=a,b']`},
		{`{env: ['A= 1 ', B], skip_translate: environment}`, `Env: ['A= 1 ', B]`},
		{`{env: A=1, environment: B=2, ignore_collisions: true}`, `Env: [B=2]`},
		{`cmd: redis --save ""`, `Cmd: [redis, --save, '']`},
		{`publish: 53/udp`, `{ExposedPorts: {53/udp: {}}, PortBindings: {53/udp: [{HostIp: '', HostPort: ''}]}}`},
		{`publish: '[::1]:80-81:90-91'`, `PortBindings: {90/tcp: [{HostIp: '::1', HostPort: '80'}], 91/tcp: [{HostIp: '::1', HostPort: '81'}]}`},
		{`publish: {80: [127.0.0.1, 1]}`, `PortBindings: {80/tcp: [{HostIp: 127.0.0.1, HostPort: '1'}]}`},
		{`publish: {80: [1, 2]}`, `PortBindings: {80/tcp: [{HostIp: '', HostPort: '1'}, {HostIp: '', HostPort: '2'}]}`},
		{`binds: {/a: {bind: /b, ro: true}}`, `{Binds: ['/a:/b:ro'], Volumes: {/b: {}}}`},
		{`binds: ['/a:/b:ro,z']`, `Binds: ['/a:/b:ro,z']`},
		{`restart: no`, `RestartPolicy: {Name: 'no', MaximumRetryCount: 0}`},
		{`restart: {Name: always}`, `RestartPolicy: {Name: always}`},
		{`ulimit: core=-1,nofile=1:2`, `Ulimits: [{Name: core, Soft: -1, Hard: -1}, {Name: nofile, Soft: 1, Hard: 2}]`},
		{`{memory: 1.5GB, memory_swap: -1}`, `{Memory: 1610612736, MemorySwap: -1}`},
		{`extra_hosts: ['b:::1', a: host-gateway]`, `ExtraHosts: ['a:host-gateway', 'b:::1']`},
		{`healthcheck: [test: 'a, b', retries: 2]`, `Healthcheck: {Test: [CMD-SHELL, 'a, b'], Retries: 2}`},
		{`{shm_size: 1k, host_config: {ShmSize: 5}}`, `ShmSize: 5`},
	} {
		s, err := specOf(t, c[0])
		for field, want := range load(t, c[1]).All() {
			if got := under(s.config, s.hostConfig).At(field); err != nil || !value.Equal(got, want) {
				t.Errorf("%s: %s is %s, %v", c[0], field, value.Repr(got), err)
			}
		}
	}
}

func TestWrongArguments(t *testing.T) {
	for arguments, want := range map[string]string{
		`{env: A=1, environment: B=2}`:    "'env' is an alias for 'environment'",
		`env: A=hunter,two`:               "item 2 is not a key=value pair",
		`publish: '80-82:90'`:             "same number of ports",
		`publish: 'nowhere:80:80'`:        "not a valid IP address",
		`ports: 70000`:                    "not a port",
		`memory: lots`:                    "not a number of bytes",
		`healthcheck: {every: 1}`:         "'every' is not supported",
		`networks: [a: [address: 1]]`:     "'address' is not supported",
		`networks: [a: [aliases: null]]`:  "missing a value",
		`{publish: 1, publish_all: true}`: "cannot be used with",
	} {
		if _, err := specOf(t, arguments); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", arguments, err)
		}
	}
}

func TestDifferences(t *testing.T) {
	image := load(t, `{Cmd: [serve], Env: [A=image], Labels: {a: b}, Healthcheck: {Test: [CMD, x], Retries: 3}}`)
	describe := func(arguments string) (spec, *value.Dict) {
		s, err := specOf(t, arguments)
		if err != nil {
			t.Fatal(err)
		}
		return s, value.DictOf("Config", withImageDefaults(s.config, image), "HostConfig", s.hostConfig)
	}
	for _, c := range [][3]string{
		{`{}`, `{cmd: serve, env: A=image, labels: a=b, healthcheck: {retries: 3}, restart: 'no', network_mode: bridge}`, ""},
		{`{cap_add: [CAP_KILL, chown], hostname: old}`, `cap_add: CHOWN,KILL`, ""},
		{`hostname: old`, `hostname: new`, "Hostname"},
		{`{}`, `entrypoint: sh`, "Cmd Entrypoint"},
		{`cmd: a b`, `cmd: b a`, "Cmd"},
		{`{labels: empty, tmpfs: /run}`, `{}`, "Labels Tmpfs"},
		{`{}`, `stop_timeout: 0`, "StopTimeout"},
	} {
		_, old := describe(c[0])
		s, wanted := describe(c[1])
		found := s.differences(container{old}, wanted)
		if got := strings.Join(value.Strings(under(found.DictAt("HostConfig"), found.DictAt("Config")).Keys()), " "); got != c[2] {
			t.Errorf("from %s to %s: %q differ", c[0], c[1], got)
		}
	}
}

func TestSamePools(t *testing.T) {
	for text, want := range map[string]bool{
		`{old: [{Subnet: 10.0.0.0/24, Gateway: 10.0.0.1}], new: []}`:                       true,
		`{old: [{Subnet: 10.0.0.0/24, Gateway: 10.0.0.1}], new: [Subnet: 10.0.0.0/24]}`:    true,
		`{old: [{Subnet: 10.0.0.0/24, Gateway: 10.0.0.9}], new: [Subnet: 10.0.0.0/24]}`:    false,
		`{old: [Subnet: 10.0.0.0/24], new: [Subnet: 10.0.1.0/24]}`:                         false,
		`{old: [Subnet: 10.0.0.0/24], new: [Subnet: 10.0.0.0/24, Subnet: 'fd00::/64']}`:    false,
		`{old: [{Subnet: 10.0.0.0/24, Gateway: 10.0.0.1, IPRange: 10.0.0.0/25}], new: []}`: false,
	} {
		if pools := load(t, text); samePools(dictsOf(pools.At("old")), dictsOf(pools.At("new"))) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestDaemonFlags(t *testing.T) {
	got := daemonFlags(strings.Fields("dockerd --default-ulimit nofile=1:2 --log-opt=max-size=1m --config-file /f"))
	want := load(t, `{default-ulimits: {nofile: {Name: nofile, Soft: 1, Hard: 2}}, log-opts: {max-size: 1m}, config-file: /f}`)
	if !value.Equal(got, want) {
		t.Error(value.Repr(got))
	}
}

func TestImageNames(t *testing.T) {
	for image, want := range map[string]string{
		"nginx":                  hub + " nginx latest",
		"docker.io/a/b:1":        hub + " docker.io/a/b 1",
		"r.test:5000/a":          "r.test:5000 r.test:5000/a latest",
		"localhost/a@sha256:abc": "localhost localhost/a sha256:abc",
	} {
		repository, tag := splitTag(image)
		if got := registryOf(image) + " " + repository + " " + tag; got != want {
			t.Errorf("%s: %s", image, got)
		}
	}
}

func TestDockerignore(t *testing.T) {
	folder := buildContext{ignore: ignoreRules("# note\n*.key\n/logs/\n!logs/keep\n**/*.tmp\n")}
	for name, want := range map[string]bool{
		"a.key": true, "d/a.key": false, "logs/a": true, "logs/keep": false, "a.tmp": true, "d/e/a.tmp": true, "# note": false,
	} {
		if got, _ := folder.ignores(name); got != want {
			t.Errorf("%s: ignored is %v", name, got)
		}
	}
	if _, whole := folder.ignores("logs"); whole {
		t.Error("logs would be skipped, with the file to keep")
	}
}

func TestANameIsNotTheStartOfAnID(t *testing.T) {
	found := value.DictOf("Id", "db0123456789abcdef", "Name", "/web")
	if isNamed(found, "db") || !isNamed(found, "web") || !isNamed(found, "db0123456789") {
		t.Error("want web and the long ID to name it, and not db")
	}
}
