// Package executors finds the executor program for a target's system and
// processor: inside pinch when it was built by make, and in a folder otherwise.
//
// It only reads files.
package executors

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	baseName    = "pinch-executor"
	embeddedDir = "embedded/"
)

// Program is one executor. Its bytes are loaded on first use and then shared by all hosts.
type Program struct {
	Platform Platform
	// SHA256 and Size describe the unpacked program.
	SHA256 string
	Size   int64
	// Caveat, if set, is the likely reason when it does not start on a target, and what to do.
	Caveat string
	// Plain and Gzipped return the content, which must not be changed.
	Plain, Gzipped func() ([]byte, error)
	// FirstMember, unless it is 0, says that Gzipped is two members, and how large the first is.
	FirstMember int64
}

// Set holds the executors that this copy of pinch can send.
type Set struct {
	Programs []*Program
	dir      string
	unfit    []string // Why files that were found cannot be sent.
}

// Load gathers the executors. Those in $PINCH_EXECUTOR_DIR come first, then the
// built-in ones, then those beside the running program.
func Load() (*Set, error) {
	dir := os.Getenv("PINCH_EXECUTOR_DIR")
	if dir != "" {
		return load(dir, true, embedded())
	}
	if self, err := os.Executable(); err == nil {
		dir = filepath.Dir(self)
	}
	return load(dir, false, embedded())
}

// LoadDir gathers the executors in one folder.
func LoadDir(dir string) (*Set, error) { return load(dir, true, nil) }

func load(dir string, dirFirst bool, builtIn fs.FS) (*Set, error) {
	s := &Set{dir: dir}
	if dirFirst {
		return s, errors.Join(s.addPacked(os.DirFS(dir), ""), s.addFiles(), s.addPacked(builtIn, embeddedDir))
	}
	return s, errors.Join(s.addPacked(builtIn, embeddedDir), s.addFiles())
}

func (s *Set) find(p Platform) *Program {
	for _, program := range s.Programs {
		if program.Platform == p {
			return program
		}
	}
	return nil
}

// For returns the executor for a target, given what `uname -sm` prints there.
func (s *Set) For(uname string) (*Program, error) {
	p, err := platformOf(uname)
	if err != nil {
		return nil, err
	}
	if program := s.find(p); program != nil {
		return program, nil
	}
	message := fmt.Sprintf("this pinch has no executor for %s/%s", p.OS, p.Arch)
	for _, reason := range s.unfit {
		message += "; " + reason
	}
	return nil, fmt.Errorf("%s. Build one with %s", message, s.recipe(p))
}

func (s *Set) recipe(p Platform) string {
	return fmt.Sprintf("`CGO_ENABLED=0 GOOS=%s GOARCH=%s go build -o %s ./cmd/pinch-executor`", p.OS, p.Arch, filepath.Join(s.dir, p.fileName()))
}

// addPacked adds what the pack command wrote. It reads only the small hash
// files, so a run that uploads nothing unpacks nothing.
func (s *Set) addPacked(files fs.FS, dir string) error {
	if files == nil {
		return nil
	}
	for _, p := range platforms() {
		name := dir + p.fileName()
		sum, err := fs.ReadFile(files, name+".sha256")
		if err != nil || s.find(p) != nil {
			continue
		}
		program := &Program{Platform: p}
		if _, err := fmt.Sscan(string(sum), &program.SHA256, &program.Size); err != nil {
			return fmt.Errorf("%s.sha256 does not hold a hash and a size: %w", name, err)
		}
		_, _ = fmt.Sscan(string(sum), new(string), new(int64), &program.FirstMember) // An earlier release packed one member.
		program.Gzipped = sync.OnceValues(func() ([]byte, error) { return fs.ReadFile(files, name+".gz") })
		program.Plain = sync.OnceValues(program.unpack)
		s.Programs = append(s.Programs, program)
	}
	return nil
}

func (s *Set) addFiles() error {
	entries, _ := os.ReadDir(s.dir)
	// Backwards, so that a file that names its platform wins over the plain name.
	for _, entry := range slices.Backward(entries) {
		name := entry.Name()
		named := slices.IndexFunc(platforms(), func(p Platform) bool { return p.fileName() == name })
		if name != baseName && named < 0 {
			continue
		}
		if named >= 0 && s.find(platforms()[named]) != nil {
			continue
		}
		path := filepath.Join(s.dir, name)
		p, dynamic, err := inspect(path)
		if err == nil && named >= 0 && platforms()[named] != p {
			err = fmt.Errorf("is built for %s/%s", p.OS, p.Arch)
		}
		if err != nil {
			s.unfit = append(s.unfit, fmt.Sprintf("%s %v", path, err))
			continue
		}
		if s.find(p) != nil {
			continue
		}
		program, err := fromFile(path, p)
		if err != nil {
			return err
		}
		// `go install` makes such a one wherever there is a C compiler.
		if dynamic {
			program.Caveat = path + " needs this machine's C library, which the target may lack. Build one that does not with " + s.recipe(p)
		}
		s.Programs = append(s.Programs, program)
	}
	return nil
}

func fromFile(path string, p Platform) (*Program, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, f)
	if err != nil {
		return nil, err
	}
	program := &Program{Platform: p, SHA256: fmt.Sprintf("%x", hash.Sum(nil)), Size: size}
	program.Plain = sync.OnceValues(func() ([]byte, error) { return os.ReadFile(path) })
	program.Gzipped = sync.OnceValues(program.pack)
	return program, nil
}

func (p *Program) pack() ([]byte, error) {
	plain, err := p.Plain()
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = w.Write(plain)
	err = w.Close()
	return packed.Bytes(), err
}

func (p *Program) unpack() ([]byte, error) {
	packed, err := p.Gzipped()
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, p.Size)
	_, err = io.ReadFull(r, plain)
	return plain, err
}

func (p Platform) fileName() string { return strings.Join([]string{baseName, p.OS, p.Arch}, "-") }
