package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"pinch/cmd/pinch/internal/transport/executors"
	"pinch/internal/proto/startup"
)

// ExtraFile is a file that is sent ahead to <work folder>/files/<Name>.
type ExtraFile = startup.ExtraFile

// StartOptions say how the executor is started.
type StartOptions struct {
	// Extra goes up with it.
	Extra []ExtraFile
	// Resident has it stay for several jobs; see wire.Resident.
	Resident bool
	// Again says that the job has reached the host before, so that the pre-flight script has run.
	Again bool
	// Early, if set, may go with the start; see Session.HasJob.
	Early *EarlyJob
}

// starter is one attempt to get an executor running.
type starter struct {
	*Conn
	settings startup.Settings
	extra    []ExtraFile
	random   string // What makes the work folder's name unique under -W.
	noSFTP   bool
}

// StartExecutor starts the host's executor, sending it first if it is missing or
// damaged. Its error is an *Error. ctx governs only the start.
func (c *Conn) StartExecutor(ctx context.Context, options StartOptions) (_ *Session, err error) {
	defer func() { c.noteCutOff(err) }()
	defer c.abortWith(ctx)()
	asked := c.shared.Settings
	defer c.shared.LogDuration(c.host.ID, StageStart, time.Now())
	s := &starter{Conn: c, extra: options.Extra, noSFTP: c.host.IsBehindCommand()}
	s.settings.Umask, s.settings.Resident = c.host.CmdUmask, options.Resident
	s.settings.Wipe = !c.host.DisableWipe && (asked.Wipe || asked.RandomWorkDir)
	if asked.RandomWorkDir {
		s.random = "-" + c.shared.randomName(c.host.ID)
	}
	s.settings.Folders = s.folders(asTarget)
	if s.settings.ExtraDigest, err = startup.ExtraDigest(s.extra); err != nil {
		return nil, &Error{Stage: StageUpload, Err: fmt.Errorf("extra_filerefs: %w", err)}
	}
	if !options.Again {
		if err := s.preFlight(ctx); err != nil {
			return nil, err
		}
	}
	s.sealEarlyJob(options.Early)
	var e *exchange
	if c.host.Executor != "" {
		e, err = s.startPreinstalled(ctx)
	} else {
		e, err = s.startOwn(ctx)
	}
	if err != nil {
		return nil, err
	}
	if s.settings.SealedJob != "" && e.has(startup.NoKey) {
		_, _ = e.Stdin.Write(options.Early.Key) // A failure shows in the tunnel.
	}
	session := newSession(e)
	session.hasJob = s.settings.SealedJob != "" && e.has(startup.HasJob)
	if s.settings.Wipe {
		c.wiping = session
	}
	return session, nil
}

// folders lists where a user may work. Each user has a folder of its own.
func (s *starter) folders(as role) []string {
	user, suffix := s.terms.User, ""
	if as == asTarget && s.host.Sudo {
		user, suffix = s.runAs(), "."+startup.FolderSuffix(s.runAs())
	}
	if s.host.ThinDir != "" {
		return []string{s.host.ThinDir + suffix}
	}
	return startup.Candidates(user + s.random)
}

// session is asTargetUntil for a command that takes the settings.
func (s *starter) session(ctx context.Context, build func(startup.Settings) []string, words ...string) (e *exchange, word string, err error) {
	return s.asTargetUntil(ctx, nil, func(nonce string) []string {
		settings := s.settings
		settings.Nonce = nonce
		return build(settings)
	}, words...)
}

// ready sends the extra files if the executor asks for them, and reports whether the tunnel is open.
func (s *starter) ready(e *exchange, word string) (bool, error) {
	if word == startup.Extra {
		var err error
		word, err = e.send(func(w io.Writer) error { return startup.WriteBundle(w, s.extra) }, startup.Ready)
		if err != nil {
			return false, &Error{Stage: StageUpload, Err: fmt.Errorf("sending the extra files: %w", err), Said: e.quoteOutput()}
		}
	}
	return word == startup.Ready, nil
}

func (s *starter) startPreinstalled(ctx context.Context) (*exchange, error) {
	program := s.host.Executor
	inHome := strings.HasPrefix(program, "~/")
	if inHome { // A session of SSH starts in the login user's home.
		program = "." + program[1:]
	}
	build := func(settings startup.Settings) []string {
		argv := startup.Preinstalled(settings, program)
		if inHome && (s.host.IsBehindCommand() || s.host.Sudo && s.host.SudoLogin) {
			return startup.InHome(argv)
		}
		return argv
	}
	e, word, err := s.session(ctx, build, startup.Ready, startup.Extra)
	if err != nil {
		return nil, err
	}
	if ok, err := s.ready(e, word); ok || err != nil {
		return e, err
	}
	return nil, notStarted(e, s.host.Executor, "`executor` in the roster must name a pinch-executor of this version on the target")
}

