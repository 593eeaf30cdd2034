package transport

import "pinch/internal/proto/startup"

// EarlyJob is a job that may go with the command that starts the executor, which saves a round trip.
// The executor then begins it before the controller has heard of it; see wire.Link.AwaitController.
type EarlyJob struct {
	// Key seals it, and has startup.KeyBytes. It must be the same for a host in each run, and known to no other host.
	Key []byte
	// Encode is called after the login. It may return nil, to have the job wait for the tunnel.
	Encode func() []byte
}

// sealEarlyJob passes over an executor that has no key from an earlier run, or a command line that is not for us to lengthen:
// sudoers may name a preinstalled executor's arguments, and su, a login shell and a roster's command take it quoted over again.
func (s *starter) sealEarlyJob(early *EarlyJob) {
	isRequoted := s.host.IsBehindCommand() || s.host.Sudo && (s.host.Su || s.host.SudoLogin)
	keepsNoKey := s.settings.Wipe || s.random != ""
	if early == nil || isRequoted || keepsNoKey || s.settings.Resident || s.host.Executor != "" {
		return
	}
	if job := early.Encode(); job != nil {
		s.settings.SealedJob = startup.Seal(early.Key, job)
	}
}

// HasJob implements wire.EarlyTunnel.
func (s *Session) HasJob() bool { return s.hasJob }
