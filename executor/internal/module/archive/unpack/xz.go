package unpack

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/ulikunitz/xz/lzma"
)

// An xzGuard passes xz data on until it meets a block whose dictionary is too
// large, since the library takes no limit. A block starts at a multiple of four
// bytes, with a header that its checksum tells from other data.
type xzGuard struct {
	source  *bufio.Reader
	cleared int // How many of the next bytes start no such block.
}

func (g *xzGuard) Read(p []byte) (int, error) {
	const stride, longestHeader = 64 << 10, 1 << 10
	if g.cleared == 0 {
		ahead, err := g.source.Peek(stride + longestHeader)
		if len(ahead) == 0 || (err != nil && !errors.Is(err, io.EOF)) {
			return 0, err
		}
		length := min(len(ahead), stride)
		for i := 0; i < length; i += 4 {
			if xzWindow(ahead[i:]) > maxWindowBytes {
				return 0, fmt.Errorf("the xz data asks for more than the limit of %d MB of memory", maxWindowBytes>>20)
			}
		}
		g.cleared = length
	}
	n, err := g.source.Read(p[:min(len(p), g.cleared)])
	g.cleared -= n
	return n, err
}

// xzWindow returns the dictionary size of the block that data starts with, or 0.
// The header is its length, flags, up to two sizes, the filter and a checksum.
func xzWindow(data []byte) int64 {
	const sizeFlags, lzma2 = 0xc0, 0x21
	end := 4 * int(data[0])
	if end == 0 || len(data) < end+4 || data[1]&^sizeFlags != 0 {
		return 0
	}
	fields := bytes.NewBuffer(data[2:end])
	for range bits.OnesCount8(data[1]) {
		_, _ = binary.ReadUvarint(fields) // The library refuses a header that is malformed.
	}
	filter, _ := binary.ReadUvarint(fields)
	properties := fields.Next(2)
	if filter != lzma2 || len(properties) < 2 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return 0
	}
	size, _ := lzma.DecodeDictCap(properties[1])
	return size
}
