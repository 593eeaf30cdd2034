package docker

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// configOptions are the arguments that go into a container's Config.
var configOptions = []option{
	{"command", "cmd", "Cmd", asCommand},
	{"domainname", "", "Domainname", asText},
	{"entrypoint", "", "Entrypoint", asCommand},
	{"environment", "env", "Env", asEnvironment},
	{"healthcheck", "", "Healthcheck", asHealthcheck},
	{"hostname", "", "Hostname", asText},
	{"labels", "label", "Labels", asLabels},
	{"mac_address", "", "MacAddress", asText},
	{"network_disabled", "", "NetworkDisabled", asFlag},
	{"ports", "expose", "ExposedPorts", asPorts},
	{"stdin_open", "interactive", "OpenStdin", asFlag},
	{"stop_signal", "", "StopSignal", asText},
	{"stop_timeout", "", "StopTimeout", asNumber},
	{"tty", "", "Tty", asFlag},
	{"user", "", "User", asText},
	{"volumes", "volume", "Volumes", asVolumes},
	{"working_dir", "workdir", "WorkingDir", asPath},
}

// hostOptions are those that go into its HostConfig.
var hostOptions = []option{
	{"auto_remove", "rm", "AutoRemove", asFlag},
	{"binds", "", "Binds", asBinds},
	{"blkio_weight", "", "BlkioWeight", asNumber},
	{"blkio_weight_device", "", "BlkioWeightDevice", asWeights},
	{"cap_add", "", "CapAdd", asTexts},
	{"cap_drop", "", "CapDrop", asTexts},
	{"cgroup_parent", "", "CgroupParent", asText},
	{"cgroupns", "", "CgroupnsMode", asText},
	{"cpu_period", "", "CpuPeriod", asNumber},
	{"cpu_quota", "", "CpuQuota", asNumber},
	{"cpu_rt_period", "", "CpuRealtimePeriod", asNumber},
	{"cpu_rt_runtime", "", "CpuRealtimeRuntime", asNumber},
	{"cpu_shares", "", "CpuShares", asNumber},
	{"cpuset_cpus", "cpuset", "CpusetCpus", asText},
	{"cpuset_mems", "", "CpusetMems", asText},
	{"device_cgroup_rules", "", "DeviceCgroupRules", asTexts},
	{"device_read_bps", "", "BlkioDeviceReadBps", asRates},
	{"device_read_iops", "", "BlkioDeviceReadIOps", asRates},
	{"device_requests", "", "DeviceRequests", asDeviceRequests},
	{"device_write_bps", "", "BlkioDeviceWriteBps", asRates},
	{"device_write_iops", "", "BlkioDeviceWriteIOps", asRates},
	{"devices", "", "Devices", asDevices},
	{"dns", "", "Dns", asAddresses},
	{"dns_opt", "dns_option", "DnsOptions", asTexts},
	{"dns_search", "", "DnsSearch", asTexts},
	{"extra_hosts", "", "ExtraHosts", asHosts},
	{"group_add", "", "GroupAdd", asTexts},
	{"init", "", "Init", asFlag},
	{"ipc_mode", "ipc", "IpcMode", asText},
	{"isolation", "", "Isolation", asText},
	{"links", "", "Links", asLinks},
	{"log_config", "", "LogConfig", asLogConfig},
	{"mem_limit", "memory", "Memory", asBytes},
	{"mem_reservation", "", "MemoryReservation", asBytes},
	{"mem_swappiness", "", "MemorySwappiness", asNumber},
	{"memswap_limit", "memory_swap", "MemorySwap", asBytes},
	{"mounts", "", "Mounts", asMounts},
	{"nano_cpus", "", "NanoCpus", asNumber},
	{"network_mode", "", "NetworkMode", asText},
	{"oom_kill_disable", "", "OomKillDisable", asFlag},
	{"oom_score_adj", "", "OomScoreAdj", asNumber},
	{"pid_mode", "", "PidMode", asText},
	{"pids_limit", "", "PidsLimit", asNumber},
	{"port_bindings", "publish", "PortBindings", asPortBindings},
	{"privileged", "", "Privileged", asFlag},
	{"publish_all_ports", "publish_all", "PublishAllPorts", asFlag},
	{"read_only", "", "ReadonlyRootfs", asFlag},
	{"restart_policy", "restart", "RestartPolicy", asRestartPolicy},
	{"runtime", "", "Runtime", asText},
	{"security_opt", "security_opts", "SecurityOpt", asTexts},
	{"shm_size", "", "ShmSize", asBytes},
	{"storage_opt", "", "StorageOpt", asPairs},
	{"sysctls", "sysctl", "Sysctls", asPairs},
	{"tmpfs", "", "Tmpfs", asTmpfs},
	{"ulimits", "ulimit", "Ulimits", asUlimits},
	{"userns_mode", "user_ns_mode", "UsernsMode", asText},
	{"uts_mode", "", "UTSMode", asText},
	{"volume_driver", "", "VolumeDriver", asText},
	{"volumes_from", "", "VolumesFrom", asTexts},
}

