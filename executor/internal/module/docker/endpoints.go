package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/executor/internal/core/state"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

var endpointOptions = []option{
	{"aliases", "", "Aliases", asTexts},
	{"links", "", "Links", asLinks},
	{"driver_opt", "", "DriverOpts", asPairs},
	{"mac_address", "", "MacAddress", asText},
	{"ipv4_address", "", "IPv4Address", asAddress},
	{"ipv6_address", "", "IPv6Address", asAddress},
	{"link_local_ips", "", "LinkLocalIPs", asAddresses},
}

// automaticFields are what the engine chooses for an endpoint without a fixed address.
var automaticFields = []string{"IPAddress", "Gateway", "GlobalIPv6Address", "IPv6Gateway"}

// readEndpoint reads how a container is on one network.
func (t translation) readEndpoint(given *value.Dict) (*value.Dict, error) {
	for name, v := range given.All() {
		if v == nil {
			return nil, fmt.Errorf("'%s' is missing a value", value.Str(name))
		}
	}
	endpoint, err := t.readAll(endpointOptions, given)
	if err != nil {
		return nil, err
	}
	for _, field := range []string{"IPv4Address", "IPv6Address", "LinkLocalIPs"} {
		if v, _ := endpoint.Delete(field); value.Truth(v) {
			within(endpoint, "IPAMConfig").Set(field, v)
		}
	}
	return endpoint, nil
}

func (t translation) readNetworks(v value.Value) (*value.Dict, error) {
	if v == nil {
		return nil, nil
	}
	named, _ := pairsOf(v, "\x00", true)
	networks := value.NewDict()
	for name, settings := range named.All() {
		given := value.AsDict(repacked(settings))
		if given == nil && value.Truth(settings) {
			return nil, fmt.Errorf("Invalid configuration for network '%s'", value.Str(name))
		}
		endpoint, err := t.readEndpoint(given)
		if err != nil {
			return nil, fmt.Errorf("Invalid configuration for network '%s': %w", value.Str(name), err)
		}
		networks.Set(name, endpoint)
	}
	return networks, nil
}

// wantedEndpoints returns all that a container of the spec is to be on. A network that is not there is a fault.Missing.
func (c *client) wantedEndpoints(ctx context.Context, s spec) (*value.Dict, error) {
	wanted := s.networks
	mode := s.hostConfig.StringAt("NetworkMode")
	switch {
	case wanted.Len() > 0:
	case strings.HasPrefix(mode, "container:") || s.config.At("NetworkDisabled") == true:
		return nil, nil
	case mode == "host" || mode == "none" || wanted == nil:
		wanted = value.DictOf(canonical("NetworkMode", mode), value.NewDict())
	}
	byName := value.NewDict()
	var missing []string
	for name, endpoint := range wanted.All() {
		network, err := c.findNetwork(ctx, value.Str(name))
		if err != nil {
			return nil, err
		}
		// A daemon may run without its default bridge, and still lists that for a container.
		if network == nil && name != "bridge" {
			missing = append(missing, value.Str(name))
		}
		byName.Set(cmp.Or(network.StringAt("Name"), value.Str(name)), endpoint)
	}
	if len(missing) > 0 {
		return nil, fault.Missing.Errorf("The following networks are not present: %s", strings.Join(missing, ", "))
	}
	return byName, nil
}

// ownSettings returns what was asked for an endpoint, without what the engine has added.
func (c container) ownSettings(network string) *value.Dict {
	endpoint, own := c.endpoints().DictAt(network), value.NewDict()
	for _, field := range []string{"Links", "IPAMConfig", "DriverOpts"} {
		if v := withoutZeros(endpoint.At(field)); v != nil {
			own.Set(field, v)
		}
	}
	for _, alias := range textsOf(endpoint.At("Aliases")) {
		if alias != shortID(c.id()) {
			addTo(own, "Aliases", alias)
		}
	}
	return own
}

// endpointChanges says, for each network, how the container's endpoint differs from the wanted one. Nil wants no change.
func endpointChanges(target container, wanted *value.Dict) *value.Dict {
	changes := value.NewDict()
	if wanted == nil {
		return changes
	}
	for _, name := range value.Strings(under(target.endpoints(), wanted).Keys()) {
		if found := endpointChange(target, name, wanted.DictAt(name)); found.Len() > 0 {
			changes.Set(name, found)
		}
	}
	return changes
}

