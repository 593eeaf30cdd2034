// Package digest computes hashes under the names that Python's hashlib gives them. It reads only the files
// that it is asked to hash.
package digest

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"os"
	"strings"
)

// New returns the hash with the given name, such as sha256.
func New(name string) (hash.Hash, error) {
	switch name {
	case "md5":
		return md5.New(), nil
	case "sha1":
		return sha1.New(), nil
	case "sha224":
		return sha256.New224(), nil
	case "sha256":
		return sha256.New(), nil
	case "sha384":
		return sha512.New384(), nil
	case "sha512":
		return sha512.New(), nil
	case "sha3_256":
		return sha3.New256(), nil
	case "sha3_512":
		return sha3.New512(), nil
	}
	return nil, fmt.Errorf("Invalid hash type: %s", name)
}

// Reader returns the hash of all that r holds, in hex.
func Reader(name string, r io.Reader) (string, error) {
	h, err := New(name)
	if err != nil {
		return "", err
	}
	if _, err := io.Copy(h, r); err != nil {
		return "", err
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// Text returns the hash of text, in hex.
func Text(name, text string) (string, error) { return Reader(name, strings.NewReader(text)) }

// File returns the hash of a file's content, in hex.
func File(name, path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return Reader(name, f)
}

// HMAC returns the HMAC-SHA256 of a message.
func HMAC(message, key string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(message))
	return h.Sum(nil)
}
