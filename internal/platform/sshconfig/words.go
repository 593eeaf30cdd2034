package sshconfig

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Fields splits text into words as a shell does, without any expansion. A word
// that starts with "#" ends the text.
func Fields(text string) ([]string, error) {
	var words []string
	var word strings.Builder
	var quote byte
	inWord := false
	for i := 0; i < len(text); i++ {
		c := text[i]
		isEscape := c == '\\' && i+1 < len(text) && strings.IndexByte(`\"' `, text[i+1]) >= 0
		switch {
		case isEscape && quote != '\'':
			i++
			word.WriteByte(text[i])
			inWord = true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word.WriteByte(c)
		case c == '"' || c == '\'':
			quote, inWord = c, true
		case c == '#' && !inWord:
			return words, nil
		case c != ' ' && c != '\t':
			word.WriteByte(c)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

// Unquote reads one item of ssh_options. Salt pastes it after "-o" in a shell
// command, so it may be quoted, and may go on with more options. Text with
// bare spaces, which would break Salt's command, is taken as a line of ssh_config.
func Unquote(text string) ([]string, error) {
	words, err := Fields(text)
	if err != nil {
		return nil, fmt.Errorf("in %q: %w", text, err)
	}
	options := words
	switch {
	case len(words) > 0 && strings.HasPrefix(words[0], "-"):
		return FromArguments(text)
	case len(words) > 1 && words[1] == "-o" && !strings.HasPrefix(strings.ToLower(text), "proxycommand=ssh "):
		return FromArguments("-o " + text)
	case len(words) > 1:
		options = []string{text}
	}
	for _, option := range options {
		if _, err := ParseOption(option); err != nil {
			return nil, err
		}
	}
	return options, nil
}

// FromArguments turns arguments of the ssh command into options.
func FromArguments(text string) ([]string, error) {
	words, err := Fields(text)
	if err != nil {
		return nil, fmt.Errorf("in %q: %w", text, err)
	}
	switches := map[string]string{
		"-4": "AddressFamily=inet", "-6": "AddressFamily=inet6", "-A": "ForwardAgent=yes", "-a": "ForwardAgent=no",
		"-C": "Compression=yes", "-q": "LogLevel=quiet", "-v": "LogLevel=debug1", "-vv": "LogLevel=debug2", "-vvv": "LogLevel=debug3",
		"-T": "RequestTTY=no", "-t": "RequestTTY=yes", "-tt": "RequestTTY=force", "-x": "ForwardX11=no", "-X": "ForwardX11=yes", "-Y": "ForwardX11=yes",
		"-K": "GSSAPIAuthentication=yes", "-k": "GSSAPIDelegateCredentials=no",
	}
	valued := map[string]string{
		"-o": "", "-J": "ProxyJump=", "-i": "IdentityFile=", "-p": "Port=", "-l": "User=",
		"-b": "BindAddress=", "-B": "BindInterface=", "-c": "Ciphers=", "-m": "MACs=", "-P": "Tag=",
	}
	var options []string
	for ; len(words) > 0; words = words[1:] {
		option, ok := switches[words[0]]
		if !ok {
			flag := words[0][:min(2, len(words[0]))]
			prefix, known := valued[flag]
			setting := words[0][len(flag):]
			lacksValue := setting == "" && len(words) == 1
			if !known || lacksValue {
				return nil, fmt.Errorf("the ssh argument %q is not supported or lacks its value; spell it as -o Name=value", words[0])
			}
			if setting == "" {
				words = words[1:]
				setting = words[0]
			}
			option = prefix + setting
		}
		if _, err := ParseOption(option); err != nil {
			return nil, err
		}
		options = append(options, option)
	}
	return options, nil
}

var timePart = regexp.MustCompile(`^(\d+(?:\.\d+)?)([smhdw]?)`)

// ParseTime reads a time such as 30, 1m30s or 1d.
func ParseTime(text string) (time.Duration, bool) {
	units := map[string]float64{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
	var seconds float64
	for rest := strings.ToLower(text); rest != ""; {
		part := timePart.FindStringSubmatch(rest)
		if part == nil {
			return 0, false
		}
		n, _ := strconv.ParseFloat(part[1], 64)
		seconds, rest = seconds+n*units[part[2]], rest[len(part[0]):]
	}
	if text == "" || seconds > math.MaxInt32 {
		return 0, false
	}
	return time.Duration(seconds * float64(time.Second)), true
}

// MatchList reports whether name matches one of the patterns and none of those that start with "!".
func MatchList(patterns []string, name string) bool {
	matched := false
	for _, pattern := range patterns {
		if pattern, negated := strings.CutPrefix(pattern, "!"); matchPattern(pattern, name) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// matchPattern knows "*" and "?" only: brackets stand for themselves, as in "[host]:2222".
func matchPattern(pattern, name string) bool {
	p, n, star, resume := 0, 0, -1, 0
	for n < len(name) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, n
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == name[n]):
			p, n = p+1, n+1
		case star >= 0:
			resume++
			p, n = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
