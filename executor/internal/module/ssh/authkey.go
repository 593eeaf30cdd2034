package ssh

import (
	"errors"
	"slices"
	"strings"
)

// An authKey is a line of authorized_keys.
type authKey struct{ options, enc, key, comment string }

// String is the line as Salt writes it, which ends in a space without a comment.
func (k authKey) String() string {
	return strings.TrimLeft(k.options+" "+k.enc+" "+k.key+" "+k.comment, " ")
}

// splitOutsideQuotes splits at the separators that are not within double quotes.
func splitOutsideQuotes(text, separators string) []string {
	quoted, escaped := false, false
	return strings.FieldsFunc(text, func(c rune) bool {
		if c == '"' && !escaped {
			quoted = !quoted
		}
		escaped = c == '\\'
		return !quoted && strings.ContainsRune(separators, c)
	})
}

func parseAuthKey(line string) (authKey, bool) {
	words := splitOutsideQuotes(line, " \t\r\n")
	at := slices.IndexFunc(words, isKeyType)
	if at < 0 || at+1 == len(words) || strings.HasPrefix(words[0], "#") {
		return authKey{}, false
	}
	return authKey{options: strings.Join(words[:at], " "), enc: words[at], key: words[at+1], comment: strings.Join(words[at+2:], " ")}, true
}

func holds(key string) func(line string) bool {
	return func(line string) bool {
		k, _ := parseAuthKey(line)
		return k.key == key && key != ""
	}
}

// option returns the sorted items of an option such as from="a,b", and whether the line has it.
func (k authKey) option(name string) (items string, found bool) {
	for _, option := range splitOutsideQuotes(k.options, ",") {
		if key, text, _ := strings.Cut(option, "="); strings.EqualFold(key, name) {
			list := strings.Split(strings.Trim(text, `"`), ",")
			slices.Sort(list)
			return strings.Join(list, ","), true
		}
	}
	return "", false
}

func (k authKey) isAuthority() bool {
	_, found := k.option("cert-authority")
	return found
}

// sameEntry reports whether two lines let the same people in. To sshd, a key that
// signs certificates is another entry for each list of principals.
func (k authKey) sameEntry(other authKey) bool {
	principals, _ := k.option("principals")
	otherPrincipals, _ := other.option("principals")
	sameKey := k.key == other.key && k.isAuthority() == other.isAuthority()
	return sameKey && (!k.isAuthority() || principals == otherPrincipals)
}

// fromElsewhere reports whether two lines hold for different clients, so that sshd may use either.
func (k authKey) fromElsewhere(other authKey) bool {
	from, _ := k.option("from")
	otherFrom, _ := other.option("from")
	return from != "" && otherFrom != "" && from != otherFrom
}

// removes reports whether asking for k to be absent covers a line. Unless k names principals, all lines of the key go.
func (k authKey) removes(line string) bool {
	if _, named := k.option("principals"); named && k.isAuthority() {
		old, _ := parseAuthKey(line)
		return k.sameEntry(old)
	}
	return holds(k.key)(line)
}

// set puts a key into the file, and returns New, Updated or "".
func (f *keyFile) set(k authKey) (string, error) {
	if (fingerprints{}).of(k.key) == "" || !isKeyType(k.enc) || strings.ContainsAny(k.String(), "\r\n") {
		return "", errors.New("Invalid public ssh key, most likely has spaces or invalid syntax")
	}
	f.claims.Add(k.String())
	if slices.ContainsFunc(f.lines, func(line string) bool { old, _ := parseAuthKey(line); return old.String() == k.String() }) {
		return "", nil
	}
	status, lines := "New", f.lines
	f.lines = nil
	for _, line := range lines {
		old, _ := parseAuthKey(line)
		claimed := f.claims[old.String()]
		if !k.sameEntry(old) || (claimed && k.fromElsewhere(old)) {
			f.lines = append(f.lines, line)
			continue
		}
		if claimed && old.options != k.options {
			f.warnings = append(f.warnings, "This run also asks for the key with other options, which are replaced: "+old.String())
		}
		if status == "New" {
			f.lines, status = append(f.lines, k.String()), "Updated"
		}
	}
	if status == "New" {
		f.lines = append(f.lines, k.String())
	}
	return status, f.needHome()
}
