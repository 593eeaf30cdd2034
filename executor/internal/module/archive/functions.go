package archive

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/manage/place"
	"pinch/executor/internal/module/archive/unpack"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/shlex"
	"pinch/internal/lang/value"
	"pinch/internal/platform/atomicfile"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/bind"
)

// Functions are the archive functions.
var Functions = host.Functions{
	"archive.cmd_unzip":    unzip{},
	"archive.gunzip":       gunzip{},
	"archive.gzip":         gzip{},
	"archive.is_encrypted": isEncrypted{},
	"archive.list":         list{},
	"archive.tar":          tar{},
	"archive.unzip":        unzip{},
	"archive.zip":          zipFiles{},
}

// fetchArgs is how an archive that may be a URL is got.
type fetchArgs struct {
	Saltenv    string     `arg:"saltenv"`
	SourceHash string     `arg:"source_hash"` // The hash that a download must have.
	_          bind.Inert `arg:"use_etag"`
}

func (f fetchArgs) list(ctx context.Context, h *host.Host, name string, a unpack.Archive, clean bool) ([]unpack.Entry, error) {
	source, err := h.Files.Locate(ctx, fileclient.Source{URL: name, Saltenv: h.Saltenv(f.Saltenv), Hash: f.SourceHash})
	if err != nil {
		return nil, err
	}
	if a.Path, err = source.Cache(ctx); err != nil {
		return nil, err
	}
	if clean && source.Local == "" {
		defer os.Remove(a.Path)
	}
	entries, err := a.List(ctx)
	if err != nil {
		return nil, fmt.Errorf("Failed to list %s: %w", fileclient.Redact(name), err)
	}
	return entries, nil
}

// list returns the names in a tar or zip archive, which may be a URL.
type list struct {
	Name            string     `arg:"name,required"`
	ArchiveFormat   string     `arg:"archive_format"` // tar or zip. By default the name tells.
	_               bind.Inert `arg:"options"`
	StripComponents int        `arg:"strip_components"` // How many leading folders each name loses.
	Clean           bool       `arg:"clean"`            // Remove a download from the cache afterwards.
	Verbose         bool       `arg:"verbose"`          // Sort the names into folders, files and links, and name those at the top.
	fetchArgs
}

func (f list) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	a := unpack.Archive{Format: cmp.Or(f.ArchiveFormat, unpack.FormatOf(f.Name)), Password: "-", Options: unpack.Options{Strip: max(f.StripComponents, 0)}}
	if a.Format == "" {
		return nil, errors.New("Unable to guess archive format. Please pass an 'archive_format' argument.")
	}
	entries, err := f.list(ctx, h, f.Name, a, f.Clean)
	if err != nil {
		return nil, err
	}
	groups := map[string][]string{}
	add := func(group, name string) {
		groups[group], groups[""] = append(groups[group], name), append(groups[""], name)
		if !strings.Contains(strings.TrimSuffix(name, "/"), "/") {
			groups["top_level_"+group] = append(groups["top_level_"+group], name)
		}
	}
	for _, e := range entries {
		for dir := filepath.Dir(e.Path); a.Format == "zip" && dir != "."; dir = filepath.Dir(dir) {
			add("dirs", dir+"/")
		}
		// As in Salt, a tar's folder that has no entry of its own is listed only there.
		if top, _, nested := strings.Cut(e.Path, "/"); nested {
			groups["top_level_dirs"] = append(groups["top_level_dirs"], top+"/")
		}
		switch e.Kind {
		case unpack.Dir:
			add("dirs", e.Path+"/")
		case unpack.Symlink:
			add("links", e.Path)
		default:
			add("files", e.Path)
		}
	}
	sorted := func(group string) []string { return slices.Compact(slices.Sorted(slices.Values(groups[group]))) }
	if !f.Verbose {
		return sorted(""), nil
	}
	result := value.NewDict()
	for _, group := range []string{"dirs", "files", "links", "top_level_dirs", "top_level_files", "top_level_links"} {
		result.Set(group, sorted(group))
	}
	return result, nil
}

