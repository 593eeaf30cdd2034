package pkgrepo

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/module/pkgrepo/aptsource"
	"pinch/executor/internal/module/pkgrepo/pgpkey"
	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

// A ppa is an archive on Launchpad.
type ppa struct{ owner, name, auth, codename string }

// ppaOf returns nil for a definition that is no PPA. As in Salt, the ppa argument counts only on Ubuntu and its kin.
func ppaOf(h *host.Host, d definition) (*ppa, error) {
	short, named := strings.CutPrefix(d.name, "ppa:")
	if d.PPA == "" && !named {
		return nil, nil
	}
	if !slices.Contains([]string{"Ubuntu", "Mint", "neon", "Pop"}, h.Grain("os")) {
		if _, err := aptsource.ParseLine(d.name); err == nil {
			return nil, nil
		}
		return nil, fmt.Errorf("a PPA needs Ubuntu, and this is %s", h.Grain("os"))
	}
	short = strings.TrimPrefix(cmp.Or(d.PPA, short), "ppa:")
	owner, name, _ := strings.Cut(short, "/")
	if owner == "" || strings.ContainsAny(owner+name, "/ \t\n?#") {
		return nil, fmt.Errorf("'%s' is not a PPA of the form owner/name", short)
	}
	return &ppa{owner: owner, name: cmp.Or(name, "ppa"), auth: d.PPAAuth, codename: h.Grain("oscodename")}, nil
}

func (p *ppa) String() string { return "ppa:" + p.owner + "/" + p.name }

func (p *ppa) path() string { return "/" + p.owner + "/" + p.name + "/ubuntu" }

func (p *ppa) keyring() string { return fmt.Sprintf("%s/keyrings/%s-%s.gpg", aptDir, p.owner, p.name) }

// entry is the one that the host has for the archive, whoever wrote it, or else ours.
func (p *ppa) entry(dist string, sources *aptsource.Sources) aptsource.Entry {
	var found *aptsource.Entry
	for _, e := range sources.Entries() {
		fits := p.covers(*e) && e.Type == "deb" && e.Dist == dist
		if fits && (found == nil || found.Disabled) {
			found = e
		}
	}
	if found != nil {
		e := *found
		e.Disabled, e.Comps = false, slices.Clone(e.Comps)
		if e.EmbeddedKey() != "" {
			e.SetOption("signed-by", "")
		}
		return e
	}
	server := "ppa.launchpadcontent.net"
	if p.auth != "" {
		server = p.auth + "@private-" + server
	}
	return aptsource.Entry{
		Type: "deb", URI: "https://" + server + p.path(), Dist: dist, Comps: []string{"main"},
		Options: []aptsource.Option{{Name: "signed-by", Value: p.keyring()}},
		File:    fmt.Sprintf("%s/%s-%s-%s.list", aptListDir, p.owner, p.name, p.codename),
	}
}

// covers reports whether an entry is for this archive, under any of Launchpad's addresses.
func (p *ppa) covers(e aptsource.Entry) bool {
	u, err := url.Parse(e.URI)
	return p != nil && err == nil && strings.TrimRight(u.Path, "/") == p.path() &&
		slices.Contains([]string{"ppa.launchpad.net", "ppa.launchpadcontent.net"}, strings.TrimPrefix(u.Host, "private-"))
}

// key asks Launchpad which key signs the archive, unless the user has said.
func (p *ppa) key(ctx context.Context, s aptStore, d definition, ids []string) (pgpkey.Ring, error) {
	if len(ids) == 0 && p.auth != "" {
		return nil, fmt.Errorf("Private PPAs require a keyid to be specified: %s", p)
	} else if len(ids) == 0 {
		text, err := fetch(ctx, s.host, "https://api.launchpad.net/1.0/~"+p.owner+"/+archive/ubuntu/"+p.name, "")
		if err != nil {
			return nil, fmt.Errorf("Launchpad does not know about %s: %w", p, err)
		}
		data, _ := pyjson.Load(text) // What is not JSON has no fingerprint.
		archive, _ := data.(*value.Dict)
		if ids, _ = keyIDs(archive.At("signing_key_fingerprint")); len(ids) == 0 {
			return nil, fmt.Errorf("Launchpad gave no fingerprint for %s: set keyid", p)
		}
	}
	return s.receive(ctx, cmp.Or(d.KeyServer, "hkps://keyserver.ubuntu.com"), ids)
}
