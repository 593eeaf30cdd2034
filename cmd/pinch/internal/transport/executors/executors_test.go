package executors

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

// program is the header of a static ELF file.
func program(machine elf.Machine) []byte {
	var b bytes.Buffer
	_ = binary.Write(&b, binary.LittleEndian, elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Version: 1})
	return b.Bytes()
}

func TestChoice(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"pinch-executor": program(elf.EM_AARCH64), "pinch-executor-linux-s390x": program(elf.EM_X86_64), "pinch-executor-linux-arm": []byte("text"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	packed, _ := (&Program{Plain: func() ([]byte, error) { return []byte("built in"), nil }}).pack()
	set, err := load(dir, false, fstest.MapFS{
		"embedded/pinch-executor-linux-amd64.sha256": {Data: []byte("abc 8\n")}, "embedded/pinch-executor-linux-amd64.gz": {Data: packed},
	})
	if err != nil {
		t.Fatal(err)
	}
	for uname, want := range map[string]string{
		"Linux x86_64": `amd64 8 "built in"`, "Linux aarch64": `arm64 64 "\x7fELF`, "Linux s390x": "pinch-executor-linux-s390x is built for linux/amd64",
		"Linux armv7l": "GOARCH=arm go build", "Linux mips": `processor "mips"`, "FreeBSD amd64": "only for Linux",
	} {
		p, err := set.For(uname)
		got := fmt.Sprint(err)
		if err == nil {
			content, _ := p.Plain()
			got = fmt.Sprintf("%s %d %q", p.Platform.Arch, p.Size, content)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", uname, got, want)
		}
	}
}
