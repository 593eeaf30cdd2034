// Package roster turns inventories and target expressions into hosts. A fault in an inventory names its file and line.
// The package reads inventories and ssh_config, runs inventory programs, looks up a name that no inventory lists,
// and tries ports for the scan rosters. It writes only under ssh_update_roster, and logs in nowhere.
package roster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"

	"pinch/internal/base/fault"
	"pinch/internal/base/role"
	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
	"pinch/internal/salt/bind"
)

// Options say where the inventory is.
type Options struct {
	// Opts is the master's configuration, under Salt's key names.
	Opts *value.Dict
	// Render turns the text of a flat roster into data. Without it the text is plain YAML.
	Render func(ctx context.Context, path, text string) (value.Value, error)
	// Log receives warnings. It may be nil.
	Log *slog.Logger
	// Warn, if set, receives the warnings instead, each as an error that keeps its file and line.
	Warn func(error)
	// Strict makes errors of the faults that Salt goes past, as the setting `strict` does.
	Strict bool
	// Role is that of the work that needs the roster. A check is strict, and runs no inventory program.
	Role role.Role
	// Lookup, if set, gives sdb:// values to Host.Resolve. Without it, a host with such a field is Unsupported.
	Lookup Lookup
	// CurrentDir has terraform.tfstate and a playbook's group_vars and host_vars, and inventory programs start in it.
	// If it is empty, it is the process's current folder.
	CurrentDir string
}

// Roster is a loaded inventory.
type Roster struct {
	settings settings
	renderer func(ctx context.Context, path, text string) (value.Value, error)
	lookup   Lookup
	warn     func(error)
	strict   bool
	role     role.Role
	warned   sync.Map
	// currentDir is empty for the process's own.
	currentDir string

	defaults     Host
	optionsOnTop []string
	hosts        map[string]Host
	faulty       []string            // The IDs whose entries have a fault.
	groups       map[string][]string // An inventory's own groups, by name.
	// discover finds hosts for the kinds of roster that are made from the target itself.
	discover []func(Target) ([]entry, error)
	missing  string // The default roster file, if there is none.
}

// entry is a host as an inventory spells it.
type entry struct {
	id     string
	fields value.Value
	at     fault.Place
	// These become the Host's.
	fault, unsupported error
}

type reader func(*Roster, context.Context) ([]entry, error)

func readers() map[string]reader {
	return map[string]reader{
		"flat":          (*Roster).readFlat,
		"dir":           (*Roster).readDir,
		"exec":          (*Roster).readPrograms,
		"ansible":       (*Roster).readAnsible,
		"terraform":     (*Roster).readTerraform,
		"sshconfig":     (*Roster).readSSHConfig,
		"sshknownhosts": (*Roster).readKnownHosts,
		"clustershell":  (*Roster).readNodeSets,
		"scan":          (*Roster).readScan,
	}
}

// Load reads the inventories that the `roster` setting names, and reports all
// their faults together. Where two kinds list one ID, the first wins.
func Load(ctx context.Context, options Options) (*Roster, error) {
	r := newRoster(options)
	faults := multierror.Append(nil, r.readDefaults())
	for _, kind := range r.kinds() {
		read, ok := readers()[kind]
		if !ok {
			known := slices.Sorted(maps.Keys(readers()))
			faults = multierror.Append(faults, fmt.Errorf("roster %q is not supported (there are %s)%s",
				kind, strings.Join(known, ", "), suggest.Hint(kind, slices.Values(known))))
			continue
		}
		entries, err := read(r, ctx)
		faults = multierror.Append(faults, err, r.add(entries))
	}
	faults = multierror.Append(faults, r.linkJumps())
	if err := oneToALine(faults); err != nil {
		return nil, err
	}
	return r, nil
}

func newRoster(options Options) *Roster {
	r := &Roster{
		settings: bind.Settings[settings](options.Opts), renderer: options.Render, warn: options.Warn, role: options.Role, lookup: options.Lookup,
		hosts: map[string]Host{}, groups: map[string][]string{}, currentDir: options.CurrentDir,
	}
	r.strict = options.Strict || r.role == role.Check || r.settings.Strict
	if r.warn == nil {
		log := cmp.Or(options.Log, slog.New(slog.DiscardHandler))
		r.warn = func(err error) { log.Warn(err.Error()) }
	}
	return r
}

