// Package wire is the protocol between the controller and an executor.
//
// It runs over any byte pipe, which yamux splits into streams. The controller
// opens one stream, sends the Job on it and reads Events until one holds the
// Result. An executor that got its Job as it started opens that stream itself.
// The executor opens a stream for each request that it makes of the
// controller: a listing, hashes, file contents, a push, or a call such as pillar.
//
// The controller does not trust the executor, so all that it decodes is bounded.
//
// It touches only the pipe that it is given.
package wire

import (
	"context"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"pinch/internal/base/role"
	"pinch/internal/lang/value"
)

// Protocol changes whenever a message does. An uploaded executor always matches
// its controller; one that was installed in advance may not.
const Protocol = 9

// Job is one function call for one host.
type Job struct {
	JID      string
	ID       string // The host's ID in the roster.
	Function string
	Args     value.Args
	Opts     *value.Dict // Salt's `opts`, as this host may see it.
	Grains   *value.Dict // From the roster or config; they win over the host's own.
	Saltenvs []string
	LogLevel slog.Level
	Role     role.Role
	Strict   bool // An unknown argument fails its state, instead of warning.
	Python   Python
	// AskBoot has the executor report its host's Boot before all else, unless it resumes, and again when it orders
	// the host down. A job without a Function does only the first.
	AskBoot bool
	// Resume, if set, is the result with which this job paused for a reboot. The job goes on from there.
	Resume *Result
	Review ReviewMode
	// Profile asks for Result.Renders.
	Profile bool
	// Stream asks for Event.Output, and Stdin has the job's command read PipeStdin.
	Stream, Stdin bool
	Ahead         Ahead
}

// Ahead answers what a state run is sure to ask first.
type Ahead struct {
	// NoPillar says that the pillar of the job's own environments is empty.
	NoPillar bool
	// Listing is the digest of that of Saltenv. An executor that has kept that listing need not ask for it.
	Saltenv, Listing string
}

// PipeStdin names the pipe on which the controller sends `true`, and then the command's input as content.
const PipeStdin = "stdin"

// Boot is one start of a host.
type Boot struct {
	ID string
	// Age is how long ago that was, and Starting says that its services are still coming up. Only a job without a Function tells these.
	Age      time.Duration
	Starting bool
}

// Reboot marks the result of a state run that has only paused: its host is about to go down.
type Reboot struct {
	// From is the ID of the boot that ends.
	From    string
	Timeout time.Duration
	// Tag is that of the state which waits. It stands among the results as a failure, until the run goes on.
	Tag string
	// Held is the rest of the run. The controller keeps it in memory, and does not read it.
	Held string
}

// Python is what a job is told of the Python that it may run. It is empty for a tree that has none.
type Python struct {
	// Plugins are the tree's own. Of two that claim a name, the earlier is asked first.
	Plugins []Plugin
	// HasPath says that python_path is set. LocalPath has its folders, for an executor on the controller's machine.
	HasPath   bool
	LocalPath []string
}

// Plugin is a module of Python, and what its text claims. That was read, and not run.
type Plugin struct {
	Kind, Name string
	// Path is its file in the answer to AskTree or, for one of python_path, its dotted name.
	Path string
	// Origin is what messages call its file, and Rival a saltenv whose other version of it is passed over.
	Origin, Rival string
	// Unreadable says why the controller cannot read it.
	Unreadable string
	// Modules are the names that it may go by. Unnamed says that __virtual__ may give yet another.
	Modules []string
	Unnamed bool
	// Functions are the names that it may define. Open says that there may be more.
	Functions []string
	Open      bool
	// Jinja is what it adds to templates, as "filter NAME", "test NAME" or "global NAME".
	Jinja []string
}

// PythonRequest is the argument of CallPython. All that an executor kept from earlier jobs is checked in one round trip.
type PythonRequest struct {
	Known  []KnownAnswer
	Wanted []string
}

// KnownAnswer stands for a PythonAnswer that the executor has.
type KnownAnswer struct{ Question, Digest string }

// PythonAnswer answers a question such as AskRuntime. CallPython gives those that are wanted or
// no longer as they are known, and those that are likely to be wanted next.
type PythonAnswer struct {
	Question string
	Folder   string
	Names    []string
	Plugins  []Plugin
	Files    []PythonFile
	// Error is why there is no answer. It fails only a job that needs one.
	Error string
}

// PythonFile is a file for the executor's cache of Python.
type PythonFile struct{ Path, Content string }

// Event is something that an executor reports. One field is set, or Started and its Function.
type Event struct {
	Log      *Log
	Boot     *Boot
	Started  string // Names the state that is now running.
	Function string // It is empty in the preview that comes before a plan is applied, whose states do not finish.
	Output   *Output
	Finished *StateResult
	Result   *Result
}

