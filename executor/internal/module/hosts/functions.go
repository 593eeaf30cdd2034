package hosts

import (
	"context"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
)

// listHosts maps each address to its names and comment.
type listHosts struct{}

func (listHosts) Run(_ context.Context, h *host.Host) (value.Value, error) {
	t, err := open(h)
	all := value.NewDict()
	for _, e := range t.entries() {
		all.Set(e.address, value.DictOf("aliases", e.names))
		if e.comment != "" {
			all.DictAt(e.address).Set("comment", e.comment)
		}
	}
	return all, err
}

// getIP returns the first address of a name, or an empty string.
type getIP struct {
	Host string `arg:"host,required"`
}

func (f getIP) Run(_ context.Context, h *host.Host) (value.Value, error) {
	t, err := open(h)
	for _, e := range t.entries() {
		if e.has(f.Host) {
			return e.address, nil
		}
	}
	return "", err
}

// getAlias lists the names of an address.
type getAlias struct {
	IP string `arg:"ip,required"`
}

func (f getAlias) Run(_ context.Context, h *host.Host) (value.Value, error) {
	t, err := open(h)
	return t.entry(f.IP).names, err
}

type pair struct {
	IP    string `arg:"ip,required"`
	Alias string `arg:"alias,required"`
}

func edit(h *host.Host, change func(table) (bool, error)) (value.Value, error) {
	t, err := open(h)
	if err == nil {
		_, err = change(t)
	}
	if err != nil {
		return nil, err
	}
	return true, t.Save()
}

// hasPair reports whether an address has a name.
type hasPair struct{ pair }

func (f hasPair) Run(_ context.Context, h *host.Host) (value.Value, error) {
	t, err := open(h)
	return t.entry(f.IP).has(f.Alias), err
}

// addHost adds a name to an address.
type addHost struct{ pair }

func (f addHost) Run(_ context.Context, h *host.Host) (value.Value, error) {
	return edit(h, func(t table) (bool, error) { return t.add(f.IP, f.Alias) })
}

// removeHost takes a name from an address.
type removeHost struct{ pair }

func (f removeHost) Run(_ context.Context, h *host.Host) (value.Value, error) {
	return edit(h, func(t table) (bool, error) { return t.remove(f.IP, f.Alias), nil })
}

// setHost replaces the names of an address.
type setHost struct {
	pair
	Comment string `arg:"comment"`
}

func (f setHost) Run(_ context.Context, h *host.Host) (value.Value, error) {
	return edit(h, func(t table) (bool, error) { return true, t.put(entry{f.IP, f.Comment, strings.Fields(f.Alias)}) })
}
