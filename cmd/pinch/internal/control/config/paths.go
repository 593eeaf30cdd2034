package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"pinch/internal/lang/fnmatch"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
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

func findDir(options Options) (dir string, isProject bool, err error) {
	if options.Saltfile != nil {
		dir = options.Saltfile.Values.StringAt("config_dir")
	}
	if dir = homedir.ExpandLikeSSH(cmp.Or(options.Dir, dir, os.Getenv("SALT_CONFIG_DIR"))); dir != "" {
		if !isDir(dir) {
			return "", false, fmt.Errorf("the configuration folder %s does not exist or is not a folder", dir)
		}
		dir, err = filepath.Abs(dir)
		return dir, false, err
	}
	// In /etc, the folder "salt" holds keys, which must not be served as states.
	here, err := os.Getwd()
	if err != nil || here == systemDir || here == filepath.Dir(systemDir) || !isFile("roster") && !isDir("salt") && !isDir("pillar") {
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
				if fnmatch.Match(part, entry.Name()) && (entry.Name()[0] != '.' || part[0] == '.') {
					next = append(next, filepath.Join(parent, entry.Name()))
				}
			}
		}
		paths = next
	}
	return paths
}

// resolve makes the paths absolute. Running it again changes nothing.
func (c *Config) resolve() error {
	root, err := filepath.Abs(homedir.ExpandLikeSSH(c.String("root_dir")))
	if err != nil {
		return err
	}
	c.Opts.Set("root_dir", root)
	for _, key := range pathKeys {
		if path, ok := c.Opts.At(key).(string); ok {
			c.Opts.Set(key, homedir.ExpandLikeSSH(path))
		}
	}
	for _, place := range [][2]string{{"cachedir", "/var/cache/salt"}, {"pki_dir", "/etc/salt/pki"}} {
		key, path := place[0], filepath.Join(place[1], c.Kind.String())
		if c.Origin(key) != "" {
			path = homedir.ExpandLikeSSH(c.String(key))
		}
		// Salt puts even an absolute path under root_dir, unless it is there already.
		if path != root && !strings.HasPrefix(path, root+"/") {
			path = filepath.Join(root, path)
		}
		c.Opts.Set(key, path)
	}
	if c.Origin("cachedir") == "" && root == "/" && os.Geteuid() != 0 {
		cache, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("cannot choose a cache folder, so set cachedir: %w", err)
		}
		c.Opts.Set("cachedir", filepath.Join(cache, "pinch", c.Kind.String()))
	}
	for _, key := range []string{"file_roots", "pillar_roots"} {
		envs := value.NewDict()
		for _, env := range c.envs(key) {
			var dirs []string
			for _, dir := range env.Dirs {
				dirs = append(dirs, c.findRoots(homedir.ExpandLikeSSH(dir))...)
			}
			envs.Set(env.Name, dirs)
		}
		c.Opts.Set(key, envs)
	}
	return nil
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
		if found := glob(start, pattern); len(found) > 0 {
			return found
		}
	}
	if fnmatch.HasMagic(pattern) {
		return nil
	}
	return []string{filepath.Join(here, pattern)}
}
