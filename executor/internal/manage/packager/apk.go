package packager

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"pinch/executor/internal/system/pkgversion"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
)

const apkInstalled = "/lib/apk/db/installed"

type apk struct{ Tool }

func (apk) database() []string           { return []string{apkInstalled} }
func (apk) compare(a, b string) int      { return pkgversion.APK(a, b) }
func (apk) normalize(name string) string { return name }

func (apk) configuration() []string {
	return []string{"/etc/apk/repositories", "/etc/apk/repositories.d/*", "/etc/apk/keys/*"}
}

func (apk) inventory(context.Context) (Inventory, error) {
	text, err := os.ReadFile(apkInstalled)
	inv := Inventory{}
	for record := range strings.SplitSeq(string(text), "\n\n") {
		if name := field(record, "P"); name != "" {
			inv.add(Package{Name: name, Version: field(record, "V"), Arch: field(record, "A"), Provides: bareNames(strings.Fields(field(record, "p"))), record: record})
		}
	}
	return inv, err
}

func (apk) info(_ context.Context, p Package) (*value.Dict, error) {
	return value.DictOf("name", p.Name, "version", p.Version, "arch", p.Arch, "description", field(p.record, "T"),
		"url", field(p.record, "U"), "packager", field(p.record, "m"), "license", field(p.record, "L")), nil
}

// inspect reads .PKGINFO. A package's gzip streams together make one tar, unless it has the format of apk 3.
func (a apk) inspect(ctx context.Context, file string) (Package, error) {
	f, err := os.Open(file)
	if err != nil {
		return Package{}, err
	}
	defer f.Close()
	content := bufio.NewReader(f)
	if magic, _ := content.Peek(3); string(magic) == "ADB" {
		return a.inspectV3(ctx, file)
	}
	stream, err := gzip.NewReader(content)
	if err != nil {
		return Package{}, err
	}
	archive := tar.NewReader(stream)
	for {
		header, err := archive.Next()
		if err != nil {
			return Package{}, fmt.Errorf("no .PKGINFO: %w", err)
		} else if header.Name == ".PKGINFO" {
			const maxInfoBytes = 1 << 20
			data, err := io.ReadAll(io.LimitReader(archive, maxInfoBytes))
			text := strings.ReplaceAll(string(data), " = ", ":")
			return Package{Name: field(text, "pkgname"), Version: field(text, "pkgver")}, err
		}
	}
}

// inspectV3 reads the fields under "info:" in the dump of a package.
func (a apk) inspectV3(ctx context.Context, file string) (Package, error) {
	out, err := a.query(ctx, []string{"apk", "adbdump", "--", file})
	_, info, _ := strings.Cut(out, "\ninfo:")
	info = strings.ReplaceAll(info, "\n  ", "\n")
	return Package{Name: strings.Trim(field(info, "name"), `'"`), Version: strings.Trim(field(info, "version"), `'"`)}, err
}

func (a apk) owner(ctx context.Context, path string) (string, error) {
	out, err := a.query(ctx, []string{"apk", "info", "--who-owns", "--", path}, 1)
	_, owner, _ := strings.Cut(strings.TrimSpace(out), " is owned by ")
	parts := strings.Split(owner, "-")
	return strings.Join(parts[:max(0, len(parts)-2)], "-"), err
}

func (a apk) files(ctx context.Context, name string) ([]string, error) {
	out, err := a.query(ctx, []string{"apk", "info", "--quiet", "--contents", "--", name})
	paths := lines(out)
	for i := range paths {
		paths[i] = "/" + paths[i]
	}
	return paths, err
}

func (a apk) refresh(ctx context.Context, _ Options) (*value.Dict, error) {
	_, err := a.query(ctx, []string{"apk", "update"})
	return nil, err
}

// offers reads `apk policy`: "NAME policy:", then each "  VERSION:" with its
// sources below it. A repository with an @tag is used only when it is named.
func (a apk) offers(ctx context.Context, names []string, _ Options) (map[string]Offer, error) {
	out, err := a.query(ctx, append([]string{"apk", "policy", "--"}, names...))
	if err != nil {
		return nil, err
	}
	offers := map[string]Offer{}
	var p Package
	for _, line := range lines(out) {
		if name, ok := strings.CutSuffix(line, " policy:"); ok {
			p.Name = name
		} else if !strings.HasPrefix(line, "    ") {
			p.Version = strings.Trim(line, " :")
		} else if !strings.HasPrefix(line, "    @") {
			addOffer(offers, p)
		}
	}
	return offers, findProviders(offers, names, func(name string) ([]string, error) {
		r, err := a.Run(ctx, proc.Command{Argv: []string{"apk", "search", "--quiet", "--exact", "--", name}}, "")
		if r.Retcode == 1 && !strings.Contains(r.Stderr+r.Stdout, "ERROR") {
			return nil, nil // apk 3 fails, in silence, when it finds nothing.
		}
		return lines(r.Stdout), err
	})
}

// upgrades reads lines such as "(1/2) Upgrading musl (1.2.4-r1 -> 1.2.4-r2)".
func (a apk) upgrades(ctx context.Context, _ Options) (map[string]string, error) {
	out, err := a.query(ctx, []string{"apk", "upgrade", "--simulate"})
	versions := map[string]string{}
	for _, line := range lines(out) {
		if _, rest, ok := strings.Cut(line, ") Upgrading "); ok {
			name, _, _ := strings.Cut(strings.ReplaceAll(rest, "@", " "), " ")
			_, version, _ := strings.Cut(rest, " -> ")
			versions[name] = strings.TrimSuffix(version, ")")
		}
	}
	return versions, err
}

func (a apk) transaction(ctx context.Context, o Options, verb string, args ...string) error {
	if o.DownloadOnly {
		return errors.New("downloadonly is not supported with apk")
	}
	return a.change(ctx, o, slices.Concat([]string{"apk", verb, "--no-progress"}, proc.Flag(o.SkipVerify, "--allow-untrusted"), args))
}

func (a apk) install(ctx context.Context, items []Item, have Inventory, o Options) error {
	present := slices.DeleteFunc(Names(items), func(name string) bool { return have.Version(name) == "" })
	err := a.withSuffix(items, ".apk", func(items []Item) error {
		return a.transaction(ctx, o, "add", slices.Concat(proc.Flag(len(present) > 0 && !o.Reinstall, "--upgrade"), []string{"--"}, arguments(items, "="))...)
	})
	if err != nil || !o.Reinstall || len(present) == 0 {
		return err
	}
	return a.transaction(ctx, o, "fix", append([]string{"--reinstall", "--"}, present...)...)
}

func (a apk) remove(ctx context.Context, items []Item, o Options) error {
	return a.transaction(ctx, o, "del", slices.Concat(proc.Flag(o.Purge, "--purge"), []string{"--"}, Names(items))...)
}

func (a apk) upgrade(ctx context.Context, o Options) error { return a.transaction(ctx, o, "upgrade") }