// Output is the next part of what a command prints. As an event, it keeps its place between its state's start and end.
type Output struct {
	// Command tells apart those that run at once.
	Command int
	Text    string
	Stderr  bool
	// End says that the command is over, and CutOff that it was stopped, maybe within a secret.
	End, CutOff bool
}

// Log is a line for the controller's log.
type Log struct {
	Level slog.Level
	Text  string
}

// StateResult is one finished state, sent at once so that it is known even if the job never ends.
type StateResult struct {
	Tag    string
	Result *value.Dict
}

// Result is the last message of a job. Without it, the job has failed.
type Result struct {
	Return    value.Value
	Retcode   int
	Reason    string      // Why Retcode is not 0, when Return does not say.
	Outputter string      // How Return is best shown; empty for the default.
	Grains    *value.Dict // Set when the job collected them.
	Previewed bool        // It is a state run that only previewed, for whatever reason.
	Reboot    *Reboot
	Renders   []Render
}

// Render is how long an SLS file or a top file took to render.
type Render struct {
	Saltenv, File string
	Duration      time.Duration
}

// Kind is what a name in the file server leads to.
type Kind uint8

// The kinds of Entry.
const (
	File       Kind = iota
	Dir             // Also a symlink to a folder.
	Dangling        // A symlink that leads nowhere.
	Outside         // A symlink that leads out of the roots, and is not followed.
	Unreadable      // A folder that the controller may not read.
)

// Entry is one name in a saltenv.
type Entry struct {
	Path   string // Relative, with slashes.
	Kind   Kind
	Size   int64
	Mode   uint32 // Unix permission bits.
	SHA256 string // In hex. Empty for a large file: ask Controller.Hashes.
	Link   string // What a symlink holds.
}

// SLSNames returns the sorted names of the SLS files among the entries. Salt has no name for one with a dot in its path.
func SLSNames(entries []Entry) []string {
	var names []string
	for _, e := range entries {
		name, isSLS := strings.CutSuffix(e.Path, ".sls")
		if isSLS && e.Kind == File && !strings.Contains(name, ".") {
			names = append(names, strings.ReplaceAll(strings.TrimSuffix(name, "/init"), "/", "."))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Controller is all that an executor can ask for.
type Controller interface {
	// List returns every entry of a saltenv, sorted by path. The caller must not change it.
	List(ctx context.Context, saltenv string) ([]Entry, error)
	// Hashes returns the SHA-256 of each file, or "" for one that cannot be read.
	Hashes(ctx context.Context, saltenv string, paths []string) ([]string, error)
	// Read gives the content of each file in turn, all in one round trip.
	Read(ctx context.Context, saltenv string, paths []string) (Contents, error)
	// Push stores content under path in this host's folder on the controller.
	Push(ctx context.Context, path string, content io.Reader) error
	// Call runs one of the functions whose work is on the controller.
	Call(ctx context.Context, function string, args value.Args) (value.Value, error)
}

// Contents is a sequence of files.
type Contents interface {
	// Next returns the next file, which must be read to its end before Next is
	// called again. If the file cannot be read, Read fails and the others are unharmed.
	Next() io.Reader
	Close() error
}

// The names of Controller.Call that are not functions for users.
const (
	CallPillar   = "_pillar"    // grains, saltenv, pillarenv, pillar -> the host's pillar
	CallMine     = "_mine"      // tgt, fun, tgt_type -> values by host
	CallPublish  = "_publish"   // tgt, fun, tgt_type, arg -> {ret, success} by host
	CallCABundle = "_ca_bundle" // -> the PEM text of the ca_bundle setting
	CallPython   = "_python"    // a PythonRequest -> a slice of PythonAnswer, both as the bytes of Marshal
	CallReview   = "_review"    // the bytes of a Review -> None, or for each state whether it may act in the real run
	CallTable    = "_table"     // a table, a key -> text, from data that is too large for an executor

	// The controller refuses these to a target. defaults is a list of one or none.
	CallSDB       = "_sdb"        // uri, strict, the caller's profile -> the value
	CallVaultRead = "_vault_read" // path, key, metadata, defaults -> the secret
	CallVaultList = "_vault_list" // path, keys_only, defaults -> the names

	// These two are for a tree in git, whose branches and tags may be hundreds of saltenvs.
	CallSaltenvsWith   = "_saltenvs_with"   // path -> the saltenvs that may have this file
	CallPythonSaltenvs = "_python_saltenvs" // -> the saltenvs whose Python is loaded
)

type operation uint8

const (
	opList operation = iota + 1
	opHashes
	opRead
	opPush
	opCall
	opPipe
)

type request struct {
	Op    operation
	Name  string   // The saltenv, the pushed path, the function or the pipe.
	Paths []string // For a listing, the digests of the parts that the executor has.
	Args  value.Args
}

type response struct {
	Error  string
	Parts  []listingPart
	More   bool // Another response follows with more parts.
	Hashes []string
	Value  value.Value
}
