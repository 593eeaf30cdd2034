// Package hosts manages /etc/hosts. It rewrites only the lines that it has to change.
// The setting hosts.file may name another file.
package hosts

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/manage/linefile"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/bind"
)

// settings are the settings that this module reads.
type settings struct {
	File string `setting:"hosts.file"`
}

// States are the host states.
var States = host.States{
	"host.present": present{},
	"host.absent":  absent{},
	"host.only":    only{},
}

// Functions are the hosts functions.
var Functions = host.Functions{
	"hosts.list_hosts": listHosts{},
	"hosts.get_ip":     getIP{},
	"hosts.get_alias":  getAlias{},
	"hosts.has_pair":   hasPair{},
	"hosts.add_host":   addHost{},
	"hosts.set_host":   setHost{},
	"hosts.rm_host":    removeHost{},
}

// An entry is one line, or all that the lines for one address say.
type entry struct {
	address, comment string
	names            []string
}

func parse(line string) entry {
	line, comment, _ := strings.Cut(line, "#")
	if words := strings.Fields(line); len(words) > 0 {
		return entry{words[0], strings.TrimSpace(comment), words[1:]}
	}
	return entry{}
}

// isFor compares addresses, of which one may have several spellings.
func (e entry) isFor(address string) bool {
	own, err := netip.ParseAddr(e.address)
	other, _ := netip.ParseAddr(address)
	sameText := e.address != "" && e.address == address
	return sameText || (err == nil && own == other)
}

// has ignores case, as the resolver does.
func (e entry) has(name string) bool {
	return slices.ContainsFunc(e.names, func(own string) bool { return strings.EqualFold(own, name) })
}

func (e entry) String() string {
	line := e.address + "\t\t" + strings.Join(e.names, " ")
	if e.comment != "" {
		line += "\t\t# " + e.comment
	}
	return line
}

type table struct{ *linefile.File }

func open(h *host.Host) (table, error) {
	f, err := linefile.Open(cmp.Or(homedir.Expand(bind.Settings[settings](h.Opts).File), "/etc/hosts"))
	return table{f}, err
}

func (t table) entries() []entry {
	var all []entry
	for _, line := range t.Lines {
		e := parse(line)
		if at := slices.IndexFunc(all, func(o entry) bool { return o.isFor(e.address) }); at >= 0 {
			all[at].names, all[at].comment = append(all[at].names, e.names...), cmp.Or(e.comment, all[at].comment)
		} else if e.address != "" {
			all = append(all, e)
		}
	}
	return all
}

func (t table) entry(address string) entry {
	for _, e := range t.entries() {
		if e.isFor(address) {
			return e
		}
	}
	return entry{address: address}
}

func checkAddress(address, name string) error {
	if _, err := netip.ParseAddr(address); err != nil {
		return fmt.Errorf("Invalid IP Address for %s (%s)", name, address)
	}
	return nil
}

// put gives an address one line, or none if it has no names.
func (t table) put(e entry) error {
	isOwn := func(line string) bool { return parse(line).isFor(e.address) }
	if len(e.names) == 0 {
		t.Drop(isOwn)
		return nil
	}
	t.Put(e.String(), isOwn)
	return checkAddress(e.address, e.names[0])
}

// find returns the first line of an address that has a name or, for "", any name; or -1.
func (t table) find(address, name string) int {
	return slices.IndexFunc(t.Lines, func(line string) bool {
		e := parse(line)
		return e.isFor(address) && (name == "" || e.has(name))
	})
}

// add, remove and annotate report whether they changed anything. They never join the
// lines of an address, since the first name of each line is the canonical one of the rest.
func (t table) add(address, names string) (added bool, err error) {
	for name := range strings.FieldsSeq(names) {
		if t.find(address, name) >= 0 {
			continue
		}
		if err := checkAddress(address, name); err != nil {
			return false, err
		}
		added = true
		if at := t.find(address, ""); at >= 0 {
			e := parse(t.Lines[at])
			e.names = append(e.names, name)
			t.Lines[at] = e.String()
		} else {
			t.Lines = append(t.Lines, entry{address: address, names: []string{name}}.String())
		}
	}
	return added, nil
}

func (t table) remove(address, names string) (removed bool) {
	for name := range strings.FieldsSeq(names) {
		for at := t.find(address, name); at >= 0; at = t.find(address, name) {
			e := parse(t.Lines[at])
			e.names = slices.DeleteFunc(e.names, func(other string) bool { return strings.EqualFold(other, name) })
			t.Lines[at], removed = e.String(), true
			if len(e.names) == 0 {
				t.Lines = slices.Delete(t.Lines, at, at+1)
			}
		}
	}
	return removed
}

// annotate sets the comment of the line that has the first of names.
func (t table) annotate(address, names, comment string) bool {
	name, _, _ := strings.Cut(strings.TrimSpace(names), " ")
	at := t.find(address, name)
	if at < 0 || parse(t.Lines[at]).comment == comment {
		return false
	}
	e := parse(t.Lines[at])
	e.comment = comment
	t.Lines[at] = e.String()
	return true
}

func (t table) save(context.Context) error { return t.Save() }