// otherOptions are those that no one field takes.
var otherOptions = []option{
	{"detach", "", "detach", asFlag},
	{"host_config", "", "host_config", asDict},
	{"log_driver", "", "log_driver", asText},
	{"log_opt", "", "log_opt", asPairs},
	{"platform", "", "platform", asText},
	{"use_config_proxy", "", "use_config_proxy", asFlag},
}

// creation is the arguments of whatever creates a container.
type creation struct {
	translation
	// How long the engine may take to answer, in seconds. Pulls and builds have no limit.
	ClientTimeout time.Duration `arg:"client_timeout" default:"60"`
	// The networks that the container is on, and no others. Each is a name, or a name with aliases, links,
	// ipv4_address, ipv6_address, link_local_ips and driver_opt.
	Networks value.Value `arg:"networks"`
	// The container's settings: auto_remove (rm), binds, blkio_weight, blkio_weight_device, cap_add, cap_drop, cgroup_parent,
	// cgroupns, command (cmd), cpu_period, cpu_quota, cpu_rt_period, cpu_rt_runtime, cpu_shares, cpuset_cpus (cpuset),
	// cpuset_mems, detach, device_cgroup_rules, device_read_bps, device_read_iops, device_requests, device_write_bps,
	// device_write_iops, devices, dns, dns_opt (dns_option), dns_search, domainname, entrypoint, environment (env),
	// extra_hosts, group_add, healthcheck, host_config, hostname, init, ipc_mode (ipc), isolation, labels (label), links,
	// log_config, log_driver, log_opt, mac_address, mem_limit (memory), mem_reservation, mem_swappiness, memswap_limit
	// (memory_swap), mounts, nano_cpus, network_disabled, network_mode, oom_kill_disable, oom_score_adj, pid_mode,
	// pids_limit, platform, port_bindings (publish), ports (expose), privileged, publish_all_ports (publish_all), read_only,
	// restart_policy (restart), runtime, security_opt (security_opts), shm_size, stdin_open (interactive), stop_signal,
	// stop_timeout, storage_opt, sysctls (sysctl), tmpfs, tty, ulimits (ulimit), use_config_proxy, user, userns_mode
	// (user_ns_mode), uts_mode, volume_driver, volumes (volume), volumes_from and working_dir (workdir).
	Settings *value.Dict `arg:"**kwargs"`
}

// A spec is a container as the engine is asked for it. It has what Salt would ask for, so that Salt's containers are kept.
type spec struct {
	image, platform    string
	config, hostConfig *value.Dict
	// networks has the endpoint under each network's name. It is nil if the user named none.
	networks *value.Dict
}

func (a creation) spec(image string) (spec, error) {
	given := under(a.Settings, nil)
	config, configErr := a.readOptions(configOptions, given)
	hostConfig, hostErr := a.readOptions(hostOptions, given)
	other, otherErr := a.readAll(otherOptions, given)
	networks, networksErr := a.readNetworks(a.Networks)
	if err := cmp.Or(configErr, hostErr, otherErr, networksErr); err != nil {
		return spec{}, err
	}
	s := spec{image: image, platform: other.StringAt("platform"), config: config, hostConfig: hostConfig, networks: networks}
	if hostConfig.Has("PortBindings") && hostConfig.At("PublishAllPorts") == true {
		return s, fault.Argument.Errorf("port_bindings cannot be used with publish_all_ports").About("port_bindings")
	}
	if config.Has("Hostname") && hostConfig.At("NetworkMode") == "host" {
		return s, fault.Argument.Errorf("hostname cannot be used when network_mode is host").About("hostname")
	}
	if !a.skips("binds", "volume", "volumes") {
		for _, text := range textsOf(hostConfig.At("Binds")) {
			if parts := strings.Split(text, ":"); len(parts) > 1 {
				within(config, "Volumes").Set(strings.TrimSpace(parts[1]), value.NewDict())
			}
		}
	}
	if !a.skips("port_bindings", "expose", "ports") {
		for port := range hostConfig.DictAt("PortBindings").All() {
			within(config, "ExposedPorts").Set(port, value.NewDict())
		}
	}
	attached := other.At("detach") != true
	for _, field := range []string{"AttachStdout", "AttachStderr"} {
		config.Set(field, attached)
	}
	for _, field := range []string{"AttachStdin", "StdinOnce"} {
		config.Set(field, attached && config.At("OpenStdin") == true)
	}
	if other.Has("log_driver") || other.Has("log_opt") {
		fill(hostConfig, "LogConfig", value.DictOf("Type", other.StringAt("log_driver"), "Config", other.At("log_opt")))
	}
	fill(hostConfig, "NetworkMode", "default")
	hostConfig.Update(other.DictAt("host_config"))
	if other.At("use_config_proxy") == false {
		return s, nil
	}
	proxies, err := proxyVariables()
	config.Set("Env", value.ListOf(mergeVariables(textsOf(config.At("Env")), proxies)...))
	return s, err
}

// mergeVariables adds those of weak that strong does not name.
func mergeVariables(strong, weak []string) []string {
	for _, variable := range weak {
		named := func(other string) bool { return variableName(other) == variableName(variable) }
		if !slices.ContainsFunc(strong, named) {
			strong = append(strong, variable)
		}
	}
	return strong
}

func variableName(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}
