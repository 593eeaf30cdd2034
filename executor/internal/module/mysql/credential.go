package mysql

import (
	"cmp"
	"context"
	"crypto/sha1"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/internal/lang/crypt"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

const (
	native      = "mysql_native_password"
	cachingSHA2 = "caching_sha2_password"
)

// passwordPlugins are those that check a password of the server's own.
var passwordPlugins = []string{native, cachingSHA2, "sha256_password", "ed25519", "parsec"}

// A server is what decides how a password is stored.
type server struct {
	maria  bool
	active []string // Its authentication plugins.
}

func (c *connection) server(ctx context.Context, h *host.Host) (server, error) {
	row, err := c.first(ctx, h, "SELECT VERSION() AS v, GROUP_CONCAT(PLUGIN_NAME) AS plugins FROM information_schema.PLUGINS"+
		" WHERE PLUGIN_TYPE = 'AUTHENTICATION' AND PLUGIN_STATUS = 'ACTIVE'")
	return server{strings.Contains(row.StringAt("v"), "MariaDB"), strings.Split(row.StringAt("plugins"), ",")}, err
}

// plugin returns the one that was named, or that the hash is for, or that the user has, or else one that the server has.
func (s userPresent) plugin(ctx context.Context, h *host.Host, on server, current string) (string, error) {
	switch {
	case s.Plugin != "":
		return s.Plugin, nil
	case s.Password == "" && strings.HasPrefix(s.PasswordHash, "*"):
		return native, nil
	case s.Password == "" && strings.HasPrefix(s.PasswordHash, "$A$"):
		return cachingSHA2, nil
	case slices.Contains(passwordPlugins, current) && slices.Contains(on.active, current):
		return current, nil
	case slices.Contains(on.active, native):
		return native, nil // As in Salt, which old clients may depend on.
	}
	// The first factor of the policy is *, PLUGIN, or *:PLUGIN for a default.
	row, err := s.first(ctx, h, "SELECT @@authentication_policy AS policy")
	factor, _, _ := strings.Cut(row.StringAt("policy"), ",")
	return cmp.Or(strings.TrimLeft(factor, "*: "), cachingSHA2), err
}

// isCachingSHA2Of checks "$A$", the rounds in thousands, "$", 20 bytes of salt and the digest. known is false for another form.
func isCachingSHA2Of(stored, password string) (same, known bool) {
	const saltStart, digestStart = 7, 27
	if len(stored) <= digestStart || !strings.HasPrefix(stored, "$A$") {
		return false, stored == ""
	}
	thousands, err := strconv.ParseUint(stored[3:6], 16, 16)
	return stored[digestStart:] == crypt.SHA256Digest(password, stored[saltStart:digestStart], int(thousands)*1000), err == nil
}

// hasPassword checks a salted password. Where only the server can, it logs in.
func (s userPresent) hasPassword(ctx context.Context, h *host.Host, plugin, stored string) bool {
	if plugin == cachingSHA2 {
		if same, known := isCachingSHA2Of(stored, s.Password); known {
			return same
		}
	}
	c := s.connection
	c.Login, c.Pass, c.DB = bind.Some(s.Name), bind.Some(s.Password), bind.Some("")
	who, _ := c.first(ctx, h, "SELECT CURRENT_USER() AS u") // A refusal is the answer.
	return who.StringAt("u") == s.String()
}

func (s userPresent) socketCredential(ctx context.Context, h *host.Host, on server, exists bool) (clause string, same bool, err error) {
	plugin := "auth_socket"
	if on.maria {
		plugin = "unix_socket"
	}
	if exists {
		// MariaDB's root has the socket as its second method, which its row does not show.
		var text []string
		text, err = s.column(ctx, h, "SHOW CREATE USER "+account(s.Name, s.Host))
		_, methods, _ := strings.Cut(strings.Join(text, ""), " IDENTIFIED ")
		same = strings.Contains(methods, plugin)
	}
	return " IDENTIFIED WITH " + plugin, same, err
}

// credential returns the IDENTIFIED clause, and whether the user's row already agrees with it.
func (s userPresent) credential(ctx context.Context, h *host.Host, row *value.Dict) (clause string, same bool, err error) {
	on, err := s.server(ctx, h)
	if err != nil {
		return "", false, err
	} else if s.UnixSocket {
		return s.socketCredential(ctx, h, on, row != nil)
	}
	current := ""
	if row != nil {
		current = cmp.Or(row.StringAt("plugin"), native)
	}
	plugin, err := s.plugin(ctx, h, on, current)
	if err != nil {
		return "", false, err
	}
	clause, same = " IDENTIFIED WITH "+identifier(plugin), current == plugin
	stored, hash := cmp.Or(row.StringAt("Password"), row.StringAt("authentication_string")), s.PasswordHash
	switch {
	case s.Password == "":
	case plugin == native:
		once := sha1.Sum([]byte(s.Password))
		hash = fmt.Sprintf("*%X", sha1.Sum(once[:]))
	case on.maria:
		return clause + " AS PASSWORD(" + literal(s.Password) + ")", same && s.hasPassword(ctx, h, plugin, stored), nil
	default:
		return clause + " BY " + literal(s.Password), same && s.hasPassword(ctx, h, plugin, stored), nil
	}
	return clause + " AS " + literal(hash), same && stored == hash, nil
}
