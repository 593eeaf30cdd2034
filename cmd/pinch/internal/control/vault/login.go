package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// A login is a token that the server has given.
type login struct {
	token string
	// stale is when it is about to expire, or zero for never.
	stale time.Time
}

// token logs in once, and again only if a job outlasts the lease of an AppRole's token.
func (c *Client) token(ctx context.Context) (string, error) {
	if c.settings.Method == methodToken {
		return c.settings.Token, nil
	}
	asked := time.Now()
	for n := 0; ; n++ {
		current, err := c.logins.Get(ctx, n, func() (login, error) { return c.logIn(ctx) })
		if err != nil {
			return "", fmt.Errorf("logging in by %s: %w", c.settings.Method, err)
		}
		if current.stale.IsZero() || current.stale.After(asked) {
			return current.token, nil
		}
	}
}

func (c *Client) logIn(ctx context.Context) (login, error) {
	r := request{method: http.MethodPost, path: Path{"sys", "wrapping", "unwrap"}, token: c.settings.Token}
	if c.settings.Method == methodAppRole {
		path, err := ParsePath("auth/" + c.settings.AppRoleMount + "/login")
		if err != nil {
			return login{}, err
		}
		r = request{method: http.MethodPost, path: path, body: map[string]string{"role_id": c.settings.RoleID}}
		if c.settings.SecretID != "" {
			r.body["secret_id"] = c.settings.SecretID
		}
	}
	answer, err := c.send(ctx, r)
	if err != nil {
		return login{}, err
	}
	auth := answer.DictAt("auth")
	granted := login{token: auth.StringAt("client_token")}
	if granted.token == "" {
		return login{}, errors.New("Vault's answer holds no token")
	}
	c.hide(granted.token)
	seconds, _ := auth.At("lease_duration").(int64)
	// A wrapped token can be unwrapped only once.
	if seconds > 0 && c.settings.Method == methodAppRole {
		granted.stale = time.Now().Add(time.Duration(seconds) * time.Second / 4 * 3)
	}
	return granted, nil
}
