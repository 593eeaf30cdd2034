package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/pkg/sftp"
)

// uploadWindow is how many SFTP writes of 32 KiB may be on their way: all of SSH's own window.
const uploadWindow = 64

// A host's gzip takes longer over the executor than a fast link takes over the bytes that it saves. So on a
// link that is near, the first bytes are timed. Timing them costs a round trip, and a slow link nothing else.
const (
	nearRoundTrip = 5 * time.Millisecond
	trialBytes    = 1 << 20
	trialTime     = 20 * time.Millisecond
)

var errFastLink = errors.New("the link is faster than gzip")

// staged is a file to write by SFTP.
type staged struct {
	path  string
	write func(io.Writer) error
	// unpacked, if set, takes this one's place on a fast link.
	unpacked *staged
}

func fromBytes(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := bytes.NewReader(content).WriteTo(w)
		return err
	}
}

// progress restarts a watchdog for each piece that is written, so a slow link is not a dead one.
type progress struct {
	to       io.Writer
	watchdog *Watchdog
	failed   bool
}

func (p *progress) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var n int
		n, err = p.to.Write(data[written:min(written+32<<10, len(data))])
		written += n
		p.watchdog.progressed()
	}
	p.failed = err != nil
	return written, err
}

// acknowledgements restarts a watchdog for each answer. The last window of an
// upload is written at once, and may take minutes to arrive.
type acknowledgements struct {
	from     io.Reader
	watchdog *Watchdog
}

func (a acknowledgements) Read(p []byte) (int, error) {
	n, err := a.from.Read(p)
	a.watchdog.progressed()
	return n, err
}

// send writes to the session's input, and meanwhile reads up to one of the words.
// Its error is the source's: if the session fails, what it said tells why.
func (e *exchange) send(write func(io.Writer) error, words ...string) (string, error) {
	watchdog := NewWatchdog(e.conn.terms.Timeout, e.conn.link.Close)
	defer watchdog.Stop()
	failed := make(chan error, 1)
	go func() {
		to := &progress{to: e.Stdin, watchdog: watchdog}
		if err := write(to); err != nil && !to.failed {
			failed <- err
			e.conn.link.Close(err)
		}
	}()
	word := e.awaitUnder(watchdog, words...)
	select {
	case err := <-failed:
		return "", err
	default:
		return word, nil
	}
}

// sftp writes the files, all in one folder, and reports whether it could. files then has those that were written.
func (s *starter) sftp(ctx context.Context, makeFolder bool, files []staged) bool {
	if s.host.IsBehindCommand() {
		return false
	}
	e, err := s.begin(ctx, &exchange{}, Request{})
	if len(s.shared.uploads) > 1 { // Several hosts share our link and our processors, but each has its own gzip.
		files[0].unpacked = nil
	}
	if err == nil {
		watchdog := NewWatchdog(s.terms.Timeout, s.link.Close)
		err = writeStaged(e, watchdog, makeFolder, files)
		// The next session may open only when this one is wholly closed.
		go func() { _, _ = io.Copy(io.Discard, e.Stdout) }()
		e.HangUp()
		e.wait()
		watchdog.Stop()
	}
	if err != nil {
		s.shared.Log.Info("SFTP failed; uploading over the session instead", "host", s.host.ID, "error", err)
		s.noSFTP = true
	}
	return err == nil
}

// sftpInput is a session's input as the SFTP client wants it.
type sftpInput struct {
	io.Writer
	hangUp func()
}

func (in sftpInput) Close() error {
	in.hangUp()
	return nil
}

func writeStaged(e *exchange, watchdog *Watchdog, makeFolder bool, files []staged) error {
	client, err := sftp.NewClientPipe(acknowledgements{e.Stdout, watchdog}, sftpInput{&progress{to: e.Stdin, watchdog: watchdog}, e.HangUp})
	if err != nil {
		return err
	}
	defer client.Close()
	bin := path.Dir(files[0].path)
	if makeFolder {
		if err := errors.Join(makePrivate(client, path.Dir(bin), 0o700), makePrivate(client, bin, 0o700|fs.ModeSticky)); err != nil {
			return err
		}
	}
	for i := range files {
		err := writeRemote(client, files[i])
		if errors.Is(err, errFastLink) {
			_ = client.Remove(files[i].path) // The executor would clear it away too.
			files[i] = *files[i].unpacked
			err = writeRemote(client, files[i])
		}
		if err != nil {
			for _, written := range files[:i+1] {
				_ = client.Remove(written.path)
			}
			return fmt.Errorf("%s: %w", files[i].path, err)
		}
	}
	return nil
}

func makePrivate(client *sftp.Client, dir string, mode fs.FileMode) error {
	if client.Mkdir(dir) == nil {
		return client.Chmod(dir, mode)
	}
	info, err := client.Lstat(dir)
	if err == nil && info.Mode() != fs.ModeDir|mode {
		err = fmt.Errorf("%s has mode %v", dir, info.Mode())
	}
	return err
}

// writeRemote pipelines its writes. The folder is private, so the file needs no care before its mode is set.
func writeRemote(client *sftp.Client, file staged) error {
	asked := time.Now()
	f, err := client.OpenFile(file.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	isNear := time.Since(asked) < nearRoundTrip
	chmod := make(chan error, 1)
	go func() { chmod <- f.Chmod(0o700) }()
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(file.write(w)) }()
	if isNear && file.unpacked != nil {
		err = writeTrial(f, r)
	}
	if err == nil {
		_, err = f.ReadFromWithConcurrency(r, uploadWindow)
	}
	return errors.Join(err, <-chmod, f.Close())
}

// writeTrial writes the start of a file, and returns errFastLink if that took little time.
func writeTrial(f *sftp.File, content io.Reader) error {
	began := time.Now()
	n, err := f.ReadFromWithConcurrency(io.LimitReader(content, trialBytes), uploadWindow)
	if err == nil && n == trialBytes && time.Since(began) < trialTime {
		return errFastLink
	}
	return err
}
