package docker

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

// expected foretells how the engine would describe a container that it made from the spec. Salt learns that from a
// container that it makes for the purpose, which a preview must not do.
func (c *client) expected(ctx context.Context, s spec, image *value.Dict) (*value.Dict, error) {
	info, err := c.get(ctx, "/info")
	if err != nil {
		return nil, err
	}
	hostConfig := value.DeepCopy(s.hostConfig)
	addEngineDefaults(hostConfig, info, c.daemonSettings())
	addLimitDefaults(hostConfig, info)
	for _, field := range []string{"NetworkMode", "PidMode", "IpcMode"} {
		name, shared := strings.CutPrefix(hostConfig.StringAt(field), "container:")
		if !shared {
			continue
		}
		other, err := c.findContainer(ctx, name)
		if err != nil {
			return nil, err
		}
		hostConfig.Set(field, "container:"+cmp.Or(other.id(), name))
	}
	return value.DictOf("Config", withImageDefaults(s.config, image.DictAt("Config")), "HostConfig", hostConfig), nil
}

func withImageDefaults(given, image *value.Dict) *value.Dict {
	config := value.DeepCopy(given)
	for _, field := range []string{"User", "WorkingDir", "StopSignal"} {
		fill(config, field, image.StringAt(field))
	}
	for _, field := range []string{"ExposedPorts", "Labels", "Volumes"} {
		config.Set(field, under(config.DictAt(field), image.DictAt(field)))
	}
	config.Set("Env", value.ListOf(mergeVariables(textsOf(config.At("Env")), textsOf(image.At("Env")))...))
	for field, v := range image.DictAt("Healthcheck").All() {
		fill(within(config, "Healthcheck"), value.Str(field), v)
	}
	// An entrypoint of the user's also drops the image's command.
	if !value.Truth(config.At("Entrypoint")) {
		fill(config, "Cmd", image.At("Cmd"))
	}
	if !config.Has("Entrypoint") {
		config.Set("Entrypoint", image.At("Entrypoint"))
	}
	if slices.Equal(textsOf(config.At("Entrypoint")), []string{""}) {
		config.Delete("Entrypoint")
	}
	return config
}

func addEngineDefaults(hostConfig, info, daemon *value.Dict) {
	fill(daemon, "default-shm-size", "64m")
	fill(daemon, "default-ipc-mode", "private")
	if info.At("CgroupVersion") == "2" {
		fill(daemon, "default-cgroupns-mode", "private")
	} else if info.Has("CgroupVersion") {
		fill(daemon, "default-cgroupns-mode", "host")
	}
	shmSize, _ := asBytes(daemon.At("default-shm-size"), reading{})
	fill(hostConfig, "ShmSize", shmSize)
	fill(hostConfig, "IpcMode", daemon.At("default-ipc-mode"))
	fill(hostConfig, "CgroupnsMode", daemon.At("default-cgroupns-mode"))
	fill(hostConfig, "Runtime", info.At("DefaultRuntime"))

	log := within(hostConfig, "LogConfig")
	fill(log, "Type", info.At("LoggingDriver"))
	if log.At("Type") == info.At("LoggingDriver") {
		log.Set("Config", under(log.DictAt("Config"), daemon.DictAt("log-opts")))
	}
	for name, limit := range daemon.DictAt("default-ulimits").All() {
		named := func(given *value.Dict) bool { return given.At("Name") == name }
		if !slices.ContainsFunc(dictsOf(hostConfig.At("Ulimits")), named) {
			addTo(hostConfig, "Ulimits", limit)
		}
	}

	isLabel := func(option string) bool { return strings.HasPrefix(option, "label=") }
	unconfined := hostConfig.At("Privileged") == true || hostConfig.At("PidMode") == "host" || hostConfig.At("IpcMode") == "host"
	if unconfined && !slices.ContainsFunc(textsOf(hostConfig.At("SecurityOpt")), isLabel) {
		addTo(hostConfig, "SecurityOpt", "label=disable")
	}
	// The engine keeps links only on its default network.
	if mode := hostConfig.At("NetworkMode"); mode != "default" && mode != "bridge" {
		hostConfig.Delete("Links")
	}
}

// addLimitDefaults also drops the limits that the kernel lacks, as the engine does.
func addLimitDefaults(hostConfig, info *value.Dict) {
	if memory, _ := hostConfig.At("Memory").(int64); memory > 0 {
		fill(hostConfig, "MemorySwap", 2*memory)
		if info.At("MemoryLimit") == false {
			hostConfig.Delete("Memory")
		}
		if info.At("SwapLimit") == false {
			hostConfig.Set("MemorySwap", int64(-1))
		}
	}
	if info.At("OomKillDisable") == false {
		hostConfig.Delete("OomKillDisable")
	}
	if info.At("CgroupVersion") == "2" {
		hostConfig.Delete("MemorySwappiness")
	}
}

// daemonSettings reads the defaults that the API does not tell, from the daemon's command line and its file.
// What cannot be read costs only the truth of a preview: a run asks the engine before it replaces a container.
func (c *client) daemonSettings() *value.Dict {
	if c.socket == "" {
		return value.NewDict()
	}
	pid, _ := os.ReadFile(strings.TrimSuffix(c.socket, ".sock") + ".pid")
	commandLine, _ := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/cmdline")
	flags := daemonFlags(strings.Split(string(commandLine), "\x00"))
	text, _ := os.ReadFile(cmp.Or(flags.StringAt("config-file"), "/etc/docker/daemon.json"))
	file, _ := pyjson.Load(string(text))
	return under(flags, value.AsDict(file))
}

// daemonFlags gives dockerd's flags the names and shapes that they have in its file.
func daemonFlags(words []string) *value.Dict {
	flags := value.NewDict()
	for i, word := range words {
		name, text, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) {
			text = words[i+1]
		}
		switch name {
		case "--log-opt":
			key, content, _ := strings.Cut(text, "=")
			within(flags, "log-opts").Set(key, content)
		case "--default-ulimit":
			if limits, err := asUlimits(text, reading{}); err == nil {
				for _, limit := range dictsOf(limits) {
					within(flags, "default-ulimits").Set(limit.At("Name"), limit)
				}
			}
		case "--config-file", "--default-shm-size", "--default-ipc-mode", "--default-cgroupns-mode":
			flags.Set(name[2:], text)
		}
	}
	return flags
}
