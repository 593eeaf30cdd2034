// Package startup holds both ends of starting an executor: the commands that
// the controller sends, and what the executor does before the tunnel opens.
//
// The target announces each stage with a line "<NONCE:WORD TEXT". The nonce is
// new for each session, and all other output is noise from banners and shell
// start-up files. The tunnel begins after the line whose word is Ready.
//
// The controller's half only builds text. The executor's half makes, locks, fills and wipes
// the work folder, sets the umask and the current folder, and takes over the standard streams.
package startup

import (
	"fmt"
	"strconv"
	"strings"
)

// The words of the announcements.
const (
	Shell         = "shell"    // Our script runs, so sudo has let it through.
	Doas          = "doas"     // doas is about to run; the next prompt is its own.
	Su            = "su"       // su is about to run.
	Became        = "became"   // su has let the command through.
	Found         = "found"    // An executor is there and is being started.
	Skip          = "skip"     // A folder cannot be used; the text says which and why.
	System        = "system"   // The text is what `uname -sm` prints.
	Gzip          = "gzip"     // The target can unpack gzip.
	NoMkdir       = "bare"     // The target has no mkdir, so SFTP must make the folder.
	PreFlightDone = "flown"    // The pre-flight script has run here before.
	Folder        = "folder"   // The text is a checked work folder that lacks the executor.
	Send          = "send"     // The target waits for the upload on its standard input.
	Extra         = "extra"    // The executor waits for the extra files on its standard input.
	Progress      = "progress" // The text is how much of an upload has arrived. It may repeat.
	NoFolder      = "nofolder" // What follows is Refused, and for want of a usable work folder.
	Refused       = "refused"  // The executor cannot go on; the text says why.
	HasJob        = "job"      // The executor has opened the sealed job.
	NoKey         = "nokey"    // It could not, and reads the key after Ready.
	Ready         = "ready"    // The tunnel follows; the text is the work folder.
)

const (
	// BinFolder is the part of a work folder that holds executors and uploads.
	BinFolder = "bin"
	// TempSuffix ends the name of every upload that is not yet in place.
	TempSuffix = ".tmp"
	// GzipPrefix starts the name of an executor that is not yet unpacked.
	GzipPrefix = "gzip-"

	programPrefix = "pinch-executor-"
)

// Marker starts each announcement. It never appears whole in a command line, so
// a host that echoes our command announces nothing.
func Marker(nonce string) string { return "<" + nonce + ":" }

// SudoPrompt is what sudo prints when it wants the password.
func SudoPrompt(nonce string) string { return "[" + nonce + "%]" }

// ProgramName is the file name of an executor on a target. The executor reads
// its own hash and size back from it.
func ProgramName(sha256 string, size int64) string {
	return fmt.Sprintf("%s%s-%d", programPrefix, sha256, size)
}

// TempProgramName is the name that an executor has until it has checked itself.
func TempProgramName(nonce string) string { return programPrefix + nonce + TempSuffix }

// PreFlightName is the name of the pre-flight script while it runs.
func PreFlightName(nonce string) string { return "pre-flight-" + nonce + TempSuffix }

func parseProgramName(name string) (sha256 string, size int64, ok bool) {
	rest, ok := strings.CutPrefix(name, programPrefix)
	sha256, digits, _ := strings.Cut(rest, "-")
	size, err := strconv.ParseInt(digits, 10, 64)
	return sha256, size, ok && err == nil && len(sha256) == 64
}

// Settings are what an executor is told on its command line. Other users of the
// target can read that, so nothing here is secret.
type Settings struct {
	Nonce string
	// Folders are the work folders to try, in order. "~/" is the run-as user's home.
	Folders []string
	// Umask is octal, or empty to leave the mask alone.
	Umask string
	// Wipe removes the work folder at the end.
	Wipe bool
	// ExtraDigest identifies the set of extra files, if there is one.
	ExtraDigest string
	// Resident has the executor stay for several jobs.
	Resident bool
	// SealedJob is what Seal made, or empty.
	SealedJob string

	extraFile string // A bundle that came by SFTP.
	install   string // The name to take, for an executor that was just uploaded.
	cwd       string // Where the session began, before the script entered the folder.
}

// words are the settings that hold no white space, which a script can pass on unquoted.
func (s Settings) words() []string {
	words := []string{"nonce=" + s.Nonce}
	if s.Umask != "" {
		words = append(words, "umask="+s.Umask)
	}
	if s.Wipe {
		words = append(words, "wipe=yes")
	}
	if s.Resident {
		words = append(words, "resident=yes")
	}
	if s.ExtraDigest != "" {
		words = append(words, "extra="+s.ExtraDigest)
	}
	if s.SealedJob != "" {
		words = append(words, "job="+s.SealedJob)
	}
	return words
}

func parseSettings(args []string) (Settings, error) {
	var s Settings
	for _, arg := range args {
		switch key, text, _ := strings.Cut(arg, "="); key {
		case "nonce":
			s.Nonce = text
		case "dir":
			s.Folders = append(s.Folders, text)
		case "umask":
			s.Umask = text
		case "wipe":
			s.Wipe = true
		case "resident":
			s.Resident = true
		case "extra":
			s.ExtraDigest = text
		case "job":
			s.SealedJob = text
		case "extra-file":
			s.extraFile = text
		case "install":
			s.install = text
		case "cwd":
			s.cwd = text
		default:
			return s, fmt.Errorf("unknown argument %q: this program is started by `pinch ssh` of the same version", arg)
		}
	}
	if s.Nonce == "" || len(s.Folders) == 0 {
		return s, fmt.Errorf("this program is started by `pinch ssh`, not by hand")
	}
	return s, nil
}
