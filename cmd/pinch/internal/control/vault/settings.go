package vault

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"pinch/internal/lang/value"
	"pinch/internal/salt/sdburi"
)

// Settings say where the server is and how to log in.
type Settings struct {
	URL, Namespace string
	// Verify is True, False, a path or PEM text. Empty means True.
	Verify string

	Method, Token                  string
	AppRoleMount, RoleID, SecretID string

	// Unknown are the names under `vault` that neither Salt nor pinch is known to read.
	Unknown []string
}

// The auth methods.
const (
	methodToken   = "token"
	methodWrapped = "wrapped_token"
	methodAppRole = "approle"
)

// withoutEffect are Salt's settings for issuing tokens to minions, for keeping them between runs, and for unsealing.
const withoutEffect = `issue issue_params policies metadata role_name config_location cache keys
	auth.ttl auth.uses auth.allow_minion_override auth.token_backend auth.token_lifecycle auth.approle_name`

// IsSetting reports whether a top-level key of a config is `vault`, or a part of it that is written with dots.
func IsSetting(key string) bool { return key == "vault" || strings.HasPrefix(key, "vault.") }

// IsProfileKey reports whether a key is one of the two that an sdb profile with the driver vault has.
func IsProfileKey(key string) bool { return key == "driver" || key == "patch" }

// flatten returns Vault's part of a config by dotted names, such as "auth.token", however it was nested.
func flatten(opts *value.Dict) *value.Dict {
	flat := value.NewDict()
	var add func(name string, v value.Value)
	add = func(name string, v value.Value) {
		section, isSection := v.(*value.Dict)
		if !isSection || !slices.Contains([]string{"vault", "vault.auth", "vault.server"}, name) {
			flat.Set(strings.TrimPrefix(name, "vault."), v)
			return
		}
		for key, item := range section.All() {
			add(name+"."+value.Str(key), item)
		}
	}
	for key, v := range opts.All() {
		if IsSetting(value.Str(key)) && v != nil {
			add(value.Str(key), v)
		}
	}
	return flat
}

// Credentials returns the token, the role ID and the secret ID that a config holds, as far as it has them.
func Credentials(opts *value.Dict) []value.Value {
	flat := flatten(opts)
	var found []value.Value
	for _, name := range []string{"auth.token", "auth.role_id", "auth.secret_id"} {
		if value.Truth(flat.At(name)) {
			found = append(found, flat.At(name))
		}
	}
	return found
}

// ReadSettings takes Salt's old layout and its new one from a config whose sdb:// values are resolved.
// The environment gives what the config lacks.
func ReadSettings(opts *value.Dict) (Settings, error) {
	r := settingsReader{unread: flatten(opts)}
	// As in Salt, the old name wins where both are given.
	s := Settings{
		URL:          cmp.Or(r.text("url"), r.text("server.url"), environment("ADDR")),
		Namespace:    cmp.Or(r.text("namespace"), r.text("server.namespace"), environment("NAMESPACE")),
		Verify:       cmp.Or(r.text("verify"), r.text("server.verify"), environment("CACERT"), environment("CAPATH")),
		Method:       cmp.Or(r.text("auth.method"), methodToken),
		Token:        cmp.Or(r.text("auth.token"), environment("TOKEN")),
		AppRoleMount: cmp.Or(r.text("auth.approle_mount"), "approle"),
		RoleID:       r.text("auth.role_id"),
		SecretID:     r.text("auth.secret_id"),
	}
	if !slices.Contains([]string{methodToken, methodWrapped, methodAppRole}, s.Method) {
		r.errs = append(r.errs, fmt.Errorf("vault.auth.method: %q is not supported; use token, wrapped_token or approle", s.Method))
	}
	for _, name := range value.Strings(r.unread.Keys()) {
		covers := func(section string) bool { return name == section || strings.HasPrefix(name, section+".") }
		if !slices.ContainsFunc(strings.Fields(withoutEffect), covers) {
			s.Unknown = append(s.Unknown, name)
		}
	}
	return s, errors.Join(r.errs...)
}

type settingsReader struct {
	unread *value.Dict
	errs   []error
}

// text never repeats a wrong value in an error: it may be a token.
func (r *settingsReader) text(name string) string {
	v, _ := r.unread.Delete(name)
	if uri, unresolved := sdburi.Parse(v); unresolved {
		r.errs = append(r.errs, fmt.Errorf("vault.%s: %s: %w", name, uri, sdburi.ErrNoProfile))
	}
	switch v.(type) {
	case nil:
		return ""
	case string, bool, int64:
		return strings.TrimSpace(value.Str(v))
	}
	r.errs = append(r.errs, fmt.Errorf("vault.%s: must be text, but is of type %s", name, value.TypeName(v)))
	return ""
}

// environment reads a variable of the program vault, or else that of bao.
func environment(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("VAULT_"+name), os.Getenv("BAO_"+name)))
}

// complete says what is lacking for a login.
func (s Settings) complete() error {
	switch {
	case s.URL == "":
		return errors.New("Vault's address is not known; set vault.server.url or VAULT_ADDR")
	case s.Method == methodAppRole && s.RoleID == "":
		return errors.New("vault.auth.role_id is needed for the method approle")
	case s.Method != methodAppRole && s.Token == "":
		return errors.New("there is no token for Vault; set vault.auth.token or VAULT_TOKEN")
	}
	return nil
}
