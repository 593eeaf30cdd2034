// Package pgpkey reads OpenPGP public keys far enough to convert and identify
// them, so that a target needs no gpg. It verifies nothing.
// It touches nothing.
package pgpkey

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	armorBegin = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	armorEnd   = "-----END PGP PUBLIC KEY BLOCK-----"

	tagSecretKey, tagPublicKey, tagTrust, tagPublicSubkey = 5, 6, 12, 14
)

var errNoKey = errors.New("it is not an OpenPGP public key")

// Key is a primary key with all that follows it.
type Key struct {
	// Fingerprints are in upper-case hex, the primary key's first.
	Fingerprints []string
	Packets      []byte
}

// Is reports whether a key ID or a fingerprint names the key or one of its subkeys.
func (k Key) Is(id string) bool {
	return slices.ContainsFunc(k.Fingerprints, func(fingerprint string) bool {
		const version4Digits = 40 // Later versions take the ID from the front.
		return strings.HasSuffix(fingerprint, id) || (len(fingerprint) > version4Digits && strings.HasPrefix(fingerprint, id))
	})
}

// Ring is the keys of a file.
type Ring []Key

// Has reports whether any key has this ID.
func (r Ring) Has(id string) bool {
	return slices.ContainsFunc(r, func(k Key) bool { return k.Is(id) })
}

// Covers reports whether the ring has all that the keys hold. A key whose life was
// extended has its old fingerprint, and differs only by a signature.
func (r Ring) Covers(keys ...Key) bool {
	for _, key := range keys {
		have := map[string]bool{}
		for _, own := range r {
			if own.Fingerprints[0] == key.Fingerprints[0] {
				maps.Copy(have, own.bodies())
			}
		}
		for body := range key.bodies() {
			if !have[body] {
				return false
			}
		}
	}
	return true
}

// bodies returns the packets without what gpg varies when it stores them: their headers, and its notes on trust.
func (k Key) bodies() map[string]bool {
	bodies := map[string]bool{}
	for data := k.Packets; len(data) > 0; {
		tag, header, length := packetHeader(data)
		if tag != tagTrust {
			bodies[string(data[header:][:length])] = true
		}
		data = data[header:][length:]
	}
	return bodies
}

// Binary is the ring as gpg --dearmor writes it.
func (r Ring) Binary() []byte {
	var data []byte
	for _, k := range r {
		data = append(data, k.Packets...)
	}
	return data
}

// Armored is the ring as text.
func (r Ring) Armored() []byte {
	data := r.Binary()
	text := bytes.NewBufferString(armorBegin + "\n\n")
	for chunk := range slices.Chunk(data, 48) {
		text.WriteString(base64.StdEncoding.EncodeToString(chunk) + "\n")
	}
	sum := uint32(0xB704CE)
	for _, b := range data {
		sum ^= uint32(b) << 16
		for range 8 {
			sum <<= 1
			if sum&(1<<24) != 0 {
				sum ^= 0x1864CFB
			}
		}
	}
	text.WriteString("=" + base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, sum)[1:]) + "\n" + armorEnd + "\n")
	return text.Bytes()
}

func dearmor(text string) ([]byte, error) {
	var data []byte
	for _, block := range strings.Split(text, armorBegin)[1:] {
		body, _, closed := strings.Cut(block, armorEnd)
		var encoded strings.Builder
		for line := range strings.Lines(body) {
			if line = strings.TrimSpace(line); !strings.Contains(line, ":") && (len(line) != 5 || line[0] != '=') {
				encoded.WriteString(line)
			}
		}
		decoded, err := base64.StdEncoding.DecodeString(encoded.String())
		if err != nil || !closed {
			return nil, errors.New("its ASCII armour is damaged")
		}
		data = append(data, decoded...)
	}
	return data, nil
}

// IsText tells armoured keys from binary ones.
func IsText(data []byte) bool {
	return (len(data) > 0 && data[0]&0x80 == 0) || bytes.HasPrefix(data, []byte("\uFEFF"))
}

// Parse reads binary or armoured keys.
func Parse(data []byte) (Ring, error) {
	if IsText(data) {
		var err error
		if data, err = dearmor(string(data)); err != nil {
			return nil, err
		}
	}
	var ring Ring
	for len(data) > 0 {
		tag, header, length := packetHeader(data)
		isMalformed := header == 0 || length > uint64(len(data)-header)
		belongsToNoKey := tag != tagPublicKey && len(ring) == 0
		if isMalformed || belongsToNoKey || tag == tagSecretKey {
			return nil, errNoKey
		}
		packet := data[:header+int(length)]
		data = data[len(packet):]
		if tag == tagPublicKey {
			ring = append(ring, Key{})
		}
		key := &ring[len(ring)-1]
		key.Packets = append(key.Packets, packet...)
		if tag == tagPublicKey || tag == tagPublicSubkey {
			key.Fingerprints = append(key.Fingerprints, fingerprint(packet[header:]))
		}
	}
	if len(ring) == 0 {
		return nil, errNoKey
	}
	return ring, nil
}

// packetHeader returns a header size of 0 for what cannot start a packet of a key.
func packetHeader(data []byte) (tag byte, size int, length uint64) {
	var h [6]byte
	copy(h[:], data)
	switch isNew := h[0]&0x40 != 0; {
	case h[0]&0x80 == 0:
	case isNew && h[1] < 192:
		tag, size, length = h[0]&0x3F, 2, uint64(h[1])
	case isNew && h[1] < 224:
		tag, size, length = h[0]&0x3F, 3, uint64(h[1]-192)<<8+uint64(h[2])+192
	case isNew && h[1] == 255:
		tag, size, length = h[0]&0x3F, 6, uint64(binary.BigEndian.Uint32(h[2:]))
	case !isNew && h[0]&3 != 3:
		tag, size = h[0]>>2&0xF, 1+1<<(h[0]&3)
		for _, b := range h[1:size] {
			length = length<<8 | uint64(b)
		}
	}
	if size > len(data) {
		size = 0
	}
	return tag, size, length
}

func fingerprint(body []byte) string {
	if len(body) > 0 && body[0] >= 5 {
		prefix := binary.BigEndian.AppendUint32([]byte{0x95 + body[0]}, uint32(len(body)))
		return fmt.Sprintf("%X", sha256.Sum256(append(prefix, body...)))
	}
	return fmt.Sprintf("%X", sha1.Sum(append(binary.BigEndian.AppendUint16([]byte{0x99}, uint16(len(body))), body...)))
}
