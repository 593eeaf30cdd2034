package startup

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"strings"

	"pinch/internal/platform/atomicfile"
)

// sshd takes no input before it has answered the request for a command, so only the command line can
// bring a job without a further round trip. Anyone on the target can read that, and so the job is
// sealed, with a key that an executor was given through an earlier tunnel and keeps in its work folder.

const (
	// KeysFolder is the part of a work folder that holds those keys.
	KeysFolder = "keys"
	// KeyBytes is the length of one.
	KeyBytes = 32
	// maxSealed keeps the command line within what Dropbear and csh take.
	maxSealed = 3800
)

func keyName(key []byte) string {
	sum := sha256.Sum256(key)
	return hex.EncodeToString(sum[:8])
}

func sealer(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Seal returns Settings.SealedJob, or "" for a job that is too long for a command line.
func Seal(key, job []byte) string {
	gcm, err := sealer(key)
	if err != nil || base64.RawURLEncoding.EncodedLen(len(job)+gcm.Overhead()) > maxSealed {
		return ""
	}
	return keyName(key) + "." + base64.RawURLEncoding.EncodeToString(gcm.Seal(nil, nil, job, nil))
}

// unseal returns nil unless the work folder has the key, and both that and the job are whole.
func unseal(workDir, sealed string) []byte {
	name, text, _ := strings.Cut(sealed, ".")
	key, _ := os.ReadFile(filepath.Join(workDir, KeysFolder, filepath.Base(name)))
	gcm, err := sealer(key)
	if err != nil {
		return nil
	}
	data, _ := base64.RawURLEncoding.DecodeString(text)
	job, _ := gcm.Open(nil, nil, data, nil)
	return job
}

// receiveKey reads the key that follows Ready, after NoKey.
func receiveKey(tunnel io.Reader, workDir string) error {
	key := make([]byte, KeyBytes)
	if _, err := io.ReadFull(tunnel, key); err != nil {
		return err
	}
	// If it cannot be kept, the next job comes through the tunnel too.
	folder := filepath.Join(workDir, KeysFolder)
	_ = os.Mkdir(folder, 0o700)
	if f, err := atomicfile.Create(filepath.Join(folder, keyName(key)), 0o600); err == nil {
		f.Disposable = true
		_ = f.Fill(bytes.NewReader(key))
	}
	return nil
}