// isEncrypted tells whether a zip needs a password.
type isEncrypted struct {
	Name  string `arg:"name,required"`
	Clean bool   `arg:"clean"` // Remove a download from the cache afterwards.
	fetchArgs
}

func (f isEncrypted) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	_, err := f.list(ctx, h, f.Name, unpack.Archive{Format: "zip"}, f.Clean)
	if errors.Is(err, unpack.ErrPassword) {
		return true, nil
	}
	return false, err
}

// paths is a list of paths, or one text with commas between them.
type paths []string

// UnmarshalArg implements bind.Unmarshaler.
func (p *paths) UnmarshalArg(v value.Value) error {
	*p = value.Strings(value.OneOrMany(v))
	if v == value.Str(v) {
		*p = strings.Split(value.Str(v), ",")
	}
	for i, path := range *p {
		(*p)[i] = strings.TrimSpace(path)
	}
	return nil
}

// expanded resolves globs within dir. What matches nothing stays as it is.
func (p paths) expanded(dir string) (all []string) {
	for _, path := range p {
		path, prefix := homedir.Expand(path), ""
		if dir != "" && !filepath.IsAbs(path) {
			prefix = filepath.Clean(dir) + "/"
		}
		matches, _ := filepath.Glob(prefix + path)
		if matches == nil {
			matches = []string{path}
		}
		for _, match := range matches {
			all = append(all, strings.TrimPrefix(match, prefix))
		}
	}
	return all
}

// unzip extracts a zip into a folder, and returns the names.
type unzip struct {
	ZipFile  bind.Path    `arg:"zip_file,required"`
	Dest     bind.Path    `arg:"dest,required"`
	Excludes paths        `arg:"excludes"` // The names to leave out.
	Options  string       `arg:"options"`  // -o, -n, -q, -j or -D, as unzip has them.
	_        bind.Lacking `arg:"template,runas"`
	trimArg
	Password     string `arg:"password"`
	ExtractPerms bool   `arg:"extract_perms" default:"true"` // Take the modes of files from the zip.
}

func (f unzip) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	options, err := unpack.ParseOptions("zip", f.Options, false)
	limit, limitErr := f.limit()
	if err = cmp.Or(err, limitErr); err != nil {
		return nil, err
	}
	if err := place.MkdirAll(string(f.Dest), 0o777); err != nil {
		return nil, err
	}
	options.Omit, options.IgnoreModes = f.Excludes, !f.ExtractPerms
	entries, err := unpack.Archive{Path: string(f.ZipFile), Format: "zip", Password: f.Password, Options: options}.Extract(ctx, string(f.Dest))
	if err != nil {
		return nil, fmt.Errorf("Failed to extract %s: %w", f.ZipFile, err)
	}
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	return trimmed(names, limit), nil
}

// zipFiles packs files and folders into a zip, and returns their names.
type zipFiles struct {
	ZipFile bind.Path    `arg:"zip_file,required"`
	Sources paths        `arg:"sources,required"` // Paths or globs.
	_       bind.Lacking `arg:"template"`
	Cwd     bind.Path    `arg:"cwd"` // The folder that sources are relative to.
	_       bind.Lacking `arg:"runas"`
	_       bind.Inert   `arg:"zip64"`
}

func (f zipFiles) Run(context.Context, *host.Host) (value.Value, error) {
	packed, out := io.Pipe()
	written := make(chan error)
	go func() {
		err := atomicfile.Edit(string(f.ZipFile), packed, 0o666)
		packed.CloseWithError(err)
		written <- err
	}()
	names, err := f.pack(out)
	out.CloseWithError(err)
	if err = cmp.Or(<-written, err); err != nil {
		return nil, err
	}
	return names, nil
}

