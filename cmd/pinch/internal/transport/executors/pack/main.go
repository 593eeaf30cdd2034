// Command pack prepares executors for embedding: pack DIR PROGRAM...
//
// For each program it writes NAME.gz, and NAME.sha256 with its hash and size, so
// that pinch need not unpack or hash an executor which a target has already. NAME.gz
// is two members, which a target unpacks side by side; the first one's size ends NAME.sha256.
package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: pack DIR PROGRAM...")
	}
	if err := packAll(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func packAll(dir string, programs []string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var names []string
	for _, program := range programs {
		names = append(names, filepath.Base(program))
		if err := pack(program, filepath.Join(dir, filepath.Base(program))); err != nil {
			return err
		}
	}
	// An executor left from another build would not match this controller.
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !slices.Contains(names, strings.TrimSuffix(e.Name(), filepath.Ext(e.Name()))) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, e.Name())))
		}
	}
	return err
}

func pack(program, stem string) error {
	content, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	identity := fmt.Appendf(nil, "%x %d ", sha256.Sum256(content), len(content))
	if old, err := os.ReadFile(stem + ".sha256"); err == nil && bytes.HasPrefix(old, identity) {
		return nil
	}
	half := len(content) / 2
	first, second := member(content[:half]), member(content[half:])
	if err := os.WriteFile(stem+".gz", slices.Concat(first, second), 0o666); err != nil {
		return err
	}
	return os.WriteFile(stem+".sha256", fmt.Appendln(identity, len(first)), 0o666)
}

// member cannot fail: the level is valid, and it writes to memory.
func member(content []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	_, _ = w.Write(content)
	_ = w.Close()
	return packed.Bytes()
}
