package unpack

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"pinch/internal/dev/need"
)

func TestCompressedDataCannotAskForAnyMemory(t *testing.T) {
	for _, format := range []string{"xz", "lzma"} {
		filter := map[string]string{"xz": "--lzma2", "lzma": "--lzma1"}[format]
		for dictionary, refused := range map[string]bool{"1MiB": false, "192MiB": true} {
			command := exec.Command(need.Program(t, "xz"), "--format="+format, filter+"=mf=hc3,dict="+dictionary)
			command.Stdin = strings.NewReader("data")
			packed, err := command.Output()
			if err != nil {
				t.Fatal(err)
			}
			if _, err := decompressed(bytes.NewReader(packed)); (err != nil) != refused {
				t.Errorf("%s with a dictionary of %s: %v", format, dictionary, err)
			}
		}
	}
}

func TestEveryXZBlockIsLimited(t *testing.T) {
	pack := func(dictionary string, data []byte) []byte {
		command := exec.Command(need.Program(t, "xz"), "--lzma2=mf=hc3,dict="+dictionary, "--threads=2", "--block-size=50000")
		command.Stdin = bytes.NewReader(data)
		packed, err := command.Output()
		if err != nil {
			t.Fatal(err)
		}
		return packed
	}
	noise := make([]byte, 200_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for dictionary, refused := range map[string]bool{"1MiB": false, "192MiB": true} {
		r, err := decompressed(bytes.NewReader(append(pack("1MiB", noise), pack(dictionary, []byte("end"))...)))
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(r)
		namesLimit := err != nil && strings.Contains(err.Error(), "limit")
		isWhole := string(got) == string(noise)+"end"
		asExpected := (refused && namesLimit) || (!refused && isWhole)
		if !asExpected {
			t.Errorf("a later dictionary of %s: %d bytes, %v", dictionary, len(got), err)
		}
	}
}