// kinds returns the kinds of roster to read, of which there is at least one.
func (r *Roster) kinds() []string {
	if kinds := commaList(r.settings.Kinds...); len(kinds) > 0 {
		return kinds
	}
	return []string{"flat"}
}

// tolerate warns of a fault that Salt goes past, or returns it if the roster is strict.
func (r *Roster) tolerate(err error) error {
	if r.strict {
		return err
	}
	r.warnOnce(err)
	return nil
}

func (r *Roster) warnOnce(err error) {
	if _, before := r.warned.LoadOrStore(err.Error(), true); !before {
		r.warn(err)
	}
}

// withRemark returns err with a remark after its message, and at the same place.
func withRemark(err error, remark string) error {
	f := fault.Of(err)
	f.Err = fault.Reword(f.Err, f.Message())
	return f.WithHint(remark)
}

// oneToALine returns the faults as an error that prints one to a line, or nil.
func oneToALine(faults *multierror.Error) error {
	if faults.ErrorOrNil() == nil {
		return nil
	}
	faults.ErrorFormat = func(errs []error) string { return errors.Join(errs...).Error() }
	return faults
}

func (r *Roster) readDefaults() error {
	var faults *multierror.Error
	r.defaults = Host{Grains: value.NewDict(), MinionOpts: value.NewDict(), MineFunctions: value.NewDict()}
	for key, v := range r.settings.byField().All() {
		if v == nil {
			continue
		}
		field := value.Str(key)
		if err := fields[field](&r.defaults, v); err != nil {
			faults = multierror.Append(faults, fmt.Errorf("%s: %w", settingFor(field), err))
		}
	}
	defaults := entry{id: "roster_defaults", fields: r.settings.Defaults, at: fault.Place{File: r.settings.ConfFile}}
	faults = multierror.Append(faults, r.apply(&r.defaults, defaults))
	var onTop Host
	if err := readOptions(&onTop, r.settings.OptionsOnTop); err != nil {
		faults = multierror.Append(faults, fmt.Errorf("--ssh-option: %w", err))
	}
	r.optionsOnTop = onTop.SSHOptions
	return faults.ErrorOrNil()
}

func (r *Roster) add(entries []entry) error {
	var faults *multierror.Error
	seen := make(map[string]entry, len(entries))
	for _, e := range entries {
		if first, twice := seen[e.id]; twice {
			faults = multierror.Append(faults, e.at.Errorf("host %q is already listed at %s", e.id, first.at))
			continue
		}
		seen[e.id] = e
		host, err := r.build(e)
		if r.strict || !validID(e.id) {
			faults = multierror.Append(faults, err)
		}
		if _, taken := r.hosts[e.id]; taken {
			continue
		}
		host.fault = oneToALine(multierror.Append(nil, err))
		if host.fault != nil {
			r.faulty = append(r.faulty, e.id)
		}
		r.hosts[e.id] = host
	}
	return faults.ErrorOrNil()
}

// validID reports whether id can name a folder in the controller's cache.
func validID(id string) bool {
	return id != "" && id != "." && id != ".." && !strings.ContainsFunc(id, func(c rune) bool { return c < ' ' || c == '/' })
}

func (r *Roster) build(e entry) (Host, error) {
	host := r.defaults
	host.ID, host.Source, host.Unsupported = e.id, e.at.File, cmp.Or(e.unsupported, host.Unsupported)
	if !validID(e.id) {
		return host, e.at.Errorf("%q cannot be a host's ID", e.id)
	}
	host.Grains, host.MinionOpts = value.DeepCopy(host.Grains), value.DeepCopy(host.MinionOpts)
	if text, ok := e.fields.(string); ok {
		e.fields = value.DictOf("host", text)
	}
	if err := cmp.Or(e.fault, r.apply(&host, e)); err != nil {
		return host, err
	}
	if err := checkLogin(host, e); err != nil {
		return host, err
	}
	if host.IsBehindCommand() {
		err := putBehindCommand(&host, e)
		return host, err
	}
	if host.Host == "" {
		host.Host = address.Normal(e.id)
		if err := address.CheckHost(host.Host); err != nil {
			return host, e.at.Errorf("%s: host: is needed, because %w", e.id, err)
		}
	}
	host.SSHOptions = slices.Concat(r.optionsOnTop, host.SSHOptions)
	return host, nil
}

