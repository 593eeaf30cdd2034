// Package firewalld manages the zones and services of firewalld.
// It runs firewall-cmd, which is slow to start, and so asks it for much at once.
package firewalld

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// Functions are the execution functions of this package.
var Functions = host.Functions{
	"firewalld.add_interface":           zoneItem{flag: "--add-interface"},
	"firewalld.add_masquerade":          onZone{flag: "--add-masquerade"},
	"firewalld.add_port":                zoneItem{flag: "--add-port"},
	"firewalld.add_port_fwd":            portForward{flag: "--add-forward-port"},
	"firewalld.add_rich_rule":           zoneItem{flag: "--add-rich-rule"},
	"firewalld.add_service":             zoneService{flag: "--add-service"},
	"firewalld.add_service_port":        serviceItem{flag: "--add-port"},
	"firewalld.add_service_protocol":    serviceItem{flag: "--add-protocol"},
	"firewalld.add_source":              zoneItem{flag: "--add-source"},
	"firewalld.allow_icmp":              zoneItem{flag: "--remove-icmp-block"},
	"firewalld.block_icmp":              zoneItem{flag: "--add-icmp-block"},
	"firewalld.default_zone":            plain{flag: "--get-default-zone"},
	"firewalld.delete_service":          definition{flag: "--delete-service"},
	"firewalld.delete_zone":             definition{flag: "--delete-zone"},
	"firewalld.get_icmp_types":          catalog{flag: "--get-icmptypes", shape: asWords},
	"firewalld.get_interfaces":          onZone{flag: "--list-interfaces", shape: asWords},
	"firewalld.get_masquerade":          onZone{flag: "--list-all", shape: asMasquerade},
	"firewalld.get_rich_rules":          onZone{flag: "--list-rich-rules", shape: asLines},
	"firewalld.get_service_ports":       serviceList{flag: "--get-ports"},
	"firewalld.get_service_protocols":   serviceList{flag: "--get-protocols"},
	"firewalld.get_services":            catalog{flag: "--get-services", shape: asWords},
	"firewalld.get_sources":             onZone{flag: "--list-sources", shape: asWords},
	"firewalld.get_zones":               catalog{flag: "--get-zones", shape: asWords},
	"firewalld.list_all":                onZone{flag: "--list-all", shape: asZones},
	"firewalld.list_icmp_block":         onZone{flag: "--list-icmp-blocks", shape: asWords},
	"firewalld.list_port_fwd":           onZone{flag: "--list-forward-ports", shape: asForwards},
	"firewalld.list_ports":              onZone{flag: "--list-ports", shape: asWords},
	"firewalld.list_services":           onZone{flag: "--list-services", shape: asWords},
	"firewalld.list_zones":              catalog{flag: "--list-all-zones", shape: asZones},
	"firewalld.make_permanent":          plain{flag: "--runtime-to-permanent"},
	"firewalld.new_service":             definition{flag: "--new-service"},
	"firewalld.new_zone":                definition{flag: "--new-zone"},
	"firewalld.reload_rules":            plain{flag: "--reload"},
	"firewalld.remove_interface":        zoneItem{flag: "--remove-interface"},
	"firewalld.remove_masquerade":       onZone{flag: "--remove-masquerade"},
	"firewalld.remove_port":             zoneItem{flag: "--remove-port"},
	"firewalld.remove_port_fwd":         portForward{flag: "--remove-forward-port"},
	"firewalld.remove_rich_rule":        zoneItem{flag: "--remove-rich-rule"},
	"firewalld.remove_service":          zoneService{flag: "--remove-service"},
	"firewalld.remove_service_port":     serviceItem{flag: "--remove-port"},
	"firewalld.remove_service_protocol": serviceItem{flag: "--remove-protocol"},
	"firewalld.remove_source":           zoneItem{flag: "--remove-source"},
	"firewalld.set_default_zone":        setDefault{},
	"firewalld.version":                 plain{flag: "--version"},
}

// States are the states of this package.
var States = host.States{
	"firewalld.present": present{},
	"firewalld.service": service{},
}

// Statuses of firewall-cmd.
const (
	invalidService = 101
	notRunning     = 252
)

func firewallCmd(ctx context.Context, args ...string) (string, error) {
	result, err := proc.Command{Argv: append([]string{"firewall-cmd"}, args...)}.Run(ctx)
	switch {
	case err != nil:
		return "", err
	case result.Retcode == notRunning:
		return "", fault.Missing.Errorf("firewalld is not running")
	case result.Retcode != 0:
		return "", &proc.ExitError{Program: "firewall-cmd", Result: result}
	}
	return strings.TrimRight(result.Stdout, "\n"), refusals(result.Stderr)
}

// refusals finds the items that failed. Given several, firewall-cmd exits with 0 if one of them worked.
func refusals(stderr string) error {
	var failed []error
	for line := range strings.Lines(stderr) {
		complains := strings.Contains(line, "Warning: ") || strings.Contains(line, "Error: ")
		alreadySo := strings.Contains(line, "ALREADY_") || strings.Contains(line, "NOT_ENABLED")
		if complains && !alreadySo {
			failed = append(failed, fmt.Errorf("firewall-cmd: %s", strings.TrimSpace(line)))
		}
	}
	return errors.Join(failed...)
}

// parseSections reads zones or services in Salt's shape: under each heading a dict of lists, in which
// the first item is the rest of the key's own line, and the others are the lines below it.
func parseSections(text string) *value.Dict {
	all, section, items := value.NewDict(), value.NewDict(), value.NewList()
	for line := range strings.Lines(text) {
		bare := strings.TrimSpace(line)
		switch {
		case bare == "":
		case line[0] == '\t':
			items.Append(bare)
		case line[0] == ' ':
			key, rest, _ := strings.Cut(bare, ":")
			items = value.ListOf(strings.TrimSpace(rest))
			section.Set(key, items)
		default:
			section = value.NewDict()
			all.Set(bare, section)
		}
	}
	return all
}

// entries returns the items of a section under a key.
func entries(section *value.Dict, key string) []string {
	lines := value.Strings(value.OneOrMany(section.At(key)))
	if len(lines) == 0 {
		return nil
	}
	return append(strings.Fields(lines[0]), lines[1:]...)
}
