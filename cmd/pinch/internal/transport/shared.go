package transport

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"pinch/cmd/pinch/internal/transport/executors"
	"pinch/internal/lang/value"
)

// maxUploads bounds the memory that uploads in flight take.
const maxUploads = 32

// Settings are those of the master's that say how hosts are reached.
type Settings struct {
	// Transport is native or openssh. Unset, it is native, with ssh standing in where that cannot serve.
	Transport string `setting:"ssh_transport"`
	Strict    bool   `setting:"strict"`

	ConfigFile  string      `setting:"ssh_config_file"`
	Roster      value.Value `setting:"roster"`
	RosterFiles []string    `setting:"roster_file"`

	AskPassword bool   `setting:"ssh_askpass"`
	DeployKey   bool   `setting:"ssh_key_deploy"`
	UseHomeKey  bool   `setting:"ssh_use_home_key"`
	PKIDir      string `setting:"pki_dir"`

	NoHostKeys     bool   `setting:"no_host_keys"`
	AcceptNewHosts bool   `setting:"ignore_host_keys"`
	KnownHostsFile string `setting:"known_hosts_file"`

	Keepalive         bool        `setting:"ssh_keepalive" default:"true"`
	KeepaliveInterval value.Value `setting:"ssh_keepalive_interval" default:"15"`
	KeepaliveCountMax value.Value `setting:"ssh_keepalive_count_max" default:"3"`

	Wipe           bool `setting:"ssh_wipe"`
	RandomWorkDir  bool `setting:"rand_thin_dir"`
	ResendExecutor bool `setting:"regen_thin"`
	ForcePreFlight bool `setting:"ssh_run_pre_flight"`
}

// Options are what a run gives to all its transports.
type Options struct {
	Settings Settings
	// Prompt asks the user. It is nil when nobody can answer; see TerminalPrompt.
	Prompt Prompt
	// Log may be nil.
	Log *slog.Logger
	// Executors replaces executors.Load.
	Executors func() (*executors.Set, error)
}

// Shared is what the hosts of a run have in common, whatever their transport. It is safe for concurrent use.
type Shared struct {
	Options
	uploads     chan struct{}
	prompting   sync.Mutex
	warned      sync.Map
	randomNames sync.Map

	mu      sync.Mutex
	closers []func()
}

// NewShared begins a run.
func NewShared(options Options) *Shared {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	if options.Executors == nil {
		options.Executors = executors.Load
	}
	options.Executors = sync.OnceValues(options.Executors)
	return &Shared{Options: options, uploads: make(chan struct{}, maxUploads)}
}

// randomName is the same for a host all through a run, so that a job finds its work folder again after a reboot.
func (s *Shared) randomName(id string) string {
	name, _ := s.randomNames.LoadOrStore(id, strings.ToLower(newNonce()))
	return name.(string)
}

// LogDuration logs how long a stage of reaching a host lasted.
func (s *Shared) LogDuration(host string, stage Stage, since time.Time) {
	s.Log.Debug(fmt.Sprintf("%s: %s took %s", host, stage, time.Since(since).Round(10*time.Microsecond)))
}

// Warn logs each message once, however many hosts it applies to.
func (s *Shared) Warn(message string) {
	if _, seen := s.warned.LoadOrStore(message, true); !seen {
		s.Log.Warn(message)
	}
}

// AtClose has Close call release.
func (s *Shared) AtClose(release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, release)
}

// Close ends what the transports kept for the run, such as connections to bastions and agents.
func (s *Shared) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, release := range s.closers {
		release()
	}
	s.closers = nil
	return nil
}
