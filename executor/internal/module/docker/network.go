package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
)

var networkOptions = []option{
	{"attachable", "", "Attachable", asFlag},
	{"check_duplicate", "", "CheckDuplicate", asFlag},
	{"driver", "", "Driver", asText},
	{"enable_ipv6", "ipv6", "EnableIPv6", asFlag},
	{"ingress", "", "Ingress", asFlag},
	{"internal", "", "Internal", asFlag},
	{"ipam", "", "IPAM", asDict},
	{"labels", "", "Labels", asLabels},
	{"options", "driver_opt driver_opts", "Options", asPairs},
	{"scope", "", "Scope", asText},
}

var ipamOptions = []option{
	{"ipam_driver", "", "Driver", asText},
	{"ipam_opts", "", "Options", asPairs},
	{"ipam_pools", "", "Config", asPools},
}

var poolOptions = []option{
	{"subnet", "", "Subnet", asSubnet},
	{"iprange", "ip_range", "IPRange", asSubnet},
	{"gateway", "", "Gateway", asAddress},
	{"aux_addresses", "aux_address", "AuxiliaryAddresses", asPairs},
}

// engineOptions are those that the engine or a driver adds to a network by itself.
var engineOptions = []string{
	"com.docker.network.enable_ipv4", "com.docker.network.enable_ipv6", "com.docker.network.driver.overlay.vxlanid_list",
}

func asSubnet(v value.Value, how reading) (value.Value, error) {
	if _, err := netip.ParsePrefix(value.Str(v)); err != nil && how.checkAddresses {
		return nil, fmt.Errorf("'%s' is not a valid subnet", value.Str(v))
	}
	return value.Str(v), nil
}

func asPools(v value.Value, how reading) (value.Value, error) {
	pools := value.NewList()
	for _, item := range value.OneOrMany(v) {
		if value.AsDict(item) == nil {
			return nil, errors.New("it must be a list of dictionaries")
		}
		pool, err := translation{ValidateIPAddrs: how.checkAddresses}.readAll(poolOptions, value.AsDict(item))
		if err != nil {
			return nil, err
		}
		pools.Append(pool)
	}
	return pools, nil
}

// networkCreation is the arguments of whatever creates a network.
type networkCreation struct {
	translation
	ClientTimeout time.Duration `arg:"client_timeout" default:"60"` // How long the engine may take to answer, in seconds.
	// The network's settings: attachable, check_duplicate, driver, enable_ipv6 (ipv6), ingress, internal, labels, options
	// (driver_opt, driver_opts), scope, ipam, ipam_driver and ipam_opts. One pool of addresses is given with subnet,
	// iprange (ip_range), gateway and aux_addresses (aux_address), and several as a list of those in ipam_pools.
	Settings *value.Dict `arg:"**kwargs"`
}

// request returns what the engine is asked for.
func (a networkCreation) request(name string) (*value.Dict, error) {
	given := under(a.Settings, nil)
	body, bodyErr := a.readOptions(networkOptions, given)
	ipam, ipamErr := a.readOptions(ipamOptions, given)
	pool, poolErr := a.readAll(poolOptions, given)
	if err := cmp.Or(bodyErr, ipamErr, poolErr); err != nil {
		return nil, err
	}
	if pool.Len() > 0 {
		ipam.Set("Config", value.ListOf(append([]*value.Dict{pool}, dictsOf(ipam.At("Config"))...)...))
	}
	if body.Has("IPAM") && ipam.Len() > 0 {
		return nil, errors.New("Cannot mix the 'ipam' argument with any of the IPAM config arguments")
	}
	fill(body, "IPAM", ipam)
	fill(body.DictAt("IPAM"), "Driver", "default")
	for _, pool := range dictsOf(body.DictAt("IPAM").At("Config")) {
		if !pool.Has("Subnet") {
			return nil, errors.New("A subnet is required in each IPAM pool")
		}
	}
	return under(body, value.DictOf("Name", name, "CheckDuplicate", true)), nil
}

func (c *client) findNetwork(ctx context.Context, name string) (*value.Dict, error) {
	found, err := c.find(ctx, "/networks/"+name)
	if err != nil || !isNamed(found, name) {
		return nil, err
	}
	return found, nil
}