func endpointChange(target container, network string, wanted *value.Dict) *value.Dict {
	found, current, own := value.NewDict(), target.endpoints().DictAt(network), target.ownSettings(network)
	// Older engines add the host's name to the aliases.
	others := func(aliases value.Value) value.Value {
		isHostname := func(alias string) bool { return alias == target.DictAt("Config").StringAt("Hostname") }
		return sortedItems("Aliases", value.ListOf(slices.DeleteFunc(textsOf(aliases), isHostname)...))
	}
	note := func(field string, same bool) {
		if !same {
			found.Set(field, state.Change(own.At(field), wanted.At(field)))
		}
	}
	note("Aliases", value.Equal(others(own.At("Aliases")), others(wanted.At("Aliases"))))
	note("Links", value.Equal(sortedItems("Links", own.At("Links")), sortedItems("Links", wanted.At("Links"))))
	for _, field := range []string{"IPAMConfig", "DriverOpts"} {
		note(field, value.Equal(own.At(field), withoutZeros(wanted.At(field))))
	}
	mac, currentMAC := wanted.StringAt("MacAddress"), current.StringAt("MacAddress")
	if mac != "" && target.state() == isRunning && !strings.EqualFold(mac, currentMAC) {
		found.Set("MacAddress", state.Change(currentMAC, mac))
	}
	before, after := addressing(current), addressing(wanted)
	if before == after {
		return found
	}
	told := false
	for _, field := range automaticFields {
		if before == "automatic" && value.Truth(current.At(field)) {
			found.Set(field, state.Change(current.At(field), nil))
			told = true
		}
	}
	if !told && (before == "automatic" || after == "automatic") {
		found.Set("IPConfiguration", state.Change(before, after))
	}
	return found
}

func addressing(endpoint *value.Dict) string {
	switch {
	case endpoint == nil:
		return "not connected"
	case withoutZeros(endpoint.At("IPAMConfig")) != nil:
		return "static"
	}
	return "automatic"
}

// tellAddresses puts the addresses that a container has got in the place of "automatic".
func tellAddresses(changes *value.Dict, target container) {
	for network, v := range changes.All() {
		found := value.AsDict(v)
		if found.DictAt("IPConfiguration").At("new") != "automatic" {
			continue
		}
		for _, field := range automaticFields {
			if address := target.endpoints().DictAt(network).At(field); value.Truth(address) {
				found.Set(field, state.Change(nil, address))
				found.Delete("IPConfiguration")
			}
		}
	}
}

func (c *client) attach(ctx context.Context, id, network string, endpoint *value.Dict) error {
	return c.post(ctx, "/networks/"+network+"/connect", nil, value.DictOf("Container", id, "EndpointConfig", under(endpoint, nil)))
}

func (c *client) detach(ctx context.Context, id, network string) error {
	return c.post(ctx, "/networks/"+network+"/disconnect", nil, value.DictOf("Container", id))
}

// rewire gives a container the wanted endpoints. It returns the changes that it made, and a comment on each.
// It leaves networks last, and goes back to the old endpoint where the new one is refused.
func (c *client) rewire(ctx context.Context, target container, wanted *value.Dict) (report, error) {
	done, changes := report{changes: value.NewDict()}, endpointChanges(target, wanted)
	for _, network := range value.Strings(changes.Keys()) {
		was, stays := target.endpoints().Has(network), wanted.Has(network)
		if was {
			if err := c.detach(ctx, target.id(), network); err != nil {
				return done, fmt.Errorf("Failed to disconnect from network '%s': %w", network, err)
			}
		}
		if stays {
			if err := c.attach(ctx, target.id(), network, wanted.DictAt(network)); err != nil {
				if was {
					err = errors.Join(err, c.attach(context.WithoutCancel(ctx), target.id(), network, target.ownSettings(network)))
				}
				return done, fmt.Errorf("Failed to connect to network '%s': %w", network, err)
			}
		}
		done.changes.Set(network, changes.At(network))
		switch {
		case was && stays:
			done.say("Reconnected to network '%s' with updated configuration", network)
		case was:
			done.say("Disconnected from network '%s'", network)
		default:
			done.say("Connected to network '%s'", network)
		}
	}
	return done, nil
}
