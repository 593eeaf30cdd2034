package fileclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/bind"
)

// Source says where a file comes from and what it must hash to.
type Source struct {
	URL     string // salt://, http://, https://, file:// or an absolute path.
	Saltenv string
	// Hash is Salt's source_hash: a hash, type=hash, or the URL of a file of
	// hashes, in which HashName or else FileName picks the line. As in Salt, it
	// does not apply to salt:// sources, whose hash the controller gives.
	Hash, HashName, FileName string
	// Insecure leaves the server's certificate unchecked.
	Insecure bool
}

// File is a source that has been located. A remote one has not been asked for yet.
type File struct {
	Source
	Ref    Ref       // Set for a salt:// source.
	Local  string    // Set for a source on this host.
	Size   int64     // 0 for a remote source.
	Mode   bind.Mode // 0 for a remote source.
	Wanted Sum       // From Source.Hash; empty without one.

	client *Client
}

// IsRemote reports whether a source is fetched from the network.
func IsRemote(source string) bool {
	return strings.HasPrefix(source, "http://") || strings.HasPrefix(source, "https://")
}

// Locate finds a source. One that does not exist gives an fs.ErrNotExist, and
// for a local one that is also a missing error.
func (c *Client) Locate(ctx context.Context, source Source) (*File, error) {
	f := &File{Source: source, client: c}
	if ref, ok := ParseRef(source.URL, source.Saltenv); ok {
		entry, err := c.Stat(ctx, ref)
		f.Ref, f.Size, f.Mode = ref, entry.Size, bind.Mode(entry.Mode)
		return f, err
	}
	var err error
	if !IsRemote(source.URL) {
		err = f.locateLocal()
	}
	if err == nil && source.Hash != "" {
		f.Wanted, err = c.SourceSum(ctx, source)
	}
	return f, err
}

func (f *File) locateLocal() error {
	f.Local = homedir.Expand(strings.TrimPrefix(f.URL, "file://"))
	if !filepath.IsAbs(f.Local) {
		if protocol, _, isURL := strings.Cut(f.Local, "://"); isURL {
			return fmt.Errorf("%s:// sources are not supported by pinch: %s", protocol, Redact(f.URL))
		}
		return fmt.Errorf("the source %s is neither a URL nor an absolute path; a file of the tree is salt://PATH", f.URL)
	}
	info, err := os.Stat(f.Local)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return fault.Missing.Errorf("%w", &NotFoundError{Source: f.Local})
	}
	if err == nil {
		f.Size, f.Mode = info.Size(), bind.ModeOf(info.Mode())
	}
	return err
}

