// Package cp moves files: from the file server or a URL to this host, and from this host to the controller.
// It writes to the cache and to the destination that is named, and reaches the network through the file client.
package cp

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
)

// Functions are the cp functions.
var Functions = host.Functions{
	"cp.get_file":             getFile{},
	"cp.get_dir":              getDir{},
	"cp.get_url":              getURL{},
	"cp.get_template":         getTemplate{},
	"cp.get_file_str":         getFileStr{},
	"cp.cache_file":           cacheFile{},
	"cp.cache_files":          cacheFiles{},
	"cp.cache_dir":            cacheDir{},
	"cp.cache_master":         cacheMaster{},
	"cp.cache_local_file":     cacheLocalFile{},
	"cp.cache_dest":           cacheDest{},
	"cp.is_cached":            isCached{},
	"cp.list_minion":          listMinion{},
	"cp.list_master":          listMaster{},
	"cp.list_master_dirs":     listMasterDirs{},
	"cp.list_master_symlinks": listMasterSymlinks{},
	"cp.list_states":          listStates{},
	"cp.envs":                 envs{},
	"cp.hash_file":            hashFile{},
	"cp.stat_file":            statFile{},
	"cp.push":                 push{},
	"cp.push_dir":             pushDir{},
}

// orMissing returns v or, when the source does not exist, what Salt returns then.
func orMissing(v value.Value, err error, instead value.Value) (value.Value, error) {
	if errors.As(err, new(*fileclient.NotFoundError)) {
		return host.Unsuccessful(instead, err)
	}
	return v, err
}

func locate(ctx context.Context, h *host.Host, url, saltenv string) (*fileclient.File, error) {
	return h.Files.Locate(ctx, fileclient.Source{URL: url, Saltenv: h.Saltenv(saltenv)})
}

func serverRef(h *host.Host, url, saltenv string) (fileclient.Ref, error) {
	ref, ok := fileclient.ParseRef(url, h.Saltenv(saltenv))
	if !ok {
		return ref, fmt.Errorf("Unsupported path: %s; it must start with salt://", fileclient.Redact(url))
	}
	return ref, nil
}

// commaList reads an argument that is a list, or text with commas.
func commaList(v value.Value) []string {
	if text, ok := v.(string); ok {
		return strings.Split(text, ",")
	}
	return value.Strings(value.OneOrMany(v))
}

func isNotExist(err error) bool { return errors.Is(err, fs.ErrNotExist) }
