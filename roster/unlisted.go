package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"pinch/internal/base/fault"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
	"pinch/internal/platform/atomicfile"
	"pinch/internal/platform/homedir"
	"pinch/internal/platform/sshconfig"
	"pinch/internal/salt/yaml"
)

// lookupTimeout bounds the question whether a name outside the roster is a host.
const lookupTimeout = 3 * time.Second

// matchUnlisted takes up the plain names that matched no ID.
func (r *Roster) matchUnlisted(target Target, found map[string]Host) error {
	var names []string
	if target.Kind == "list" {
		names = commaList(target.Expression)
	} else if target.Kind == "glob" && len(found) == 0 {
		names = []string{target.Expression}
	}
	// As in Salt, a bare name is looked up only when nothing else matched: among good names it is a slip.
	nothingMatched := len(found) == 0
	for _, name := range names {
		if _, listed := r.hosts[name]; listed {
			continue
		}
		members, isGroup := r.groups[name]
		for _, id := range members {
			found[id] = r.hosts[id]
		}
		e, err := address.ParseEndpoint(name)
		host, listed := r.listedAs(e)
		switch {
		case isGroup:
		case err == nil && listed && host.IsBehindCommand():
			return fmt.Errorf("%s: %s is behind a command, so it has no user or port to choose; target it by its ID", name, host.ID)
		case err == nil && listed:
			host.User, host.Port = cmp.Or(e.User, host.User), cmp.Or(e.Port, host.Port)
			if e.User != "" {
				host.dropReferences("user")
			}
			if e.Port != 0 {
				host.dropReferences("port")
			}
			found[host.ID] = host
		case err == nil && (e.User != "" || nothingMatched && r.isHost(e)):
			id := e.Host
			if _, taken := found[id]; taken {
				id = name
			}
			if found[id], err = r.buildLinked(entry{id: id, fields: name, at: inTarget}); err != nil {
				return err
			}
			if r.settings.UpdateRoster {
				if err := r.save(found[id]); err != nil {
					return fmt.Errorf("--update-roster: %w", err)
				}
			}
		case target.Kind == "list":
			r.warn(fault.Missing.Errorf("%s is not in the roster", name).About(name).WithHint(suggest.Question(name, maps.Keys(r.hosts))))
		}
	}
	return nil
}

// listedAs finds the entry with that ID, or else the only one with that address.
func (r *Roster) listedAs(e address.Endpoint) (Host, bool) {
	if host, ok := r.hosts[e.Host]; ok {
		return host, true
	}
	var same []Host
	for _, host := range r.hosts {
		portFits := !host.IsBehindCommand() && (e.Port == 0 || e.Port == cmp.Or(host.Port, 22))
		if address.Same(host.ID, e.Host) || portFits && address.Same(host.Host, e.Host) {
			same = append(same, host)
		}
	}
	if len(same) != 1 {
		return Host{}, false
	}
	return same[0], true
}

// isHost reports whether a name is an address, is known to ssh_config, or resolves.
func (r *Roster) isHost(e address.Endpoint) bool {
	if _, ok := address.Parse(e.Host); ok {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	if config, err := sshconfig.Load(homedir.ExpandLikeSSH(r.settings.SSHConfigFile)); err == nil {
		s, err := config.Resolve(ctx, e.Host, nil)
		aliases, _ := config.Aliases() // The transport reports a faulty file.
		isRedirected := err == nil && (!address.Same(s.HostName(), e.Host) || s.Proxied())
		if isRedirected || slices.Contains(aliases, e.Host) {
			return true
		}
	}
	_, err := net.DefaultResolver.LookupHost(ctx, e.Host)
	return err == nil
}

// save appends a host to the flat roster. The password stays out of the file.
func (r *Roster) save(host Host) error {
	path := r.missing
	files, err := r.files()
	if err != nil {
		return err
	}
	if len(files) > 0 {
		path = files[0]
	}
	if r.kinds()[0] != "flat" || isProgram(path) {
		return errors.New("only a flat roster can be updated")
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	given := value.DictOf("host", host.Host)
	if host.User != "" {
		given.Set("user", host.User)
	}
	if host.Port != 0 {
		given.Set("port", host.Port)
	}
	added, err := yaml.Dump(value.DictOf(host.ID, given), yaml.Options{Flow: yaml.FlowNever, SortKeys: yaml.SortNone})
	if err != nil {
		return err
	}
	text := string(old)
	isUTF16 := strings.ContainsRune(text, 0)
	isJSON := strings.HasPrefix(strings.TrimSpace(text), `{"`) || strings.HasPrefix(text, "{\n")
	if isUTF16 || isJSON {
		return fmt.Errorf("%s is UTF-16 or JSON, and cannot be appended to", path)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		added = "\n" + added
	}
	if strings.Contains(text, "\r\n") {
		added = strings.ReplaceAll(added, "\n", "\r\n")
	}
	return atomicfile.Edit(path, strings.NewReader(text+added), 0o600)
}
