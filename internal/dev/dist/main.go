// Command dist packs a release: dist NFPM VERSION STAGE OUT
//
// STAGE holds OS_ARCH/pinch for each platform, and share/, which is laid out as
// /usr/share. The same input and $SOURCE_DATE_EPOCH give the same bytes.
//
// It writes only to OUT, and runs NFPM.
package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"pinch/internal/dev/timed"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: dist NFPM VERSION STAGE OUT")
	}
	seconds, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64)
	if err != nil {
		log.Fatal("dist: SOURCE_DATE_EPOCH is not a number")
	}
	r := release{nfpm: os.Args[1], version: strings.TrimPrefix(os.Args[2], "v"), stage: os.Args[3], out: os.Args[4], time: time.Unix(seconds, 0).UTC()}
	if err := r.pack(); err != nil {
		log.Fatal("dist: ", err)
	}
}

type release struct {
	nfpm, version, stage, out string
	time                      time.Time
}

// A file has a name below the prefix, such as bin/pinch.
type file struct {
	name, source string
	mode         int64
}

func (r release) pack() error {
	var shared []file
	err := fs.WalkDir(os.DirFS(r.stage), "share", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			shared = append(shared, file{name, filepath.Join(r.stage, name), 0o644})
		}
		return err
	})
	if err := errors.Join(err, os.MkdirAll(r.out, 0o777)); err != nil {
		return err
	}
	programs, _ := fs.Glob(os.DirFS(r.stage), "*_*/pinch")
	for _, program := range programs {
		platform, source := filepath.Dir(program), filepath.Join(r.stage, program)
		stem := filepath.Join(r.out, "pinch_"+r.version+"_"+platform)
		err := r.archive(stem+".tar.gz", append([]file{{"pinch", source, 0o755}}, shared...))
		if arch, ok := strings.CutPrefix(platform, "linux_"); ok {
			files := append([]file{{"bin/pinch", source, 0o755}}, shared...)
			err = errors.Join(err, r.systemPackage(stem+".deb", arch, files), r.systemPackage(stem+".rpm", arch, files))
		}
		if err != nil {
			return err
		}
	}
	return r.checksums()
}

func (r release) archive(path string, files []file) error {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipped)
	for _, f := range files {
		content, err := os.ReadFile(f.source)
		if err != nil {
			return err
		}
		if err := w.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(content)), ModTime: r.time}); err != nil {
			return err
		}
		if _, err := w.Write(content); err != nil {
			return err
		}
	}
	if err := errors.Join(w.Close(), zipped.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, packed.Bytes(), 0o666)
}

func (r release) systemPackage(path, arch string, files []file) error {
	type object = map[string]any
	var contents []object
	for _, f := range files {
		name := f.name
		// Debian's zsh does not look in site-functions.
		if strings.HasSuffix(path, ".deb") {
			name = strings.Replace(name, "zsh/site-functions", "zsh/vendor-completions", 1)
		}
		contents = append(contents, object{"src": f.source, "dst": "/usr/" + name, "file_info": object{"mode": f.mode}})
	}
	settings, err := json.Marshal(object{
		"name": "pinch", "arch": arch, "version": packageVersion(r.version), "version_schema": "none", "section": "admin",
		"maintainer": "The pinch authors", "license": "Apache-2.0", "contents": contents, "rpm": object{"buildhost": "pinch"},
		"description": "Apply Salt states over SSH, with nothing installed on the target",
	})
	if err != nil {
		return err
	}
	// nfpm takes its times from SOURCE_DATE_EPOCH.
	nfpm := timed.Command(5*time.Minute, r.nfpm, "package", "--config", "-", "--target", path)
	nfpm.Stdin = bytes.NewReader(settings)
	if output, err := nfpm.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", path, err, output)
	}
	return nil
}

// packageVersion turns what `git describe` says into a version that dpkg and rpm accept, and sort rightly.
func packageVersion(version string) string {
	if !regexp.MustCompile(`^\d+\.\d`).MatchString(version) {
		return "0.0.0+" + strings.ReplaceAll(version, "-", ".")
	}
	tag, rest, _ := strings.Cut(version, "-")
	switch rest = strings.ReplaceAll(rest, "-", "."); {
	case rest == "":
		return tag
	case rest == "dirty", rest[0] >= '0' && rest[0] <= '9':
		return tag + "+" + rest
	}
	return tag + "~" + rest
}

func (r release) checksums() error {
	entries, err := os.ReadDir(r.out)
	if err != nil {
		return err
	}
	var sums []byte
	for _, e := range entries {
		content, err := os.ReadFile(filepath.Join(r.out, e.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), e.Name())
	}
	return os.WriteFile(filepath.Join(r.out, "checksums.txt"), sums, 0o666)
}
