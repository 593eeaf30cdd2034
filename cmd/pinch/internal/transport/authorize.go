package transport

import "context"

// authorizeScript adds the key $1 to authorized_keys, unless it is there.
const authorizeScript = `umask 077; cd && mkdir -p .ssh && f=.ssh/authorized_keys && : >>$f || exit 1; ` +
	`grep -v "^ *#" $f | grep -qF -- "$1" && exit; [ -z "$(tail -c 1 $f)" ] || echo >>$f; ` +
	`echo "$1 pinch" >>$f || exit 1; command -v restorecon >/dev/null && restorecon -F .ssh $f; exit 0`

// AuthorizeKey adds a public key to the login user's authorized_keys.
func (c *Conn) AuthorizeKey(ctx context.Context, key string) error {
	defer c.abortWith(ctx)()
	e, err := c.exec(ctx, newNonce(), []string{"/bin/sh", "-c", authorizeScript, "pinch", key}, asLogin)
	if err != nil {
		return err
	}
	e.await()
	if e.Status.Code == 0 {
		return nil
	}
	return e.fault(StageLogin, "--key-deploy could not write authorized_keys")
}
