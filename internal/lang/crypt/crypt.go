// Package crypt makes the password hashes of /etc/shadow, as crypt(3) does. It reads only the system's random
// source.
package crypt

import (
	"bytes"
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"hash"
	"strconv"
	"strings"
)

const (
	alphabet      = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	defaultRounds = 5000
	minRounds     = 1000
	// maxRounds and maxPasswordBytes bound the time that one hash takes.
	maxRounds        = 5_000_000
	maxPasswordBytes = 512
)

// Hash hashes a password with md5, sha256 or sha512, the default. Without a
// salt, one is drawn. For the SHA schemes the salt may start with "rounds=N$".
func Hash(algorithm, password, salt string) (string, error) {
	if len(password) >= maxPasswordBytes {
		return "", fmt.Errorf("a password must be shorter than %d bytes", maxPasswordBytes)
	}
	salt = cmp.Or(salt, rand.Text())
	switch algorithm {
	case "md5":
		return md5Crypt([]byte(password), trimSalt(salt, 8)), nil
	case "sha256":
		return shaCrypt("$5$", sha256.New, []byte(password), salt)
	case "sha512", "":
		return shaCrypt("$6$", sha512.New, []byte(password), salt)
	}
	return "", fmt.Errorf("cannot hash a password with '%s': use sha512, sha256 or md5", algorithm)
}

func trimSalt(salt string, size int) []byte {
	salt, _, _ = strings.Cut(salt, "$")
	return []byte(salt[:min(size, len(salt))])
}

func sum(h hash.Hash, parts ...[]byte) []byte {
	for _, part := range parts {
		h.Write(part)
	}
	defer h.Reset()
	return h.Sum(nil)
}

func repeatTo(data []byte, size int) []byte { return bytes.Repeat(data, size/len(data)+1)[:size] }

// hashRounds is the slow part, which both schemes share.
func hashRounds(h hash.Hash, digest, password, salt []byte, rounds int) []byte {
	for i := range rounds {
		first, last := digest, password
		if i%2 == 1 {
			first, last = password, digest
		}
		h.Write(first)
		if i%3 != 0 {
			h.Write(salt)
		}
		if i%7 != 0 {
			h.Write(password)
		}
		digest = sum(h, last)
	}
	return digest
}

// encode writes the given bytes of a digest as one number, low digits first.
func encode(digest []byte, positions ...int) (text string) {
	n := 0
	for _, i := range positions {
		n = n<<8 | int(digest[i])
	}
	for range len(positions) + 1 {
		text += string(alphabet[n&63])
		n >>= 6
	}
	return text
}

func md5Crypt(password, salt []byte) string {
	h := md5.New()
	parts := [][]byte{password, []byte("$1$"), salt, repeatTo(sum(h, password, salt, password), len(password))}
	for n := len(password); n > 0; n >>= 1 {
		parts = append(parts, [][]byte{password[:1], {0}}[n&1])
	}
	digest, text := hashRounds(h, sum(h, parts...), password, salt, 1000), "$1$"+string(salt)+"$"
	for i := range 4 {
		text += encode(digest, i, i+6, i+12)
	}
	return text + encode(digest, 4, 10, 5) + encode(digest, 11)
}

func shaCrypt(text string, newHash func() hash.Hash, password []byte, setting string) (string, error) {
	rounds := defaultRounds
	if rest, ok := strings.CutPrefix(setting, "rounds="); ok {
		var count string
		count, setting, _ = strings.Cut(rest, "$")
		if rounds, _ = strconv.Atoi(count); rounds < minRounds || rounds > maxRounds {
			return "", fmt.Errorf("rounds must be from %d to %d", minRounds, maxRounds)
		}
		text += "rounds=" + count + "$"
	}
	salt := trimSalt(setting, 16)
	return text + string(salt) + "$" + shaDigest(newHash(), password, salt, rounds), nil
}

// SHA256Digest is what follows the salt in a sha256 hash, for programs such as MySQL whose salts are longer than crypt(3) allows.
func SHA256Digest(password, salt string, rounds int) string {
	return shaDigest(sha256.New(), []byte(password), []byte(salt), min(rounds, maxRounds))
}

func shaDigest(h hash.Hash, password, salt []byte, rounds int) (text string) {
	alternate := sum(h, password, salt, password)
	parts := [][]byte{password, salt, repeatTo(alternate, len(password))}
	for n := len(password); n > 0; n >>= 1 {
		parts = append(parts, [][]byte{password, alternate}[n&1])
	}
	digest := sum(h, parts...)
	digest = hashRounds(h, digest, repeatTo(sum(h, bytes.Repeat(password, len(password))), len(password)),
		repeatTo(sum(h, bytes.Repeat(salt, 16+int(digest[0]))), len(salt)), rounds)
	// Each group takes a byte from each third of the digest; SHA-256 turns the order the other way round.
	third, turn, tail := len(digest)/3, 1, []int{63}
	if len(digest) == sha256.Size {
		turn, tail = 2, []int{31, 30}
	}
	for i := range third {
		text += encode(digest, i+third*(i*turn%3), i+third*((i*turn+1)%3), i+third*((i*turn+2)%3))
	}
	return text + encode(digest, tail...)
}
