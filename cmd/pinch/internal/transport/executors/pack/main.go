// Command pack prepares executors for embedding: pack DIR PROGRAM...
//
// For each program it writes NAME.gz, and NAME.sha256 with its hash and size, so
// that pinch need not unpack or hash an executor which a target has already.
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
	identity := fmt.Appendf(nil, "%x %d\n", sha256.Sum256(content), len(content))
	if old, err := os.ReadFile(stem + ".sha256"); err == nil && bytes.Equal(old, identity) {
		return nil
	}
	var packed bytes.Buffer
	w, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	if err != nil {
		return err
	}
	if _, err := w.Write(content); err != nil {
		return err
	}
	if err := errors.Join(w.Close(), os.WriteFile(stem+".gz", packed.Bytes(), 0o666)); err != nil {
		return err
	}
	return os.WriteFile(stem+".sha256", identity, 0o666)
}