// networkDifferences compares a network with the request for one. daemon is the daemon's settings.
func networkDifferences(old, wanted, daemon *value.Dict) *value.Dict {
	found := value.NewDict()
	note := func(section, field string, before, after value.Value) {
		if value.Equal(canonical("", before), canonical("", after)) {
			return
		}
		into := found
		if section != "" {
			into = within(found, section)
		}
		into.Set(field, state.Change(before, after))
	}
	defaults := value.DictOf("Driver", "bridge", "Scope", old.At("Scope"), "Labels", value.NewDict(),
		"EnableIPv6", false, "Internal", false, "Attachable", false, "Ingress", false)
	driver := cmp.Or(wanted.StringAt("Driver"), "bridge")
	options := under(wanted.DictAt("Options"), daemon.DictAt("default-network-opts").DictAt(driver))
	defaults.Set("EnableIPv6", options.At("com.docker.network.enable_ipv6") == "true")
	for _, field := range value.Strings(defaults.Keys()) {
		note("", field, old.At(field), under(wanted, defaults).At(field))
	}
	for _, name := range value.Strings(under(options, old.DictAt("Options")).Keys()) {
		before := old.DictAt("Options").At(name)
		// Without a parent, macvlan and ipvlan make one that is named after the network.
		madeUp := name == "parent" && strings.HasSuffix(textOf(before), shortID(old.StringAt("Id")))
		onlyDefault := before == nil && !wanted.DictAt("Options").Has(name)
		if !onlyDefault && (options.Has(name) || !madeUp && !slices.Contains(engineOptions, name)) {
			note("Options", name, before, options.At(name))
		}
	}
	oldIPAM, ipam := old.DictAt("IPAM"), wanted.DictAt("IPAM")
	note("IPAM", "Driver", oldIPAM.At("Driver"), ipam.At("Driver"))
	note("IPAM", "Options", oldIPAM.At("Options"), ipam.At("Options"))
	if !samePools(dictsOf(oldIPAM.At("Config")), dictsOf(ipam.At("Config"))) {
		within(found, "IPAM").Set("Config", state.Change(oldIPAM.At("Config"), value.ListOf(dictsOf(ipam.At("Config"))...)))
	}
	return found
}

// samePools allows one pool that the engine chose for each family of addresses that the user gave none for.
func samePools(old, wanted []*value.Dict) bool {
	for _, family := range []bool{false, true} {
		other := func(pool *value.Dict) bool { return strings.Contains(pool.StringAt("Subnet"), ":") != family }
		have, want := slices.DeleteFunc(slices.Clone(old), other), slices.DeleteFunc(slices.Clone(wanted), other)
		if len(want) == 0 && len(have) == 1 && looksChosen(have[0]) {
			continue
		}
		if len(have) != len(want) {
			return false
		}
		for _, pool := range want {
			if !slices.ContainsFunc(have, func(had *value.Dict) bool { return value.Equal(canonicalPool(had), canonicalPool(pool)) }) {
				return false
			}
		}
	}
	return true
}

func looksChosen(pool *value.Dict) bool {
	plain := !value.Truth(pool.At("IPRange")) && !value.Truth(pool.At("AuxiliaryAddresses"))
	return plain && (pool.Has("Gateway") || strings.Contains(pool.StringAt("Subnet"), ":"))
}

// canonicalPool drops a gateway that the engine would choose, since only some engines tell that one.
func canonicalPool(given *value.Dict) value.Value {
	pool := under(given, nil)
	address, _, _ := strings.Cut(pool.StringAt("Gateway"), "/")
	gateway, err := netip.ParseAddr(address)
	if err == nil {
		pool.Set("Gateway", gateway.String())
	}
	for _, field := range []string{"Subnet", "IPRange"} {
		prefix, err := netip.ParsePrefix(pool.StringAt(field))
		if err != nil {
			continue
		}
		prefix = prefix.Masked()
		pool.Set(field, prefix.String())
		if gateway == prefix.Addr() || gateway == prefix.Addr().Next() {
			pool.Delete("Gateway")
		}
	}
	return withoutZeros(pool)
}
