package grains

import (
	"crypto/sha256"
	"encoding/binary"
)

// serverID is the low 31 bits of the ID's SHA-256. It ends up in files such as
// my.cnf, so it must not change with the tool.
func serverID(id string) int64 {
	sum := sha256.Sum256([]byte(id))
	return int64(binary.BigEndian.Uint32(sum[sha256.Size-4:]) % (1 << 31))
}
