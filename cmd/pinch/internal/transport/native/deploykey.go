package native

import (
	"cmp"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"pinch/cmd/pinch/internal/transport/route"
	"pinch/roster"
)

// KeyToDeploy returns the public half of the host's key, making the pair if there is none.
func (t *Transport) KeyToDeploy(host roster.Host) (string, error) {
	path := cmp.Or(host.Priv, t.routes.DefaultKey())
	if path == "" || path == route.AgentOnly {
		return "", errors.New("name the key to install with --priv")
	}
	return t.written.get("key "+path, func() (string, error) {
		if !route.FileExists(path) {
			if err := generateKey(path); err != nil {
				return "", err
			}
		}
		id, err := readIdentity(path)
		if err != nil {
			return "", err
		}
		if id.public == nil {
			return "", fmt.Errorf("%s.pub is missing", path)
		}
		return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(id.public))), nil
	})
}

func generateKey(path string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "pinch")
	if err != nil {
		return err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(pem.Encode(f, block), f.Close(), os.WriteFile(path+".pub", ssh.MarshalAuthorizedKey(key), 0o644))
}
