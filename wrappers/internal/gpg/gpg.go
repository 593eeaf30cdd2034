// Package gpg decrypts PGP messages with the keys in a folder. It is for the controller alone. It reads that
// folder, and starts gpg for keys that only gpg can use.
package gpg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
)

const (
	maxPlainBytes = 64 << 20
	// programTime bounds gpg, whose agent may be waiting for a passphrase.
	programTime = 2 * time.Minute
)

// programSlots bounds gpg in the whole process. Its agent works in a small pool of
// locked memory, and when that runs out it answers "No secret key".
var programSlots = make(chan struct{}, 2)

// Keys is a folder of secret keys. It decrypts each message once, and is safe for concurrent use.
type Keys struct {
	dir      string
	ring     func() (openpgp.EntityList, error)
	messages sync.Map // From the message to a func() (string, error).
}

// Open reads nothing yet. dir is a GnuPG home, or holds keys exported as *.asc, *.key or *.gpg.
func Open(dir string) *Keys {
	k := &Keys{dir: dir}
	k.ring = sync.OnceValues(k.readRing)
	return k
}

func (k *Keys) readRing() (ring openpgp.EntityList, err error) {
	entries, err := os.ReadDir(k.dir)
	if err != nil {
		return nil, fmt.Errorf("gpg_keydir: %w", err)
	}
	for _, entry := range entries {
		if ext := filepath.Ext(entry.Name()); ext != ".asc" && ext != ".key" && ext != ".gpg" {
			continue
		}
		data, err := os.ReadFile(filepath.Join(k.dir, entry.Name()))
		if err != nil {
			return nil, fmt.Errorf("gpg_keydir: %w", err)
		}
		read := openpgp.ReadKeyRing
		if bytes.Contains(data, []byte("-----BEGIN PGP")) {
			read = openpgp.ReadArmoredKeyRing
		}
		keys, _ := read(bytes.NewReader(data)) // Such a folder also holds files like trustdb.gpg.
		ring = append(ring, keys...)
	}
	return ring, nil
}

// Decrypt returns the content of one armored message.
func (k *Keys) Decrypt(ctx context.Context, message string) (string, error) {
	once, _ := k.messages.LoadOrStore(message, sync.OnceValues(func() (string, error) {
		plain, err := k.decryptInProcess(message)
		// GnuPG 2.1 and later keep secret keys in a form of their own.
		if own, _ := os.ReadDir(filepath.Join(k.dir, "private-keys-v1.d")); err != nil && len(own) > 0 {
			return k.byProgram(ctx, message)
		}
		return plain, err
	}))
	return once.(func() (string, error))()
}

func (k *Keys) decryptInProcess(message string) (string, error) {
	ring, err := k.ring()
	if err != nil {
		return "", err
	}
	block, err := armor.Decode(strings.NewReader(message))
	if err != nil {
		return "", fmt.Errorf("the PGP message is malformed: %w", err)
	}
	details, err := openpgp.ReadMessage(block.Body, ring, nil, nil)
	if errors.Is(err, pgperrors.ErrKeyIncorrect) {
		return "", fmt.Errorf("%s has no secret key for this message, or only one with a passphrase", k.dir)
	} else if err != nil {
		return "", err
	}
	plain, err := io.ReadAll(io.LimitReader(details.UnverifiedBody, maxPlainBytes+1))
	if len(plain) > maxPlainBytes {
		return "", fmt.Errorf("the message is longer than the limit of %d bytes", maxPlainBytes)
	}
	return string(plain), err
}

func (k *Keys) byProgram(ctx context.Context, message string) (string, error) {
	programSlots <- struct{}{}
	defer func() { <-programSlots }()
	// The answer is shared between hosts, so the first one's connection must not decide it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), programTime)
	defer cancel()
	var stderr strings.Builder
	command := exec.CommandContext(ctx, "gpg", "--homedir", k.dir, "--batch", "--no-tty", "--status-fd", "2", "--max-output", fmt.Sprint(maxPlainBytes), "--decrypt")
	command.Stdin, command.Stderr, command.WaitDelay = strings.NewReader(message), &stderr, time.Second
	plain, err := command.Output()
	// gpg also fails for a signature that it cannot check, which is no matter here.
	if err == nil || strings.Contains(stderr.String(), "[GNUPG:] DECRYPTION_OKAY") && strings.Contains(stderr.String(), "[GNUPG:] NO_PUBKEY") {
		return string(plain), nil
	}
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("the keys in %s can be read only by gpg, which is not installed\nhint: or put the output of `gpg --export-secret-keys --armor` there, as secret.asc", k.dir)
	}
	reason := err.Error()
	for line := range strings.Lines(stderr.String()) {
		if said, ok := strings.CutPrefix(line, "gpg: "); ok {
			reason = strings.TrimSpace(said)
		}
	}
	return "", errors.New(reason)
}
