// Package homedir expands a leading ~ or ~user in a path. It reads $HOME and the system's accounts, and touches no file.
package homedir

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"
	"strings"
)

// Expand is Python's os.path.expanduser, which Salt applies to the paths in a state.
// The rest of the path stays as it is written, since a slash at its end can mean a folder.
func Expand(path string) string {
	return expand(path, pythonHome, func(home, rest string) string { return cmp.Or(strings.TrimRight(home, "/")+rest, "/") })
}

// ExpandLikeSSH is for the controller's own files: its configuration, rosters and keys. It differs from Expand
// in two ways. An empty $HOME is not the root folder, because OpenSSH would go by the account. And the result is
// cleaned, so that it can be compared with other paths.
func ExpandLikeSSH(path string) string {
	return expand(path, func() (string, bool) { return Own(), true }, func(home, rest string) string { return filepath.Join(home, rest) })
}

// Own is what ExpandLikeSSH takes a bare ~ for.
func Own() string {
	if home := os.Getenv("HOME"); home != "" {
		return home
	}
	if home, found := ofAccount(user.Current()); found {
		return home
	}
	return "/"
}

func pythonHome() (home string, found bool) {
	if home, isSet := os.LookupEnv("HOME"); isSet {
		return home, true
	}
	return ofAccount(user.Current())
}

// expand leaves a path as it is if its home is not known.
func expand(path string, own func() (string, bool), join func(home, rest string) string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, _, _ := strings.Cut(path[1:], "/")
	home, found := own()
	if name != "" {
		home, found = ofAccount(user.Lookup(name))
	}
	if !found {
		return path
	}
	return join(home, path[1+len(name):])
}

func ofAccount(account *user.User, err error) (home string, found bool) {
	if err != nil {
		return "", false
	}
	return account.HomeDir, true
}
