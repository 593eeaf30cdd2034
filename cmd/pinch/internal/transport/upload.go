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

// uploadWindow is how many SFTP writes of 32 KiB may be on their way: enough to fill a gigabit link, up to all of SSH's
// own window. More would only wait in sshd, which copies and wipes all that waits each time that its buffer grows.
func uploadWindow(roundTrip time.Duration) int {
	const least, most, timePerWrite = 8, 64, 250 * time.Microsecond
	return int(min(least+roundTrip/timePerWrite, most))
}

// staged is a file to write by SFTP.
type staged struct {
	path  string
	write func(io.Writer) error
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

// sftp writes the files, all in one folder, and reports whether it could.
func (s *starter) sftp(ctx context.Context, makeFolder bool, files []staged) bool {
	if s.host.IsBehindCommand() {
		return false
	}
	e, err := s.begin(ctx, &exchange{}, Request{})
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
	for i, file := range files {
		if err := writeRemote(client, file); err != nil {
			for _, written := range files[:i+1] {
				_ = client.Remove(written.path)
			}
			return fmt.Errorf("%s: %w", file.path, err)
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
	window := uploadWindow(time.Since(asked))
	chmod := make(chan error, 1)
	go func() { chmod <- f.Chmod(0o700) }()
	r, w := io.Pipe()
	defer r.Close()
	go func() { w.CloseWithError(file.write(w)) }()
	_, err = f.ReadFromWithConcurrency(r, window)
	return errors.Join(err, <-chmod, f.Close())
}
