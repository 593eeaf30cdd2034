package cli

import (
	"io"
	"os"
	"slices"
	"strings"
)

// An operand of pinch cp is a path here, a salt:// URL, or a path on the hosts of a target.
type operand struct {
	isRemote     bool
	target, path string
}

// parseOperand follows scp: a colon makes a word remote unless a slash comes before it, and brackets guard a target's own
// colons. Some kinds of target always have colons or slashes. Theirs ends at the first ":/" or ":~", or else at the last colon.
func parseOperand(word, targetType string) operand {
	local := operand{path: word}
	colon := strings.Index(word, ":")
	isPlainlyLocal := strings.HasPrefix(word, "/") || strings.HasPrefix(word, "./") || strings.HasPrefix(word, "../")
	if colon <= 0 || isPlainlyLocal || strings.HasPrefix(word, "salt://") {
		return local
	}
	user, host := "", word
	if at := strings.Index(word, "@["); at >= 0 && at < colon {
		user, host = word[:at+1], word[at+1:]
	}
	inner, rest, _ := strings.Cut(strings.TrimPrefix(host, "["), "]")
	if strings.HasPrefix(host, "[") && strings.HasPrefix(rest, ":") && strings.Contains(inner, ":") {
		if user != "" {
			inner = user + "[" + inner + "]"
		}
		return operand{true, inner, rest[1:]}
	}
	hasSlash := strings.Contains(word[:colon], "/")
	switch targetType {
	case "ipcidr", "compound":
	case "grain", "grain_pcre", "pillar", "pillar_pcre", "pcre", "range":
		if hasSlash {
			return local
		}
	default:
		if hasSlash {
			return local
		}
		return operand{true, word[:colon], word[colon+1:]}
	}
	colon = strings.LastIndex(word, ":")
	for _, start := range []string{":/", ":~", ":./"} {
		if i := strings.Index(word, start); i >= 0 {
			colon = min(colon, i)
		}
	}
	return operand{true, word[:colon], word[colon+1:]}
}

// operands reads the words of pinch cp, and refuses those that are neither a copy to hosts nor one from them.
func (in *invocation) operands() (sources []operand, dest operand, err error) {
	if err := refuseSCPOptions(in.commandLine); err != nil {
		return nil, dest, err
	}
	if len(in.words) < 2 {
		return nil, dest, usageErrorf("name the sources and a destination, as in: pinch cp motd 'web*:/etc/motd'")
	}
	for _, word := range in.words {
		if word == "" {
			return nil, dest, usageErrorf("a source or the destination is empty")
		}
		sources = append(sources, parseOperand(word, string(in.settings.TargetType)))
	}
	last := len(sources) - 1
	sources, dest = sources[:last], sources[last]
	odd := slices.IndexFunc(sources, func(source operand) bool { return source.isRemote == dest.isRemote })
	switch {
	case strings.HasPrefix(dest.path, "salt://"):
		return nil, dest, usageErrorf("salt:// can only be a source")
	case strings.HasPrefix(in.words[last], "saltenv="):
		return nil, dest, usageErrorf("the environment is a part of a source, as in 'salt://app?%s'", in.words[last])
	case odd < 0:
		return sources, dest, nil
	case dest.isRemote && exists(in.words[odd]):
		return nil, dest, usageErrorf("%s is taken for a path on hosts, because of its colon\nhint: write ./%[1]s for the file here", in.words[odd])
	case dest.isRemote:
		return nil, dest, usageErrorf("%s and %s are both on hosts\nhint: fetch into a folder here, and then send from there; a name here that has a colon starts with ./", in.words[odd], in.words[last])
	case slices.ContainsFunc(sources, func(source operand) bool { return source.isRemote }):
		return nil, dest, usageErrorf("%s and %s are both on this machine, and another source is on hosts\nhint: the destination comes last", in.words[odd], in.words[last])
	}
	return nil, dest, usageErrorf("neither the sources nor the destination are on hosts\nhint: write the target and a colon before one side, as in: pinch cp FILE 'web*:/tmp/'")
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// refuseSCPOptions is for those that take a value in scp and none here, where it would be copied to the hosts.
func refuseSCPOptions(line []string) error {
	for i, word := range line[:len(line)-1] {
		next, isShort := line[i+1], len(word) > 1 && word[0] == '-' && word[1] != '-'
		switch {
		case word == "--":
			return nil
		case isShort && strings.HasSuffix(word, "i") && isPrivateKey(next):
			return usageErrorf("-i accepts new host keys, so the private key %s would be copied\nhint: log in with it by --priv %[1]s; to copy it, write --ignore-host-keys", next)
		case word == "-J" && !exists(next) && !strings.Contains(next, ":"):
			return usageErrorf("-J makes the target a pillar key and a regular expression\nhint: give proxy_jump in the roster, or --ssh-option ProxyJump=%s", next)
		case isShort && strings.HasSuffix(word, "P") && strings.Trim(next, "0123456789") == "" && !exists(next):
			return usageErrorf("-P makes the target a grain and a regular expression\nhint: give the port in the roster, or by --ssh-option Port=%s", next)
		}
	}
	return nil
}

func isPrivateKey(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 64)) // What cannot be read is no key.
	return strings.Contains(string(start), "PRIVATE KEY-----")
}
