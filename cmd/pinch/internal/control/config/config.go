// Package config reads Salt's master and minion files and the Saltfile.
package config

import (
	"fmt"
	"time"

	"pinch/internal/lang/value"
)

// Kind says which of Salt's configuration files is read.
type Kind int

// The kinds.
const (
	Master Kind = iota
	Minion
)

// String returns the name of the kind's file.
func (k Kind) String() string {
	if k == Minion {
		return "minion"
	}
	return "master"
}

// Config holds validated settings. An accessor gives the zero value for a key that is not set.
type Config struct {
	Kind     Kind
	Dir      string      // The configuration folder, absolute. It may not exist.
	Opts     *value.Dict // Defaults, then the files, then Set.
	Warnings []string    // Each with its file and line.

	origins   map[string]string
	tolerated []error
}

// Env is a saltenv or a pillarenv with its folders, which are absolute.
type Env struct {
	Name string
	Dirs []string
}

// String returns a text setting.
func (c *Config) String(key string) string { return c.Opts.StringAt(key) }

// Bool returns a True or False setting.
func (c *Config) Bool(key string) bool { return value.Truth(c.Opts.At(key)) }

// Float returns a numeric setting.
func (c *Config) Float(key string) float64 {
	if n, ok := c.Opts.At(key).(int64); ok {
		return float64(n)
	}
	f, _ := c.Opts.At(key).(float64)
	return f
}

// Int returns a numeric setting without its fraction.
func (c *Config) Int(key string) int { return int(c.Float(key)) }

// Duration returns a setting that counts seconds.
func (c *Config) Duration(key string) time.Duration {
	return time.Duration(c.Float(key) * float64(time.Second))
}

// Strings returns a setting that is a list.
func (c *Config) Strings(key string) []string { return value.Strings(value.OneOrMany(c.Opts.At(key))) }

// Dict returns a setting that is a mapping.
func (c *Config) Dict(key string) *value.Dict { return c.Opts.DictAt(key) }

// Dotted returns a returner's setting, such as "a.b.c", which is written under that name or nested at any of its dots.
func (c *Config) Dotted(key string) value.Value { return dotted(c.Opts, key) }

func dotted(settings *value.Dict, key string) value.Value {
	v := settings.At(key)
	for i := range len(key) {
		if v == nil && key[i] == '.' {
			v = dotted(settings.DictAt(key[:i]), key[i+1:])
		}
	}
	return v
}

// CacheDir returns the absolute path of the cache, which may not exist yet.
func (c *Config) CacheDir() string { return c.String("cachedir") }

// FileRoots returns file_roots in the order written.
func (c *Config) FileRoots() []Env { return c.envs("file_roots") }

// PillarRoots returns pillar_roots in the order written.
func (c *Config) PillarRoots() []Env { return c.envs("pillar_roots") }

func (c *Config) envs(key string) []Env {
	var envs []Env
	for name, dirs := range c.Dict(key).All() {
		envs = append(envs, Env{value.Str(name), value.Strings(value.OneOrMany(dirs))})
	}
	return envs
}

// Origin returns where key was set, as "file:line" or "command line", or "" for a default.
func (c *Config) Origin(key string) string { return c.origins[key] }

// Set overrides a setting from the command line. It converts v with value.From
// and validates it as it would one from a file.
func (c *Config) Set(key string, v value.Value) error {
	checked, err := Check(key, value.From(v))
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	c.Opts.Set(key, checked)
	c.origins[key] = "command line"
	return c.resolve()
}

// TargetOpts returns a new dict with what a target's opts holds. From a master
// file that is the settings which bear on rendering and states, and
// ssh_minion_opts; from a minion file, everything. Neither has login secrets.
func (c *Config) TargetOpts() *value.Dict {
	opts := value.NewDict()
	for _, k := range keyTable() {
		// Templates expect these two even when they are None.
		if v, ok := c.Opts.Get(k.name); k.scope == target && (ok || k.name == "saltenv" || k.name == "pillarenv") {
			opts.Set(k.name, v)
		}
	}
	if c.Kind == Minion {
		opts.Update(c.Opts)
	} else {
		opts.Update(c.Dict("ssh_minion_opts"))
	}
	for _, secret := range []string{"ssh_passwd", "ssh_priv_passwd", "roster_defaults"} {
		opts.Delete(secret)
	}
	return value.DeepCopy(opts)
}
