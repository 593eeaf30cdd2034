// Package roster turns inventories and target expressions into hosts.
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

	"pinch/internal/base/suggest"
	"pinch/internal/lang/value"
	"pinch/internal/platform/address"
)

// Options say where the inventory is.
type Options struct {
	// Opts is the master's configuration, under Salt's key names.
	Opts *value.Dict
	// Render turns the text of a flat roster into data. Without it the text is plain YAML.
	Render func(ctx context.Context, path, text string) (value.Value, error)
	// Log receives warnings. It may be nil.
	Log *slog.Logger
	// Strict makes errors of the faults that Salt goes past, as the setting `strict` does.
	Strict bool
}

// Roster is a loaded inventory.
type Roster struct {
	opts     *value.Dict
	renderer func(ctx context.Context, path, text string) (value.Value, error)
	log      *slog.Logger
	strict   bool
	warned   sync.Map

	defaults Host
	hosts    map[string]Host
	faulty   []string            // The IDs whose entries have a fault.
	groups   map[string][]string // An inventory's own groups, by name.
	// discover finds hosts for the kinds of roster that are made from the target itself.
	discover []func(Target) ([]entry, error)
	missing  string // The default roster file, if there is none.
}

// entry is a host as an inventory spells it.
type entry struct {
	id     string
	fields value.Value
	file   string
	line   int
	// These become the Host's.
	fault, unsupported error
}

func (e entry) at(line int) string {
	if line == 0 {
		line = e.line
	}
	if line == 0 {
		return e.file
	}
	return fmt.Sprintf("%s:%d", e.file, line)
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
	r := &Roster{
		opts: options.Opts, renderer: options.Render, log: cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		hosts: map[string]Host{}, groups: map[string][]string{}, strict: options.Strict || value.Truth(options.Opts.At("strict")),
	}
	faults := multierror.Append(nil, r.readDefaults())
	kinds := commaList(r.opts.At("roster"))
	if len(kinds) == 0 {
		kinds = []string{"flat"}
	}
	for _, kind := range kinds {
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
	if err := report(faults); err != nil {
		return nil, err
	}
	return r, nil
}

// tolerate warns of a fault that Salt goes past, or returns it if the roster is strict.
func (r *Roster) tolerate(fault error) error {
	if r.strict {
		return fault
	}
	r.warnOnce(fault.Error())
	return nil
}

func (r *Roster) warnOnce(message string) {
	if _, before := r.warned.LoadOrStore(message, true); !before {
		r.log.Warn(message)
	}
}

// report prints one fault a line.
func report(faults *multierror.Error) error {
	if faults.ErrorOrNil() == nil {
		return nil
	}
	faults.ErrorFormat = func(errs []error) string { return errors.Join(errs...).Error() }
	return faults
}

func (r *Roster) readDefaults() error {
	var faults *multierror.Error
	r.defaults = Host{Grains: value.NewDict(), MinionOpts: value.NewDict(), MineFunctions: value.NewDict()}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := fields[name]
		if setting := r.opts.At(field.setting); field.setting != "" && setting != nil {
			if err := field.read(&r.defaults, setting); err != nil {
				faults = multierror.Append(faults, fmt.Errorf("%s: %w", field.setting, err))
			}
		}
	}
	if defaults := r.opts.At("roster_defaults"); defaults != nil {
		file := r.opts.StringAt("conf_file")
		if file == "" {
			file = "master"
		}
		faults = multierror.Append(faults, r.apply(&r.defaults, entry{id: "roster_defaults", fields: defaults, file: file}))
	}
	if err := readOptions(new(Host), r.opts.At("ssh_cli_options")); err != nil {
		faults = multierror.Append(faults, fmt.Errorf("--ssh-option: %w", err))
	}
	return faults.ErrorOrNil()
}

func (r *Roster) add(entries []entry) error {
	var faults *multierror.Error
	seen := make(map[string]entry, len(entries))
	for _, e := range entries {
		if first, twice := seen[e.id]; twice {
			faults = multierror.Append(faults, fmt.Errorf("%s: host %q is already listed at %s", e.at(0), e.id, first.at(0)))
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
		host.fault = report(multierror.Append(nil, err))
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
	host.ID, host.Source, host.Unsupported = e.id, e.file, cmp.Or(e.unsupported, host.Unsupported)
	if !validID(e.id) {
		return host, fmt.Errorf("%s: %q cannot be a host's ID", e.at(0), e.id)
	}
	host.Grains, host.MinionOpts = value.DeepCopy(host.Grains), value.DeepCopy(host.MinionOpts)
	if text, ok := e.fields.(string); ok {
		e.fields = value.DictOf("host", text)
	}
	if err := cmp.Or(e.fault, r.apply(&host, e)); err != nil {
		return host, err
	}
	if host.Host == "" {
		host.Host = address.Normal(e.id)
		if err := address.CheckHost(host.Host); err != nil {
			return host, fmt.Errorf("%s: %s: host: is needed, because %w", e.at(0), e.id, err)
		}
	}
	var onTop Host
	_ = readOptions(&onTop, r.opts.At("ssh_cli_options")) // Checked with the defaults.
	host.SSHOptions = slices.Concat(onTop.SSHOptions, host.SSHOptions)
	return host, nil
}

func (r *Roster) apply(host *Host, e entry) error {
	given, ok := e.fields.(*value.Dict)
	if !ok && e.fields != nil {
		return fmt.Errorf("%s: %s: must be a mapping of fields or an address, not %s", e.at(0), e.id, value.TypeName(e.fields))
	}
	var faults *multierror.Error
	for key, v := range given.All() {
		name, where := value.Str(key), e.at(given.Line(key))
		field, known := fields[name]
		if err := checkSupported(name, v); err != nil {
			err = fmt.Errorf("%s: %s: %s: %w", where, e.id, name, err)
			host.Unsupported = cmp.Or(host.Unsupported, err)
			if r.strict {
				faults = multierror.Append(faults, err)
			}
		} else if known {
			if err := field.read(host, v); err != nil {
				faults = multierror.Append(faults, fmt.Errorf("%s: %s: %s: %w", where, e.id, name, err))
			}
		} else if meant := intendedField(name); meant != "" {
			faults = multierror.Append(faults, r.tolerate(fmt.Errorf("%s: %s: unknown field %q; did you mean %s?", where, e.id, name, meant)))
		} else {
			// Salt lets a roster carry notes of its own.
			r.log.Warn(fmt.Sprintf("%s: %s: unknown field %q has no effect", where, e.id, name))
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
	if path = append(path, host.ID); slices.Contains(path, bastion.ID) {
		return host, fmt.Errorf("proxy_jump goes round in a loop: %s -> %s", strings.Join(path, " -> "), bastion.ID)
	}
	bastion, err := r.linked(bastion, path)
	host.Via = &bastion
	host.fault, host.Unsupported = cmp.Or(host.fault, bastion.fault), cmp.Or(host.Unsupported, bastion.Unsupported)
	return host, err
}

// commaList reads a setting that is a list, or text with commas.
func commaList(v value.Value) []string {
	var items []string
	for _, text := range value.Strings(value.OneOrMany(v)) {
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
	}
	return items
}
