package vault

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"pinch/internal/lang/value"
)

// A mount is a secrets engine. Any but KV 2 is read as KV 1 is.
type mount struct {
	path      Path
	versioned bool
}

// mountAnswer is what the server said of one path.
type mountAnswer struct {
	mount
	asked string
	// denied is also Vault's answer where nothing is mounted.
	denied error
}

// mountOf asks as the program vault does, at an endpoint that is open to any token with a right within the mount.
// Where a mount's name ends is not known beforehand, so paths that start alike share an answer as long as it fits.
func (c *Client) mountOf(ctx context.Context, path Path) (mount, error) {
	for n := 1; n <= len(path)+1; n++ {
		// The last key is this path's alone: a longer path may have taken all the others.
		key := append(slices.Clip(path), "")[:n].String()
		answer, err := c.mounts.Get(ctx, key, func() (mountAnswer, error) { return c.askMount(ctx, path) })
		switch {
		case err != nil:
			return mount{}, err
		case answer.denied == nil && path.startsWith(answer.path):
			return answer.mount, nil
		case answer.denied != nil && answer.asked == path.String():
			return mount{}, fmt.Errorf("nothing is mounted there, or the token may not read it: %w", answer.denied)
		}
	}
	return mount{}, errors.New("Vault names a mount that the path does not start with; a namespace belongs in vault.server.namespace")
}

func (c *Client) askMount(ctx context.Context, path Path) (mountAnswer, error) {
	token, err := c.token(ctx)
	if err != nil {
		return mountAnswer{}, err
	}
	answer, err := c.send(ctx, request{method: http.MethodGet, path: append(Path{"sys", "internal", "ui", "mounts"}, path...), token: token})
	if refused, ok := errors.AsType[*refusal](err); ok && refused.status < http.StatusInternalServerError {
		return mountAnswer{asked: path.String(), denied: err}, nil
	}
	if err != nil {
		return mountAnswer{}, err
	}
	data := answer.DictAt("data")
	at, err := ParsePath(data.StringAt("path"))
	if err != nil {
		return mountAnswer{}, fmt.Errorf("Vault names no mount: %w", err)
	}
	return mountAnswer{mount: mount{at, data.DictAt("options").StringAt("version") == "2"}}, nil
}

// below returns what a path names within the mount. Salt lets the `data` or `metadata` of KV 2's API be written out.
// Only the first fixed elements can be that: a host may be called data.
func (m mount) below(path Path, fixed int) Path {
	rest := path[len(m.path):]
	if m.versioned && fixed > len(m.path) && (rest[0] == "data" || rest[0] == "metadata") {
		return rest[1:]
	}
	return rest
}

// A question is what a job asks only once.
type question struct {
	path string
	list bool
}

// ask returns a copy of the `data` of an answer.
func (c *Client) ask(ctx context.Context, m mount, name Path, list bool) (*value.Dict, error) {
	path := slices.Concat(m.path, name)
	if m.versioned && list {
		path = slices.Concat(m.path, Path{"metadata"}, name)
	} else if m.versioned {
		path = slices.Concat(m.path, Path{"data"}, name)
	}
	data, err := c.answers.Get(ctx, question{path.String(), list}, func() (*value.Dict, error) {
		token, err := c.token(ctx)
		if err != nil {
			return nil, err
		}
		answer, err := c.send(ctx, request{method: http.MethodGet, path: path, list: list, token: token})
		// Vault gives a reason with each 404 but that of a secret which is missing or deleted.
		if refused, ok := errors.AsType[*refusal](err); ok && refused.status == http.StatusNotFound && len(refused.reasons) == 0 {
			return nil, ErrMissing
		}
		if err != nil {
			return nil, err
		}
		data := answer.DictAt("data")
		secret := data
		if m.versioned && !list {
			secret = data.DictAt("data")
		}
		if secret == nil {
			return nil, errors.New("Vault's answer holds no mapping")
		}
		if !list {
			c.hide(secret)
		}
		return data, nil
	})
	if err != nil {
		return nil, err
	}
	return value.DeepCopy(data), nil
}

// Secret is what a path holds. It is the caller's to change.
type Secret struct {
	Data *value.Dict
	// WithMetadata has the keys data and metadata under KV 2. Otherwise it is Data.
	WithMetadata *value.Dict
}

// Read returns the latest version of a secret, or an error that is ErrMissing.
func (c *Client) Read(ctx context.Context, text string) (Secret, error) {
	path, err := ParsePath(text)
	if err != nil {
		return Secret{}, err
	}
	return c.read(ctx, path, len(path))
}

// read takes the number of elements at the start of the path that are the same for all hosts.
func (c *Client) read(ctx context.Context, path Path, fixed int) (Secret, error) {
	m, err := c.mountOf(ctx, path)
	if err != nil {
		return Secret{}, fmt.Errorf("%s: %w", path, err)
	}
	name := m.below(path, fixed)
	if len(name) == 0 && m.versioned {
		return Secret{}, fmt.Errorf("%s: %w", path, ErrMissing)
	}
	data, err := c.ask(ctx, m, name, false)
	switch {
	case err != nil:
		return Secret{}, fmt.Errorf("%s: %w", path, err)
	case m.versioned:
		return Secret{data.DictAt("data"), data}, nil
	}
	return Secret{data, data}, nil
}

// List returns the names under a path, or an error that is ErrMissing. Those of folders end in a slash.
func (c *Client) List(ctx context.Context, text string) (*value.List, error) {
	path, err := ParsePath(text)
	if err != nil {
		return nil, err
	}
	m, err := c.mountOf(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	data, err := c.ask(ctx, m, m.below(path, len(path)), true)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	names, ok := data.At("keys").(*value.List)
	if !ok {
		return nil, fmt.Errorf("%s: Vault's answer holds no list", path)
	}
	return names, nil
}
