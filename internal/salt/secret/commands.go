package secret

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"pinch/internal/base/sorting"
	"pinch/internal/lang/shlex"
)

// Parts of the patterns below.
const (
	// secretWord ends the name of an option that takes a secret.
	secretWord = `(?i:pass|passw(?:or)?d|passphrase|passin|passout|pwd|secret|token|credentials?|(?:api|access|secret|auth|license|private)[-_]?key)`
	secretName = `[\w.-]*` + secretWord + `[\w.-]*`
	quoted     = `'[^']*'|"(?:[^"\\]|\\.)*"`
	shellWord  = `(?:` + quoted + `|\\.|[^\s'"])+`
	// notAnOption is a word after an option.
	notAnOption = `(?:` + quoted + `|[^\s'"|;&<>-])(?:` + shellWord + `)?`
	// filledWord leaves out '' and "".
	filledWord = `(?:'[^']+'|"[^"]+"|[^\s'"-][^\s'"]*)`
	// notAPath is the value of a "key", which is as often the name of a file.
	notAPath = `(?:['"][^'"/~.$][^'"]*['"]|[^\s'"/~.$;-][^\s'";]*)`
	// startOfWord leaves out the word after -c, which is a whole command.
	startOfWord = `(?:^|[^c]\s|=)`
	// sameCommand reaches over other arguments.
	sameCommand = `\b(?:` + quoted + `|[^|;&\n])*?\s`
)

// spellings are the usual ways to write a password into a command. The first group of each is the password.
var spellings = sync.OnceValue(func() []*regexp.Regexp {
	var all []*regexp.Regexp
	for _, pattern := range []string{
		// In a URL: up to the last @, with a slash in it, as the user, and in the query.
		`://[^/\s:'"]*:([^\s/]+)@`,
		`://[^/\s:@'"]*:((?:[^\s@\d]|\d+[^\s@/\d])[^\s@]*)@`,
		`\b\w+:([^\s'"]+)@(?:tcp|unix)\(`,
		`https?://([^/\s:@'"]{16,})@`,
		`[?&](?:` + secretName + `|(?i:key|sig|[\w-]*signature))=([^&\s'"]+)`,
		// As a setting or an option.
		`(?:^|[\s;,(='"\x60])` + secretName + `=(` + shellWord + `)`,
		`\b[A-Z][A-Z\d_]*_(?:KEY|PW)=(` + notAPath + `)`,
		`\s--(?:key|oauth2-bearer)[\s=](` + notAPath + `)`,
		`\bset\s+\S*` + secretWord + `\s+(` + notAnOption + `)`,
		startOfWord + `'` + secretName + `=([^'&]+)`,
		startOfWord + `"` + secretName + `=([^"&]+)`,
		`(?:^|[\s'"])[\w.-]*` + secretWord + ` += *(` + shellWord + `)`,
		`\s--?[\w-]*` + secretWord + `\s+(` + notAnOption + `)`,
		// In a header, JSON or YAML.
		`(?i:authorization)\\?["']?: *\\?["']?(?:\w+ +)?([^\s'"\\]+)`,
		`(?:^|[\s'"{,])[\w.-]*` + secretWord + `["']?: *(` + quoted + `|[^\s'",}]+)`,
		`(?i:\bcookie): *([^'"\n]+)`,
		secretWord + `\\": *\\"([^"\\]+)`,
		// In SQL.
		`(?i:identified(?: with \w+)? by|\bpassword|\bset password for \S+ *=)[ (]+(` + quoted + `|\\"[^"]*\\")`,
		// As a program's own option.
		`\b(?:mysql\w*|mariadb[\w-]*|7z\w?)` + sameCommand + `-p(` + shellWord + `)`,
		`\b(?:sshpass|mongo\w*|useradd|usermod|(?:docker|podman|helm registry|az) login)` + sameCommand + `-p\s*(` + shellWord + `)`,
		`\b(?:redis|valkey)-cli` + sameCommand + `-a\s*(` + shellWord + `)`,
		`\bldap\w+` + sameCommand + `-w\s*(` + shellWord + `)`,
		`\b(?:ipmitool|zip|unzip|sqlcmd|mosquitto_[ps]ub)` + sameCommand + `-P\s*(` + shellWord + `)`, //nolint:misspell // The name of a program.
		`\bcurl` + sameCommand + `(?:-\w*u|--(?:proxy-)?user)[\s=]*[^\s:'"]*:(` + shellWord + `)`,
		`\bcurl` + sameCommand + `(?:-\w*u|--(?:proxy-)?user)[\s=]*['"][^:'"]*:([^'"]+)`,
		`\b(?:mysqladmin|mariadb-admin|nmcli)` + sameCommand + `password\s+(` + notAnOption + `)`,
		`\b(?:redis|valkey)-cli` + sameCommand + `(?i:auth)\s+(` + notAnOption + `)`,
		`\bopenssl` + sameCommand + `-k\s+(` + shellWord + `)`,
		`\bssh-keygen` + sameCommand + `-N\s*(` + filledWord + `)`,
		`\bsnmp\w+` + sameCommand + `-A\s*(` + shellWord + `)`,
		`\bsnmp\w+` + sameCommand + `-X\s*(` + shellWord + `)`,
		`\b(?:smbclient|rpcclient|net|samba-tool)` + sameCommand + `-U\s*[^\s%'"]+%(` + shellWord + `)`,
		`\blftp` + sameCommand + `-u\s*[^\s,'"]+,(` + shellWord + `)`,
		`\bsqlplus\s+(?:-\w+\s+)*\w+/([^\s@]+)`,
		`\brabbitmqctl` + sameCommand + `(?:add_user|change_password|authenticate_user)\s+\S+\s+(` + notAnOption + `)`,
		`\bvault\s+(?:login|operator\s+unseal)\s+(` + notAnOption + `)`,
		`\bhtpasswd\s+(?:-\w+\s+)*-\w*b\w*\s+(?:-\w+\s+)*\S+\s+\S+\s+(` + shellWord + `)`,
		// On the standard input.
		`\b(?:echo|printf)\s+(?:-\w+\s+)?['"]?[\w.-]+:([^|]*?)['"]?\s*\|\s*(?:sudo\s+)?chpasswd`,
		`\b(?:echo|printf)\s+(?:-\w+\s+)?(` + shellWord + `)\s*\|[^|]*(?:--password-stdin|sudo\s+-S)`,
		`\b(?:echo|printf)\s+(?:-\w+\s+)?(` + shellWord + `)\s*\|\s*(?:sudo\s+)?(?:\S*/)?(?:smb)?passwd\b`,
		`\bchpasswd\s*<<<\s*['"]?[\w.-]+:([^'"\n]+)`,
	} {
		all = append(all, regexp.MustCompile(pattern))
	}
	return all
})