// checkLogin lets a sudo_login from the defaults pass on a host that becomes nobody else.
func checkLogin(host Host, e entry) error {
	given, _ := e.fields.(*value.Dict)
	where := e.at.OnLine(given.Line("sudo_login"))
	sudoIsKnown := !slices.ContainsFunc(host.references, func(ref reference) bool { return ref.field == "sudo" })
	switch {
	case !host.SudoLogin || !sudoIsKnown:
	case host.Doas:
		return where.Errorf("%s: sudo_login: doas starts no login shell", e.id)
	case !host.Sudo && given.Has("sudo_login"):
		return where.Errorf("%s: sudo_login: needs `sudo: true` or `sudo: su`", e.id)
	}
	return nil
}

func (r *Roster) apply(host *Host, e entry) error {
	given, ok := e.fields.(*value.Dict)
	if !ok && e.fields != nil {
		return e.at.Errorf("%s: must be a mapping of fields or an address, not %s", e.id, value.TypeName(e.fields)).
			WithHint(`write each field under it as "host: ADDRESS", with no dash`)
	}
	var faults *multierror.Error
	for key, v := range given.All() {
		name, where := value.Str(key), e.at.OnLine(given.Line(key))
		_, known := fields[name]
		if err := r.checkSupported(name, v); err != nil {
			err = where.Errorf("%s: %s: %w", e.id, name, err)
			host.Unsupported = cmp.Or(host.Unsupported, err)
			if r.strict {
				faults = multierror.Append(faults, err)
			}
		} else if known {
			if err := r.setField(host, reference{field: name, given: v, at: where}); err != nil {
				faults = multierror.Append(faults, where.Errorf("%s: %s: %w", e.id, name, err))
			}
		} else if name == "hosts" && given.DictAt(key).Len() > 0 {
			faults = multierror.Append(faults, r.tolerate(where.Errorf("%s: unknown field %q", e.id, name).WithHint(hintAnsibleInventory)))
		} else if meant := intendedField(name); meant != "" {
			faults = multierror.Append(faults, r.tolerate(where.Errorf("%s: unknown field %q", e.id, name).WithHint("did you mean "+meant+"?")))
		} else {
			// Salt lets a roster carry notes of its own.
			r.warn(where.Errorf("%s: unknown field %q has no effect", e.id, name))
		}
	}
	return faults.ErrorOrNil()
}

// linkJumps resolves each proxy_jump that is a roster ID. A bastion that
// inherits its own name from roster_defaults is reached directly.
func (r *Roster) linkJumps() error {
	for _, id := range slices.Sorted(maps.Keys(r.hosts)) {
		host, err := r.linked(r.hosts[id], nil)
		if err != nil {
			return err
		}
		r.hosts[id] = host
	}
	return nil
}

func (r *Roster) linked(host Host, path []string) (Host, error) {
	if host.ProxyJump == host.ID {
		host.ProxyJump = ""
	}
	bastion, listed := r.hosts[host.ProxyJump]
	if !listed {
		return host, nil
	}
	if bastion.IsBehindCommand() {
		host.fault = cmp.Or(host.fault, fmt.Errorf("%s: proxy_jump: %s is behind a command, and a jump host needs SSH", host.ID, bastion.ID))
		return host, nil
	}
	path = append(path, host.ID)
	if slices.Contains(path, bastion.ID) {
		return host, fmt.Errorf("proxy_jump goes round in a loop: %s -> %s", strings.Join(path, " -> "), bastion.ID)
	}
	bastion, err := r.linked(bastion, path)
	host.Via = &bastion
	host.fault, host.Unsupported = cmp.Or(host.fault, bastion.fault), cmp.Or(host.Unsupported, bastion.Unsupported)
	return host, err
}
