package place

import (
	"context"
	"errors"
	"fmt"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/executor/internal/core/state"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
)

// Verification is the arguments that say how a download is checked.
type Verification struct {
	SourceHash     string `arg:"source_hash"`               // The hash of a source that is not salt://, or the URL of a file of hashes.
	SourceHashName string `arg:"source_hash_name"`          // The name to look for in that file.
	SkipVerify     bool   `arg:"skip_verify"`               // Take a download without a hash. One that is in the cache is not fetched again.
	UseETag        bool   `arg:"use_etag"`                  // Take a download without a hash, and fetch it again when its ETag has changed, or it has none.
	VerifySSL      bool   `arg:"verify_ssl" default:"true"` // Check the server's certificate.
}

// Locate is Find, and also brings up to date the cached copy of a download that goes by its ETag.
func (v Verification) Locate(ctx context.Context, h *host.Host, sources value.Value, name string) (*fileclient.File, error) {
	f, err := v.Find(ctx, h, sources, name)
	if err != nil || !v.GoesByETag(f) {
		return f, err
	}
	if refresh := Revalidate(ctx, h, f); refresh != nil {
		err = refresh(ctx)
	}
	return f, err
}

// GoesByETag reports whether only the server can tell if a file has changed.
func (v Verification) GoesByETag(f *fileclient.File) bool {
	return v.UseETag && fileclient.IsRemote(f.URL) && f.Wanted.Hex == ""
}

// Find finds the first of sources that exists, for the file called name, and
// refuses a download that cannot be verified.
func (v Verification) Find(ctx context.Context, h *host.Host, sources value.Value, name string) (*fileclient.File, error) {
	like := fileclient.Source{Saltenv: state.Current(ctx).Saltenv, Hash: v.SourceHash, HashName: v.SourceHashName, FileName: name, Insecure: !v.VerifySSL}
	if v.SkipVerify {
		like.Hash = ""
	}
	f, err := h.Files.LocateFirst(ctx, sources, like)
	var notFound *fileclient.NotFoundError
	switch {
	case errors.As(err, &notFound) && notFound.Saltenv == "":
		return nil, fault.Missing.Errorf("Local file source %s does not exist", notFound.Source)
	case err != nil:
		return nil, err
	case !fileclient.IsRemote(f.URL) || f.Wanted.Hex != "" || v.UseETag:
	case !v.SkipVerify:
		return nil, fmt.Errorf("Unable to verify upstream hash of source file %s, please set source_hash or set skip_verify to True", fileclient.Redact(f.URL))
	case IsFile(f.CachePath()):
		f.Local = f.CachePath()
	}
	return f, nil
}
