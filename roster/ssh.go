package roster

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
	"pinch/internal/platform/homedir"
	"pinch/internal/platform/sshconfig"
)

// readSSHConfig lists the aliases. Their settings stay in the file, where the
// transport reads them, but for the three that Salt copies into the roster.
func (r *Roster) readSSHConfig(ctx context.Context) ([]entry, error) {
	path := homedir.ExpandLikeSSH(cmp.Or(r.settings.SSHConfigFile, cmp.Or(r.namedFiles()...), "~/.ssh/config"))
	config, err := sshconfig.Load(path)
	if err != nil {
		return nil, err
	}
	aliases, err := config.Aliases()
	if err != nil {
		return nil, err
	}
	var entries []entry
	for _, alias := range aliases {
		settings, err := config.Resolve(ctx, alias, nil)
		if err != nil {
			entries = append(entries, entry{id: alias, at: fault.Place{File: path}, unsupported: err})
			continue
		}
		given := value.DictOf("host", alias)
		for _, name := range []string{"user", "port"} {
			if text := settings.Get(name); text != "" {
				given.Set(name, text)
			}
		}
		if keys := settings.Paths("identityfile"); len(keys) > 0 {
			given.Set("priv", keys[0])
		}
		entries = append(entries, entry{id: alias, fields: given, at: fault.Place{File: path}})
	}
	return entries, nil
}

func (r *Roster) readKnownHosts(context.Context) ([]entry, error) {
	path := homedir.ExpandLikeSSH(cmp.Or(r.settings.KnownHostsFile, "~/.ssh/known_hosts"))
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	entries, hashed := knownHostsEntries(path, text)
	if hashed > 0 {
		r.warn(fault.Place{File: path}.Errorf("%d hashed names cannot be listed", hashed))
	}
	return entries, nil
}

// knownHostsEntries gives a host on another port the ID "host:port".
func knownHostsEntries(path, text string) (entries []entry, hashed int) {
	seen := map[string]bool{}
	for i, line := range strings.Split(text, "\n") {
		words := strings.Fields(line)
		if len(words) < 3 || words[0][0] == '#' || words[0][0] == '@' {
			continue
		}
		if words[0][0] == '|' {
			hashed++
			continue
		}
		for name := range strings.SplitSeq(words[0], ",") {
			e, err := address.ParseEndpoint(name)
			if err != nil { // A pattern names no one host.
				continue
			}
			id, given := e.Host, value.DictOf("host", e.Host)
			if e.Port != 0 {
				id = fmt.Sprintf("%s:%d", e.Host, e.Port)
				given.Set("port", e.Port)
			}
			if !seen[id] {
				seen[id] = true
				entries = append(entries, entry{id: id, fields: given, at: fault.Place{File: path, Line: i + 1}})
			}
		}
	}
	return entries, hashed
}