// LocateFirst takes Salt's `source` argument, one source or a list whose items
// may be {URL: hash}, and returns the first that exists. like gives the other fields.
func (c *Client) LocateFirst(ctx context.Context, sources value.Value, like Source) (*File, error) {
	candidates := Candidates(sources, like)
	if _, isList := value.Items(sources); !isList && len(candidates) == 1 {
		return c.Locate(ctx, candidates[0])
	}
	kind := fault.Other
	for i, source := range candidates {
		f, err := c.Locate(ctx, source)
		if err == nil && IsRemote(f.URL) && i < len(candidates)-1 {
			// A mirror that is down counts as absent, as long as another follows.
			if _, err := f.Cache(ctx); err != nil && !errors.As(err, new(*MismatchError)) {
				continue
			}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
		if errors.Is(err, fault.Missing) {
			kind = fault.Missing
		}
	}
	var names []string
	for _, source := range candidates {
		names = append(names, Redact(source.URL))
	}
	return nil, kind.Errorf("none of the specified sources were found: %s", strings.Join(names, ", "))
}

// Candidates reads Salt's `source` argument. See LocateFirst.
func Candidates(sources value.Value, like Source) []Source {
	var candidates []Source
	for _, item := range value.OneOrMany(sources) {
		source := like
		source.URL = value.Str(item)
		if pair, ok := item.(*value.Dict); ok && pair.Len() == 1 {
			key := pair.Keys()[0]
			source.URL, source.Hash = value.Str(key), pair.StringAt(key)
		}
		candidates = append(candidates, source)
	}
	return candidates
}

// OnServer reports whether the source is salt://.
func (f *File) OnServer() bool { return f.Ref.Path != "" }

// Open returns the content and leaves no copy. If the content does not have the
// wanted hash, reading fails with a *MismatchError instead of ending.
func (f *File) Open(ctx context.Context) (content io.ReadCloser, err error) {
	switch {
	case f.OnServer():
		return f.client.Open(ctx, f.Ref)
	case f.Local != "":
		content, err = os.Open(f.Local)
	case f.downloadIsCurrent():
		return os.Open(f.CachePath())
	default:
		content, err = f.client.download(ctx, f.Source)
	}
	if err != nil || f.Wanted.Hex == "" {
		return content, err
	}
	return f.Wanted.verify(content, Redact(f.URL)), nil
}

// CachePath returns where Cache puts the file. A local file stays where it is.
func (f *File) CachePath() string { return cmp.Or(f.Local, f.client.CachePathOf(f.URL, f.Saltenv)) }

// CachePathOf returns where any source is cached, whether or not it is.
func (c *Client) CachePathOf(source, saltenv string) string {
	if ref, ok := ParseRef(source, saltenv); ok {
		return c.CachePath(ref)
	}
	u, err := url.Parse(source)
	if err != nil || u.Host == "" {
		return strings.TrimPrefix(source, "file://")
	}
	name := u.Path
	if u.RawQuery != "" {
		name += "-" + u.RawQuery
	}
	if name == "" || strings.HasSuffix(name, "/") {
		name += "index.html"
	}
	return c.within("extrn_files", saltenv, strings.ReplaceAll(u.Host, ":", ""), filepath.Clean("/"+shortened(name)))
}

// shortened keeps a name with a long query, as signed URLs have, within what file systems allow.
func shortened(name string) string {
	const maxNameBytes = 200
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if len(part) > maxNameBytes {
			sum, _ := SumOf("sha256", strings.NewReader(part))
			parts[i] = part[:maxNameBytes-len(sum.Hex)] + sum.Hex
		}
	}
	return strings.Join(parts, "/")
}

// downloadIsCurrent reports whether the cache can stand in for a remote file:
// it has the wanted hash or, without one, this job fetched it.
func (f *File) downloadIsCurrent() bool {
	if f.Wanted.Hex == "" {
		return f.client.downloaded[f.URL] && exists(f.CachePath())
	}
	same, _ := f.Wanted.Matches(f.CachePath()) // A copy that cannot be read is fetched again.
	if same {
		touch(f.CachePath())
	}
	return same
}

// Cache makes sure that the file is on this host, checked against the wanted hash, and returns its path.
func (f *File) Cache(ctx context.Context) (string, error) {
	switch {
	case f.OnServer():
		return f.client.Cache(ctx, f.Ref)
	case f.Local != "" && f.Wanted.Hex == "", f.Local == "" && f.downloadIsCurrent():
		return f.CachePath(), nil
	}
	content, err := f.Open(ctx)
	if err != nil {
		return "", err
	}
	defer content.Close()
	if f.Local != "" {
		_, err = io.Copy(io.Discard, content)
	} else if err = f.client.Store(f.CachePath(), content); err == nil {
		f.client.downloaded[f.URL] = true
	}
	return f.CachePath(), err
}

// Text caches the file and returns its content.
func (f *File) Text(ctx context.Context) (string, error) {
	if f.OnServer() {
		return f.client.Text(ctx, f.Ref)
	}
	path, err := f.Cache(ctx)
	if err != nil {
		return "", err
	}
	return ReadText(path)
}

// Sum returns the hash of the content. A remote file without a wanted hash is fetched for it.
func (f *File) Sum(ctx context.Context) (Sum, error) {
	if f.OnServer() {
		hash, err := f.client.Hash(ctx, f.Ref)
		return Sum{"sha256", hash}, err
	}
	if f.Wanted.Hex != "" {
		return f.Wanted, nil
	}
	path, err := f.Cache(ctx)
	if err != nil {
		return Sum{}, err
	}
	return SumOfFile("sha256", path)
}

// SameAs reports whether the local file has this content.
func (f *File) SameAs(ctx context.Context, local string) (bool, error) {
	if f.OnServer() {
		return f.client.SameAs(ctx, f.Ref, local)
	}
	if !exists(local) {
		return false, nil
	}
	sum, err := f.Sum(ctx)
	if err != nil {
		return false, err
	}
	return sum.Matches(local)
}