func notStarted(e *exchange, what, hint string) *Error {
	if e.has(startup.Refused) {
		fault := &Error{Stage: StageStart, Err: errors.New(e.text(startup.Refused))}
		if e.has(startup.NoFolder) {
			fault.Hint = hintThinDir
		}
		return fault
	}
	fault := e.fault(StageStart, what+" did not start")
	if fault.Hint == "" && e.conn.link.Lost() == nil {
		fault.Hint = hint
	}
	return fault
}

const (
	hintThinDir = "set `thin_dir` in the roster to a private, writable folder that is not mounted noexec"
	hintPolicy  = "if a policy (SELinux, fapolicyd, noexec) refuses unknown programs, install pinch-executor on the target and name it in the roster's `executor`"
)

// startOwn costs one session when the executor is in place. One that does not
// start is replaced, and a folder that cannot take the upload gives way to the next.
func (s *starter) startOwn(ctx context.Context) (*exchange, error) {
	set, err := s.shared.Executors()
	if err != nil {
		return nil, &Error{Stage: StageUpload, Err: err}
	}
	var names []string
	for _, program := range set.Programs {
		if !s.shared.Settings.ResendExecutor {
			names = append(names, startup.ProgramName(program.SHA256, program.Size))
		}
	}
	var failedUpload error
	allNames, mayLookAgain := names, true
	for {
		e, word, err := s.session(ctx, func(settings startup.Settings) []string { return startup.Find(settings, names) }, startup.Ready, startup.Extra)
		if err != nil {
			return nil, err
		}
		if ok, err := s.ready(e, word); ok || err != nil {
			return e, err
		}
		if e.has(startup.Found) && names != nil && s.link.Lost() == nil {
			s.shared.Log.Info("replacing an executor that did not start", "host", s.host.ID, "status", e.Status.String())
			names = nil
			continue
		}
		if lacks := s.terms.Lacks; len(lacks) > 0 && s.host.SetPath == "" && e.has(startup.Shell) {
			return nil, &Error{
				Stage: StageUpload, Err: errors.New("the target lacks these programs, which receive the executor: " + strings.Join(lacks, ", ")),
				Hint: "install coreutils or BusyBox there, or put pinch-executor there and name it in the roster's `executor`",
			}
		}
		if !e.has(startup.Folder) {
			if failedUpload != nil {
				return nil, failedUpload
			}
			return nil, noFolder(e)
		}
		program, err := set.For(e.text(startup.System))
		if err != nil {
			return nil, &Error{Stage: StageUpload, Err: err}
		}
		started, err := s.installInTurn(ctx, e, program)
		// Another first run may have finished before this one, and cleared its upload away.
		canGoOn := ctx.Err() == nil && s.link.Lost() == nil
		if err != nil && mayLookAgain && canGoOn {
			names, mayLookAgain = allNames, false
			continue
		}
		fault, _ := errors.AsType[*Error](err)
		// Each Skip stands for one folder before the announced one.
		rest := s.settings.Folders[min(len(e.announced[startup.Skip])+1, len(s.settings.Folders)):]
		uploadFailed := fault != nil && fault.Stage == StageUpload
		if !uploadFailed || len(rest) == 0 || s.link.Lost() != nil {
			return started, err
		}
		s.settings.Folders, names, failedUpload = rest, nil, err
	}
}

func noFolder(e *exchange) *Error {
	if !e.has(startup.Skip) {
		return notStarted(e, "/bin/sh", "the login shell must be able to run commands")
	}
	// Where even uname cannot start, the folders are not to blame.
	unameFailed := e.has(startup.System) && strings.TrimSpace(e.text(startup.System)) == ""
	if e.become && unameFailed {
		return &Error{
			Stage: StageSudo, Err: errors.New("the shell under sudo may not start programs"), Said: e.quoteOutput(),
			Hint: "sudoers has `noexec`: add `Defaults:" + e.conn.terms.User + " !noexec`",
		}
	}
	return &Error{
		Stage: StageUpload, Err: errors.New("no usable work folder:\n  " + strings.Join(e.announced[startup.Skip], "\n  ")),
		Hint: hintThinDir + ", or name a preinstalled `executor`",
	}
}

