package startup

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"pinch/internal/platform/umask"
)

const (
	// staleUpload is how long an upload may lie untouched before it counts as abandoned.
	staleUpload = 5 * time.Minute
	// staleProgram is how long another version's executor is kept after its
	// upload, so that two controllers do not keep removing each other's.
	staleProgram = 7 * 24 * time.Hour
)

// Accepted is a started executor's view of its session.
type Accepted struct {
	// Tunnel leads to the controller. Close ends a blocked Read.
	Tunnel io.ReadWriteCloser
	// WorkDir is the checked private folder of the user that we run as.
	WorkDir string
	// Resident says that the tunnel brings several jobs, each for RunGuest.
	Resident bool
	// Cleanup removes the work folder if a run asked for that, and no other is in it. Call it before exiting.
	Cleanup func()

	program string // Where this executor is, going by its command line.
}

// Accept is the executor's end of the start. args is the command line without
// the program's name. Afterwards standard input and output are /dev/null, and
// SIGHUP and SIGPIPE no longer end the process.
func Accept(args []string) (*Accepted, error) {
	settings, err := parseSettings(args)
	if err != nil {
		return nil, err
	}
	// Caught, not ignored: an ignored signal would stay ignored in every command that we start.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE)
	tunnel, err := takeTunnel()
	if err != nil {
		return nil, fmt.Errorf("taking over the session: %w", err)
	}
	announce := func(word, text string) error {
		_, err := io.WriteString(tunnel, Marker(settings.Nonce)+word+" "+strings.ReplaceAll(text, "\n", " ")+"\n")
		return err
	}
	program := ownPath(settings)
	work, err := prepare(settings)
	if err == nil && settings.ExtraDigest != "" {
		err = placeExtra(settings, work.path, func() (io.Reader, error) {
			return &progressReader{from: tunnel, announce: announce, last: time.Now()}, announce(Extra, "")
		})
	}
	if errors.As(err, new(noFolderError)) {
		_ = announce(NoFolder, "") // A failure shows in the next announcement.
	}
	if err != nil {
		return nil, errors.Join(err, announce(Refused, err.Error()))
	}
	if settings.SealedJob != "" {
		tunnel.job = unseal(work.path, settings.SealedJob)
	}
	lacksKey := settings.SealedJob != "" && tunnel.job == nil
	if lacksKey {
		_ = announce(NoKey, "") // A failure shows in the next announcement.
	} else if tunnel.job != nil {
		_ = announce(HasJob, "")
	}
	err = announce(Ready, work.path)
	if err == nil && lacksKey {
		err = receiveKey(tunnel, work.path)
	}
	if err != nil {
		return nil, err
	}
	prune(filepath.Join(work.path, BinFolder), filepath.Base(os.Args[0]), settings.install != "")
	cleanup := func() { work.release(settings.Wipe) }
	return &Accepted{Tunnel: tunnel, WorkDir: work.path, Resident: settings.Resident, Cleanup: cleanup, program: program}, nil
}

// ownPath must be asked before the current folder changes.
func ownPath(s Settings) string {
	program := os.Args[0]
	if s.install != "" {
		program = "./" + s.install
	}
	if whole, err := filepath.Abs(program); err == nil && strings.Contains(program, "/") {
		return whole
	}
	return program
}

// progressReader announces Progress while it is read from.
type progressReader struct {
	from     io.Reader
	announce func(word, text string) error
	last     time.Time
	total    int64
}

func (r *progressReader) Read(p []byte) (int, error) {
	n, err := r.from.Read(p)
	r.total += int64(n)
	if err == nil && time.Since(r.last) > time.Second/2 {
		r.last = time.Now()
		err = r.announce(Progress, strconv.FormatInt(r.total, 10))
	}
	return n, err
}

func prepare(s Settings) (work *folderLock, err error) {
	if s.install != "" {
		err = install(os.Args[0], s.install)
	} else {
		err = checkSize(os.Args[0])
	}
	if err != nil {
		return nil, err
	}
	if s.cwd != "" {
		// The login user's home may be closed to the user that we run as.
		if os.Chdir(s.cwd) != nil {
			s.cwd = "/"
			_ = os.Chdir(s.cwd)
		}
		_ = os.Setenv("PWD", s.cwd)
		_ = os.Unsetenv("OLDPWD")
	}
	if work, err = firstWorkDir(s.Folders); err != nil {
		return nil, err
	}
	if s.Umask != "" {
		mask, err := strconv.ParseUint(s.Umask, 8, 9)
		if err != nil {
			return nil, fmt.Errorf("cmd_umask %q is not an octal mask", s.Umask)
		}
		umask.Set(int(mask))
	}
	return work, nil
}

// checkSize catches a file that was cut so late that it still starts.
func checkSize(program string) error {
	_, size, named := parseProgramName(filepath.Base(program))
	info, err := os.Stat(program)
	if named && err == nil && info.Size() != size {
		return fmt.Errorf("the executor has %d of its %d bytes", info.Size(), size)
	}
	return nil
}

// install gives a fresh upload its final name, if it is what the name says.
func install(temp, name string) error {
	want, _, _ := parseProgramName(name)
	f, err := os.Open(temp)
	if err != nil {
		return err
	}
	defer f.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, f)
	if err == nil && hex.EncodeToString(hash.Sum(nil)) != want {
		err = errors.New("the uploaded executor does not have the hash that it was sent with")
	}
	if err == nil {
		err = os.Rename(temp, filepath.Join(filepath.Dir(temp), name))
	}
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// prune removes abandoned uploads and other versions. A failure costs only space.
// An executor that has just arrived makes every other upload of one needless: a
// run that is still sending its own finds this one when it tries again.
func prune(bin, self string, arrived bool) {
	entries, _ := os.ReadDir(bin)
	for _, entry := range entries {
		limit := staleUpload
		_, _, isProgram := parseProgramName(entry.Name())
		holdsExecutor := strings.HasPrefix(entry.Name(), GzipPrefix) || strings.HasPrefix(entry.Name(), programPrefix)
		switch {
		case isProgram && entry.Name() != self:
			limit = staleProgram
		case !strings.HasSuffix(entry.Name(), TempSuffix):
			continue
		case arrived && holdsExecutor:
			limit = -time.Hour
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > limit {
			_ = os.Remove(filepath.Join(bin, entry.Name()))
		}
	}
}
