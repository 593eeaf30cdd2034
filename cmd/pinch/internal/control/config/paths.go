package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"pinch/fileserver"
	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
	"pinch/internal/salt/bind"
)

const systemDir = "/etc/salt"

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

// pathKeys are the settings that name files on this machine, and need no more than "~" replaced.
var pathKeys = []string{
	"ca_bundle", "gpg_keydir", "known_hosts_file", "output_file", "pinch_log_file", "roster_dir", "ssh_config_file", "ssh_known_hosts_file", "ssh_priv",
}

// folderKeys are the settings that list folders of Python. A relative one is looked for as a root is.
var folderKeys = []string{"python_path", "module_dirs", "states_dirs", "grains_dirs", "render_dirs", "utils_dirs", "pillar_dirs", "runner_dirs"}

type saltfileOptions struct {
	ConfigDir Text `setting:"config_dir"`
}

func findDir(options Options) (dir string, isProject bool, err error) {
	if options.Saltfile != nil {
		dir = string(bind.Settings[saltfileOptions](options.Saltfile.Values).ConfigDir)
	}
	dir = homedir.ExpandLikeSSH(cmp.Or(options.Dir, dir, os.Getenv("SALT_CONFIG_DIR")))
	if dir != "" {
		if isFile(dir) {
			return "", false, fmt.Errorf("the configuration folder %s does not exist or is not a folder; name the folder that holds it: %s", dir, filepath.Dir(dir))
		} else if !isDir(dir) {
			return "", false, fmt.Errorf("the configuration folder %s does not exist or is not a folder", dir)
		}
		dir, err = filepath.Abs(dir)
		return dir, false, err
	}
	// In /etc, the folder "salt" holds keys, which must not be served as states.
	here, err := os.Getwd()
	isSystem := here == systemDir || here == filepath.Dir(systemDir)
	looksLikeProject := isFile("roster") || isDir("salt") || isDir("pillar")
	if err != nil || isSystem || !looksLikeProject {
		return systemDir, false, nil
	}
	return here, true, nil
}

// glob is Python's glob.glob, sorted: a wildcard skips hidden files. A relative pattern starts in dir.
func glob(dir, pattern string) []string {
	if filepath.IsAbs(pattern) {
		dir = "/"
	}
	paths := []string{dir}
	for part := range strings.SplitSeq(pattern, "/") {
		var next []string
		for _, parent := range paths {
			if !fnmatch.HasMagic(part) {
				if _, err := os.Lstat(filepath.Join(parent, part)); !os.IsNotExist(err) {
					next = append(next, filepath.Join(parent, part))
				}
				continue
			}
			entries, _ := os.ReadDir(parent) // As in a shell, what cannot be listed has no matches.
			for _, entry := range entries {
				isHidden := entry.Name()[0] == '.' && part[0] != '.'
				if !isHidden && fnmatch.Match(part, entry.Name()) {
					next = append(next, filepath.Join(parent, entry.Name()))
				}
			}
		}
		paths = next
	}
	return paths
}

// places are the settings whose paths become absolute.
type places struct {
	Root        Setting[string]      `setting:"root_dir"`
	Cache       Setting[string]      `setting:"cachedir"`
	PKI         Setting[string]      `setting:"pki_dir"`
	Extensions  Setting[string]      `setting:"extension_modules"`
	FileRoots   Setting[*value.Dict] `setting:"file_roots"`
	PillarRoots Setting[*value.Dict] `setting:"pillar_roots"`
}

// resolve makes the paths absolute. Running it again changes nothing.
func (c *Config) resolve() error {
	s := Read[places](c)
	root, err := filepath.Abs(homedir.ExpandLikeSSH(s.Root.Value))
	if err != nil {
		return err
	}
	c.Opts.Set(s.Root.Name, root)
	for _, key := range pathKeys {
		if path, ok := c.Opts.At(key).(string); ok {
			c.Opts.Set(key, homedir.ExpandLikeSSH(path))
		}
	}
	c.cacheDir = c.underRoot(root, s.Cache, "/var/cache/salt")
	if !s.Cache.Given() && root == "/" && os.Geteuid() != 0 {
		cache, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("cannot choose a cache folder, so set cachedir: %w", err)
		}
		c.cacheDir = filepath.Join(cache, "pinch", c.Kind.String())
	}
	c.Opts.Set(s.Cache.Name, c.cacheDir)
	c.Opts.Set(s.PKI.Name, c.underRoot(root, s.PKI, "/etc/salt/pki"))
	if s.Extensions.Value != "" {
		c.Opts.Set(s.Extensions.Name, c.moved(c.underRoot(root, s.Extensions, "")))
	}
	for _, key := range folderKeys {
		if c.Opts.At(key) != nil {
			c.Opts.Set(key, c.findAll(value.Strings(value.OneOrMany(c.Opts.At(key)))))
		}
	}
	for _, roots := range []Setting[*value.Dict]{s.FileRoots, s.PillarRoots} {
		envs := value.NewDict()
		for _, env := range fileserver.EnvsOf(roots.Value) {
			envs.Set(env.Name, c.findAll(env.Dirs))
		}
		c.Opts.Set(roots.Name, envs)
	}
	return nil
}

// underRoot follows Salt, which puts even an absolute path under root_dir, unless it is there already.
func (c *Config) underRoot(root string, folder Setting[string], usualParent string) string {
	path := filepath.Join(usualParent, c.Kind.String())
	if folder.Given() {
		path = homedir.ExpandLikeSSH(folder.Value)
	}
	if path == root || strings.HasPrefix(path, root+"/") {
		return path
	}
	return filepath.Join(root, path)
}

func (c *Config) findAll(patterns []string) (dirs []string) {
	for _, pattern := range patterns {
		for _, dir := range c.findRoots(homedir.ExpandLikeSSH(pattern)) {
			dirs = append(dirs, c.moved(dir))
		}
	}
	return dirs
}

// findRoots looks for a relative root in the current folder, as Salt does, and
// failing that in the configuration folder.
func (c *Config) findRoots(pattern string) []string {
	if filepath.IsAbs(pattern) && (!fnmatch.HasMagic(pattern) || isDir(pattern)) {
		return []string{filepath.Clean(pattern)}
	}
	here, err := os.Getwd()
	if err != nil {
		here = c.Dir
	}
	for _, start := range []string{here, c.Dir} {
		if found := globAt(c.moved, start, pattern); len(found) > 0 {
			return found
		}
	}
	if fnmatch.HasMagic(pattern) {
		return nil
	}
	return []string{filepath.Join(here, pattern)}
}
