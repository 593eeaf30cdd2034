package sshconfig

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"pinch/internal/platform/address"
	"pinch/internal/platform/homedir"
)

// Settings are the options that hold for one host.
type Settings struct {
	// Alias is the name that the host was asked for by.
	Alias string
	// DefaultUser logs in when no option names a user. Empty means the local user.
	DefaultUser string
	// Options are in the order in which they took effect.
	Options []Option

	// Warnings name what was left out.
	Warnings []string

	final, wantsFinal bool
	settled           bool // The files have been read.
}

// accumulating are the options that add up. For every other the first value wins.
var accumulating = []string{"identityfile", "certificatefile", "sendenv", "localforward", "remoteforward", "dynamicforward"}

// expanding are the options that may hold ${NAME} and tokens.
var expanding = []string{"user", "identityfile", "certificatefile", "identityagent", "userknownhostsfile", "setenv"}

// Resolve works out the settings for alias. first are options that win over the files, as -o does.
func (c *Config) Resolve(ctx context.Context, alias string, first []string) (*Settings, error) {
	s := &Settings{Alias: alias}
	for _, line := range first {
		o, err := ParseOption(line)
		if err != nil {
			return nil, err
		}
		s.Add(o)
	}
	if err := s.read(ctx, c, c.files, 0); err != nil {
		return nil, err
	}
	canonicalizes := s.Bool("canonicalizehostname", false) || s.Get("canonicalizehostname") == "always"
	if s.wantsFinal || canonicalizes {
		// ssh reads the files again, now by the host's real name.
		s.settled = true
		name := s.canonicalName(ctx)
		s.Options = slices.DeleteFunc(s.Options, func(o Option) bool { return o.Key == "hostname" })
		s.Add(Option{Key: "hostname", Name: "HostName", Args: []string{strings.ReplaceAll(name, "%", "%%")}})
		s.final = true
		if err := s.read(ctx, c, c.files, 0); err != nil {
			return nil, err
		}
	}
	s.settled = true
	return s, s.expandOptions()
}

// expandOptions settles User, and finds the variables that other options lack.
// As in ssh, a user that is given outside the files is taken as it is.
func (s *Settings) expandOptions() error {
	for i, o := range s.Options {
		isGivenUser := o.Key == "user" && o.Origin == Given
		if !slices.Contains(expanding, o.Key) || isGivenUser {
			continue
		}
		expanded, err := s.Expand(strings.Join(o.Args, " "))
		if err != nil {
			return fmt.Errorf("%s: %s: %w", o.Origin, o.Name, err)
		}
		if o.Key == "user" && expanded == "" {
			return fmt.Errorf("%s: %s %s is empty", o.Origin, o.Name, o.Text)
		}
		if o.Key == "user" {
			s.Options[i].Args = []string{expanded}
		}
	}
	return nil
}

// Add applies an option unless an earlier one has settled it.
func (s *Settings) Add(o Option) {
	taken := slices.ContainsFunc(s.Options, func(have Option) bool {
		if have.Key != o.Key {
			return isProxy(have.Key) && isProxy(o.Key) // The two compete for one place.
		}
		return have.Text == o.Text || !slices.Contains(accumulating, o.Key)
	})
	if !taken {
		s.Options = append(s.Options, o)
	}
}

func isProxy(key string) bool { return key == "proxyjump" || key == "proxycommand" }

// Proxied reports whether the host is reached through a jump host or a command.
func (s *Settings) Proxied() bool {
	return cmp.Or(s.Get("proxyjump"), s.Get("proxycommand"), "none") != "none"
}

func (s *Settings) read(ctx context.Context, c *Config, files [][]Option, depth int) error {
	name := s.Alias
	if s.final {
		name = s.HostName()
	}
	for _, file := range files {
		active := true
		for _, o := range c.optionsFor(name, file) {
			var err error
			switch {
			case o.Key == "host" && s.final:
				active = MatchList(o.Args, s.HostName())
			case o.Key == "host":
				active = MatchList(o.Args, s.Alias) || slices.ContainsFunc(o.Args, s.isAddress)
			case o.Key == "match":
				if active, err = s.match(ctx, o.Args); err != nil {
					err = fmt.Errorf("%s: Match: %w", o.Origin, err)
				}
			case active && o.Key == "include":
				var included [][]Option
				if included, err = c.include(o, s, depth); err == nil {
					err = s.read(ctx, c, included, depth+1)
				}
			case active:
				s.Add(o)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Settings) isAddress(pattern string) bool {
	_, ok := address.Parse(pattern)
	return ok && address.Same(pattern, s.Alias)
}

// canonicalName tries CanonicalDomains on a short name.
func (s *Settings) canonicalName(ctx context.Context) string {
	name := s.HostName()
	wanted := s.Get("canonicalizehostname") == "always" || s.Bool("canonicalizehostname", false) && !s.Proxied()
	maxDots, _ := strconv.Atoi(cmp.Or(s.Get("canonicalizemaxdots"), "1"))
	_, isAddress := address.Parse(name)
	if !wanted || isAddress || strings.Count(name, ".") > maxDots {
		return name
	}
	for _, domain := range s.Option("canonicaldomains").Args {
		if _, err := net.DefaultResolver.LookupHost(ctx, name+"."+domain+"."); err == nil {
			return name + "." + domain
		}
	}
	return name
}

// Option returns the option with that lower-case key, or the zero Option.
func (s *Settings) Option(key string) Option {
	for _, o := range s.Options {
		if o.Key == key {
			return o
		}
	}
	return Option{}
}

// Get returns an option's first word, or "".
func (s *Settings) Get(key string) string {
	if args := s.Option(key).Args; len(args) > 0 {
		return args[0]
	}
	return ""
}

// Bool reads a yes or a no.
func (s *Settings) Bool(key string, otherwise bool) bool {
	switch strings.ToLower(s.Get(key)) {
	case "yes", "true":
		return true
	case "no", "false":
		return false
	}
	return otherwise
}

// Paths returns all the files that an option names, with "~", ${NAME} and %-tokens expanded.
func (s *Settings) Paths(key string) []string {
	var paths []string
	for _, o := range s.Options {
		if o.Key != key {
			continue
		}
		args := o.Args
		if slices.Contains(accumulating, key) { // These take one file, whose name may hold spaces.
			args = []string{strings.Join(args, " ")}
		}
		for _, path := range args {
			if path != "none" {
				expanded, _ := s.Expand(path) // Resolve has looked for faults.
				paths = append(paths, homedir.ExpandLikeSSH(expanded))
			}
		}
	}
	return paths
}

// HostName is the name or address to connect to.
func (s *Settings) HostName() string {
	name := address.Normal(cmp.Or(strings.NewReplacer("%%", "%", "%h", s.Alias).Replace(s.Get("hostname")), s.Alias))
	_, isAddress := address.Parse(name)
	if s.settled && !isAddress {
		return strings.ToLower(name)
	}
	return name
}

// User is the user to log in as.
func (s *Settings) User() string {
	if name := cmp.Or(s.Get("user"), s.DefaultUser); name != "" {
		return name
	}
	return localUser()
}

// Port is the port to connect to, as text.
func (s *Settings) Port() string {
	port := cmp.Or(s.Get("port"), "22")
	if number, err := net.LookupPort("tcp", port); err == nil { // It may be a service's name.
		return strconv.Itoa(number)
	}
	return port
}