// installInTurn waits until few enough other uploads are under way.
func (s *starter) installInTurn(ctx context.Context, probe *exchange, program *executors.Program) (*exchange, error) {
	select {
	case s.shared.uploads <- struct{}{}:
		defer func() { <-s.shared.uploads }()
	case <-ctx.Done():
		return nil, &Error{Stage: StageUpload, Err: context.Cause(ctx)}
	}
	defer s.shared.LogDuration(s.host.ID, StageUpload, time.Now())
	return s.install(ctx, probe, program)
}

// install uploads by SFTP where that works, and otherwise over the session's own input.
func (s *starter) install(ctx context.Context, probe *exchange, program *executors.Program) (*exchange, error) {
	noMkdir := probe.has(startup.NoMkdir)
	upload := startup.Upload{Folder: probe.text(startup.Folder), Gzipped: probe.has(startup.Gzip) && !noMkdir}
	load := program.Plain
	if upload.Gzipped {
		load, upload.FirstMember = program.Gzipped, program.FirstMember
	}
	content, err := load()
	if err != nil {
		return nil, &Error{Stage: StageUpload, Err: err}
	}
	upload.Size = int64(len(content))
	settings := s.settings
	settings.Nonce = newNonce()

	var extraFile string
	if stage := s.stagingFolder(ctx, upload.Folder); stage != "" {
		files := []staged{{path.Join(stage, startup.BinFolder, startup.TempProgramName(settings.Nonce)), fromBytes(content)}}
		if upload.Gzipped {
			files[0].path = path.Join(stage, startup.BinFolder, startup.GzipPrefix+settings.Nonce+startup.TempSuffix)
		}
		var bundle string
		if len(s.extra) > 0 {
			bundle = path.Join(stage, startup.BinFolder, "bundle-"+settings.Nonce+startup.TempSuffix)
			files = append(files, staged{bundle, func(w io.Writer) error { return startup.WriteBundle(w, s.extra) }})
		}
		if s.sftp(ctx, noMkdir, files) {
			upload.Staged, extraFile = files[0].path, bundle
		}
	}
	name := startup.ProgramName(program.SHA256, program.Size)
	e, err := s.exec(ctx, settings.Nonce, startup.Install(settings, upload, name, extraFile), asTarget)
	if err != nil {
		return nil, err
	}
	if ok, err := s.ready(e, s.deliver(e, content, startup.Ready, startup.Extra)); ok || err != nil {
		return e, err
	}
	if e.has(startup.Found) {
		fault := notStarted(e, "the executor in "+upload.Folder, hintPolicy)
		fault.Hint = cmp.Or(program.Caveat, fault.Hint)
		return nil, fault
	}
	if upload.Staged != "" && s.link.Lost() == nil { // The session may not see what SFTP sees.
		s.noSFTP = true
		return s.install(ctx, probe, program)
	}
	fault := e.fault(StageUpload, "could not write the executor to "+upload.Folder)
	if s.host.IsBehindCommand() && strings.Contains(fault.Said, "no longer a private folder") {
		fault.Hint = "each run of the roster's `command` must see the same files, as `docker exec` does and `docker run` does not; or name a preinstalled `executor`"
	}
	if fault.Hint == "" {
		fault.Hint = "free some space there, or " + hintThinDir
	}
	return nil, fault
}

// deliver sends content if the script asks for it, and reads on to one of the words.
func (s *starter) deliver(e *exchange, content []byte, words ...string) string {
	word := e.await(append(slices.Clone(words), startup.Send)...)
	if word != startup.Send {
		return word
	}
	word, _ = e.send(fromBytes(content), words...) // Bytes in memory cannot fail.
	return word
}

// stagingFolder is where SFTP, which works as the login user, can put files for
// the run-as user. It is "" if there is none: an unprivileged user cannot read ours.
func (s *starter) stagingFolder(ctx context.Context, workFolder string) string {
	switch {
	case s.noSFTP:
		return ""
	case !s.host.Sudo || s.runAs() == s.terms.User:
		return workFolder
	case s.runAs() != "root" || s.settings.Wipe:
		return ""
	}
	e, err := s.store(ctx)
	if err != nil {
		return ""
	}
	return e.text(startup.Folder)
}

// store prepares a folder of the login user's. thin_dir may be one that only
// root can make, or only the pre-flight script.
func (s *starter) store(ctx context.Context) (*exchange, error) {
	nonce, folders := newNonce(), s.folders(asLogin)
	for _, usual := range startup.Candidates(s.terms.User + s.random) {
		if !slices.Contains(folders, usual) {
			folders = append(folders, usual)
		}
	}
	e, err := s.exec(ctx, nonce, startup.Store(nonce, folders), asLogin)
	if err != nil {
		return nil, err
	}
	e.await()
	if !e.has(startup.Folder) {
		return nil, noFolder(e)
	}
	return e, nil
}
