package fileserver

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

// Private is roots that only the controller reads, such as pillar_roots. No host is served them,
// so symlinks are followed wherever they lead; but a name may be built from a host's grains, so
// it cannot leave the roots by itself. It is safe for concurrent use.
type Private struct {
	*Server
	kept sync.Map // The text of each file that has been read, by its path on this machine.
	// fixed are served in place of folders.
	fixed fixedRoots
}

// NewPrivate reads no files yet. Like a Server, the result keeps to one version of each file, so make one for each job.
func NewPrivate(envs []Env) *Private {
	s, _ := New(Config{Envs: envs, FollowOutside: true, IgnoreGlobs: []string{".git", "*/.git"}}) // Only a regular expression can be wrong.
	s.listsOnly = true
	return &Private{Server: s}
}

// NewPrivateOf is NewPrivate for one saltenv that is made of Roots, whose symlinks stay within their checkouts.
func NewPrivateOf(saltenv string, roots []Root) *Private {
	p := NewPrivate([]Env{{Name: saltenv}})
	p.fixed = fixedRoots{saltenv, roots}
	p.config.Backend = p.fixed
	return p
}

// HasRoots reports whether a saltenv has any folder.
func (p *Private) HasRoots(saltenv string) bool {
	return len(rootsOf(p.config.Envs, saltenv))+len(p.fixed.of(saltenv)) > 0
}

// ReadFile returns a file's path on this machine, and its text. It lists nothing, so that
// a tree with a file for each of many hosts costs a job only the files that it uses.
func (p *Private) ReadFile(saltenv, path string) (local, text string, err error) {
	notFound := &fs.PathError{Op: "read", Path: path, Err: fs.ErrNotExist}
	if !filepath.IsLocal(path) {
		return "", "", notFound
	}
	for _, dir := range rootsOf(p.config.Envs, saltenv) {
		local = filepath.Join(dir, path)
		if text, err = p.readOnce(local); !isAbsent(err) {
			return local, text, err
		}
	}
	for _, root := range p.fixed.of(saltenv) {
		if local, content, err := root.readFile(path); !isAbsent(err) {
			return local, string(content), err
		}
	}
	return "", "", notFound
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR)
}

// readOnce gives a later caller what the first one got.
func (p *Private) readOnce(local string) (string, error) {
	if text, found := p.kept.Load(local); found {
		return text.(string), nil
	}
	content, err := os.ReadFile(local)
	if err != nil {
		return "", err
	}
	text, _ := p.kept.LoadOrStore(local, string(content))
	return text.(string), nil
}
