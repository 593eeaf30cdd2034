package ssh

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"slices"
	"strings"
)

// A hostKey is a line of known_hosts.
type hostKey struct{ names, enc, key string }

// parseHostKey gives no names for a comment, or for a line with a marker such as @revoked.
func parseHostKey(line string) hostKey {
	if words := strings.Fields(line); len(words) >= 3 && !strings.ContainsAny(words[0][:1], "#@") {
		return hostKey{words[0], words[1], words[2]}
	}
	return hostKey{}
}

func hashedName(salt []byte, name string) string {
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return "|1|" + base64.StdEncoding.EncodeToString(salt) + "|" + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func (k hostKey) isFor(name string) bool {
	if parts := strings.Split(k.names, "|"); len(parts) == 4 {
		salt, _ := base64.StdEncoding.DecodeString(parts[2])
		return hashedName(salt, name) == k.names
	}
	return slices.Contains(strings.Split(strings.ToLower(k.names), ","), name)
}

// removeName takes a name off the lines that fit. A line stays for its other names.
func (f *keyFile) removeName(name string, fits func(hostKey) bool) {
	lines := f.lines
	f.lines = nil
	for _, line := range lines {
		k := parseHostKey(line)
		if !k.isFor(name) || !fits(k) {
			f.lines = append(f.lines, line)
			continue
		}
		others := slices.DeleteFunc(strings.Split(k.names, ","), func(other string) bool { return hostKey{names: other}.isFor(name) })
		if slices.ContainsFunc(others, func(other string) bool { return other != "" && other[0] != '!' }) {
			f.lines = append(f.lines, strings.Replace(line, k.names, strings.Join(others, ","), 1))
		}
	}
}

func anyKey(hostKey) bool { return true }
