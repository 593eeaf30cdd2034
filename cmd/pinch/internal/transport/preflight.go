package transport

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"

	"pinch/internal/proto/startup"
)

// preFlight runs the roster's script as the login user, before anything needs
// sudo. It runs until it has once succeeded on the host, or when it is forced.
func (s *starter) preFlight(ctx context.Context) error {
	if s.host.PreFlight == "" {
		return nil
	}
	probe, err := s.store(ctx)
	if err != nil {
		return err
	}
	if probe.has(startup.PreFlightDone) && !s.shared.Settings.ForcePreFlight {
		return nil
	}
	content, err := os.ReadFile(s.host.PreFlight)
	if err != nil {
		return &Error{Stage: StagePreFlight, Err: err, Hint: "check `ssh_pre_flight` in the roster"}
	}
	nonce := newNonce()
	upload := startup.Upload{Folder: probe.text(startup.Folder), Size: int64(len(content))}
	file := staged{path.Join(upload.Folder, startup.BinFolder, startup.PreFlightName(nonce)), fromBytes(content)}
	if s.sftp(ctx, probe.has(startup.NoMkdir), []staged{file}) {
		upload.Staged = file.path
	}
	e, err := s.exec(ctx, nonce, startup.PreFlight(nonce, upload, s.settings.Wipe, s.host.PreFlightArgs), asLogin)
	if err != nil {
		return err
	}
	if s.deliver(e, content, startup.Ready) == "" {
		return e.fault(StagePreFlight, "could not write the script to "+upload.Folder)
	}
	// The script may install packages, so the host's timeout does not bound it.
	_, _ = io.Copy(&e.said, e.rest())
	e.wait()
	if e.Status.Code != 0 {
		return e.fault(StagePreFlight, fmt.Sprintf("%s failed", s.host.PreFlight))
	}
	s.shared.Log.Info("ran the pre-flight script", "host", s.host.ID, "output", e.quoteOutput())
	return nil
}