var isSecretName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(secretWord) })

// Named reports whether a name, such as that of an argument, is one for a secret.
func Named(name string) bool { return mayHoldPassword(name) && isSecretName().MatchString(name) }

// mayHoldPassword spares most texts the patterns, and most jobs their compilation.
func mayHoldPassword(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{
		"pass", "pwd", "secret", "token", "credential", "key", "://", "identified", " -p", " -a", " -w", "curl", "sudo -s",
		"_pw=", "@tcp(", "@unix(", "cookie", "auth", "openssl", "snmp", " -u", "sqlplus", "rabbitmqctl", "vault",
	}, func(sign string) bool { return strings.Contains(text, sign) })
}

// InCommand masks the passwords in a text such as a command, and adds them to s.
func (s *Set) InCommand(text string) string {
	if !mayHoldPassword(text) {
		return text
	}
	var spans [][]int
	for _, spelling := range spellings() {
		for _, match := range spelling.FindAllStringSubmatchIndex(text, -1) {
			password := strings.TrimRight(text[match[2]:match[3]], ";")
			if password != "" {
				s.addPassword(password)
				spans = append(spans, []int{match[2], match[2] + len(password)})
			}
		}
	}
	sorting.Stable(spans, func(a, b []int) int { return a[0] - b[0] })
	var masked strings.Builder
	done := 0
	for _, span := range spans {
		if span[0] >= done {
			masked.WriteString(text[done:span[0]] + Mask)
		}
		done = max(done, span[1])
	}
	return masked.String() + text[done:]
}

// addPassword adds a password as it was written, and as a shell or a server reads it.
// One such as "no" is left out: it would be masked wherever it occurs.
func (s *Set) addPassword(written string) {
	words, _ := shlex.Split(written)
	unescaped, _ := url.PathUnescape(written)
	for _, form := range []string{written, strings.Join(words, " "), unescaped} {
		if len(form) >= shortest {
			s.Add(form)
		}
	}
}