func (f zipFiles) pack(out io.Writer) ([]string, error) {
	w, top := zip.NewWriter(out), cmp.Or(string(f.Cwd), "/")
	var names []string
	for _, source := range f.Sources.expanded(string(f.Cwd)) {
		if filepath.IsAbs(source) != (f.Cwd == "") {
			return nil, errors.New("Sources must be relative to 'cwd' if that is given, and absolute if not")
		}
		err := filepath.WalkDir(filepath.Join(top, source), func(path string, _ fs.DirEntry, err error) error {
			name, _ := filepath.Rel(top, path) // One was joined to the other.
			if err != nil || name == "." || atomicfile.IsTemporary(path) {
				return err
			}
			name, err = addToZip(w, path, name)
			names = append(names, name)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return names, w.Close()
}

func addToZip(w *zip.Writer, path, name string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: info.ModTime()}
	header.SetMode(info.Mode())
	if info.IsDir() {
		header.Name += "/"
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("cannot pack the special file %s", path)
	}
	entry, err := w.CreateHeader(header)
	if err != nil || info.IsDir() {
		return header.Name, err
	}
	content, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer content.Close()
	_, err = io.Copy(entry, content)
	return name, err
}

// runProgram returns the lines that a program prints.
func runProgram(ctx context.Context, command proc.Command, options string, rest ...string) (value.Value, error) {
	words, err := shlex.Split(options)
	if err != nil {
		return nil, err
	}
	command.Argv, command.MergeStderr = slices.Concat(command.Argv, words, rest), true
	r, err := command.Run(ctx)
	if err != nil {
		return nil, err
	}
	lines := strings.FieldsFunc(r.Stdout, func(c rune) bool { return c == '\n' })
	if r.Retcode != 0 {
		return host.Unsuccessful(lines, fmt.Errorf("%s exited with status %d", command.Argv[0], r.Retcode))
	}
	return lines, nil
}

// tar runs the host's tar, and returns the lines that it prints.
type tar struct {
	Options string       `arg:"options,required"` // Such as czf. The last must be the one that takes the archive.
	TarFile bind.Path    `arg:"tarfile,required"`
	Sources paths        `arg:"sources"` // Paths or globs.
	Dest    bind.Path    `arg:"dest"`    // The folder to extract into.
	Cwd     bind.Path    `arg:"cwd"`
	_       bind.Lacking `arg:"template"`
	RunAs   string       `arg:"runas"`
}

func (f tar) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	rest := []string{string(f.TarFile)}
	if f.Dest != "" {
		rest = append(rest, "-C", string(f.Dest))
	}
	if len(f.Sources) > 0 {
		rest = append(append(rest, "--"), f.Sources.expanded(string(f.Cwd))...)
	}
	return runProgram(ctx, proc.Command{Argv: []string{"tar"}, Dir: string(f.Cwd), User: f.RunAs}, f.Options, rest...)
}

// gzipArgs is how gzip or gunzip is run.
type gzipArgs struct {
	_       bind.Lacking `arg:"template"`
	RunAs   string       `arg:"runas"`
	Options string       `arg:"options"` // Options of the program.
}

// gzip runs the host's gzip on a file.
type gzip struct {
	SourceFile bind.Path `arg:"sourcefile,required"`
	gzipArgs
}

func (f gzip) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	return runProgram(ctx, proc.Command{Argv: []string{"gzip"}, User: f.RunAs}, f.Options, "--", string(f.SourceFile))
}

// gunzip runs the host's gunzip on a file.
type gunzip struct {
	GzipFile bind.Path `arg:"gzipfile,required"`
	gzipArgs
}

func (f gunzip) Run(ctx context.Context, _ *host.Host) (value.Value, error) {
	return runProgram(ctx, proc.Command{Argv: []string{"gunzip"}, User: f.RunAs}, f.Options, "--", string(f.GzipFile))
}
