package sshconfig

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"

	"pinch/internal/platform/address"
	"pinch/internal/platform/homedir"
)

// Command expands the %-tokens in a shell command. It refuses a name that the shell would read as code.
func (s *Settings) Command(text string) (string, error) {
	return substitute(text, false, func(letter byte) (string, error) {
		token := s.token(letter)
		if !address.PlainWord(token) && strings.IndexByte("hknpr", letter) >= 0 {
			return "", fmt.Errorf("%q cannot stand for %%%c in a shell command", token, letter)
		}
		return token, nil
	})
}

// Shell is the program that runs such a command: the user's own, as in ssh.
func Shell() string {
	shell := os.Getenv("SHELL")
	name := filepath.Base(shell)
	if shell == "" || name == "nologin" || name == "false" {
		return "/bin/sh"
	}
	return shell
}

// Expand replaces ${NAME} and the %-tokens. A variable that is not set is an error.
func (s *Settings) Expand(text string) (string, error) {
	return substitute(text, true, func(letter byte) (string, error) { return s.token(letter), nil })
}

// substitute makes one pass, so what a variable or a token gives is not read again.
func substitute(text string, variables bool, token func(letter byte) (string, error)) (string, error) {
	var out strings.Builder
	for text != "" {
		switch {
		case text[0] == '%' && len(text) > 1:
			replacement, err := token(text[1])
			if err != nil {
				return "", err
			}
			out.WriteString(replacement)
			text = text[2:]
		case variables && strings.HasPrefix(text, "${") && strings.Contains(text, "}"):
			name, rest, _ := strings.Cut(text[2:], "}")
			setting, isSet := os.LookupEnv(name)
			if !isSet {
				return "", fmt.Errorf("the environment variable %s is not set", name)
			}
			out.WriteString(setting)
			text = rest
		default:
			out.WriteByte(text[0])
			text = text[1:]
		}
	}
	return out.String(), nil
}

func (s *Settings) token(letter byte) string {
	switch letter {
	case '%':
		return "%"
	case 'C':
		return fmt.Sprintf("%x", sha1.Sum([]byte(s.token('l')+s.HostName()+s.Port()+s.User()+s.token('j'))))
	case 'd':
		return homedir.Own()
	case 'h':
		return s.HostName()
	case 'i':
		return strconv.Itoa(os.Getuid())
	case 'j':
		if chain := s.Get("proxyjump"); chain != "" && !strings.EqualFold(chain, "none") {
			last, _ := address.ParseEndpoint(chain[strings.LastIndexByte(chain, ',')+1:])
			return last.Host
		}
		return ""
	case 'k':
		return cmp.Or(strings.ToLower(s.Get("hostkeyalias")), s.Alias)
	case 'L':
		short, _, _ := strings.Cut(s.token('l'), ".")
		return short
	case 'l':
		name, _ := os.Hostname()
		return name
	case 'n':
		return s.Alias
	case 'p':
		return s.Port()
	case 'r':
		return s.User()
	case 'u':
		return localUser()
	}
	return "%" + string(letter)
}

// localUser is the name of the user who runs pinch.
func localUser() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return os.Getenv("USER")
}
