package transport

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/ssh"

	"pinch/roster"
)

// deployScript adds the key $1 to authorized_keys, unless it is there.
const deployScript = `umask 077; cd && mkdir -p .ssh && f=.ssh/authorized_keys && : >>$f || exit 1; ` +
	`grep -v "^ *#" $f | grep -qF -- "$1" && exit; [ -z "$(tail -c 1 $f)" ] || echo >>$f; ` +
	`echo "$1 pinch" >>$f || exit 1; command -v restorecon >/dev/null && restorecon -F .ssh $f; exit 0`

// keyToDeploy returns the public half of the host's key, making the pair if there is none.
func (d *Dialer) keyToDeploy(host roster.Host) (string, error) {
	path := cmp.Or(host.Priv, d.defaultKey())
	if path == "" || path == agentOnly {
		return "", errors.New("name the key to install with --priv")
	}
	return d.files.get("key "+path, func() (string, error) {
		if !fileExists(path) {
			if err := generateKey(path); err != nil {
				return "", err
			}
		}
		id, err := readIdentity(path)
		if err != nil {
			return "", err
		} else if id.public == nil {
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

func (c *Conn) deployKey(ctx context.Context, key string) error {
	defer c.abortWith(ctx)()
	e, err := c.exec(ctx, newNonce(), []string{"/bin/sh", "-c", deployScript, "pinch", key}, asLogin)
	if err != nil {
		return err
	}
	if e.await(); e.status.code == 0 {
		return nil
	}
	return e.fault(StageLogin, "--key-deploy could not write authorized_keys")
}
