package packager

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pinch/executor/internal/system/proc"
)

// gateHook is run by apt when it has solved and downloaded a transaction, and before it starts dpkg. It hands over the
// list of actions, and waits for a verdict. So the transaction is its own simulation, which saves a call of apt-get and
// shows the package files too. Each FIFO is first opened for writing, so that the hook fails instead of blocking if we are gone.
const gateHook = gateProgram + ` >"$PINCH_GATE/actions" && exec 3<>"$PINCH_GATE/verdict" 4<"$PINCH_GATE/verdict" 3>&- &&` +
	` echo 1<>"$PINCH_GATE/news" && read verdict <&4 && test "$verdict" = go`

// gateProgram is the word under which apt keeps the hook's options. The quotes tell it from any hook of the host's.
const gateProgram = "'cat'"

// installGated is install, but dpkg starts only if allow agrees to the actions, which are in version 3 of apt's format for hooks.
func (a *apt) installGated(ctx context.Context, items []Item, have Inventory, o Options, allow func(actions string) bool) error {
	dir, err := os.MkdirTemp(a.Host.WorkDir, "gate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	news, err := openFIFO(filepath.Join(dir, "news"))
	if err != nil {
		return err
	}
	defer news.Close()
	verdict, err := openFIFO(filepath.Join(dir, "verdict"))
	if err != nil {
		return err
	}
	defer verdict.Close()

	o.Env = append(slices.Clone(o.Env), "PINCH_GATE="+dir)
	o.aptArgs = []string{"-o", "DPkg::Pre-Install-Pkgs::=" + gateHook, "-o", "DPkg::Tools::Options::" + gateProgram + "::Version=3"}
	ended := make(chan error, 1)
	go func() {
		ended <- a.install(ctx, items, have, o)
		news.Close() // It ends the loop below.
	}()
	for {
		if _, err := news.Read(make([]byte, 1)); err != nil {
			return <-ended
		}
		answer := "no\n"
		if actions, err := os.ReadFile(filepath.Join(dir, "actions")); err == nil && allow(string(actions)) {
			answer = "go\n"
		}
		if _, err := verdict.WriteString(answer); err != nil {
			verdict.Close() // The hook takes that for a no.
		}
	}
}

func openFIFO(name string) (*os.File, error) {
	if err := unix.Mkfifo(name, 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(name, os.O_RDWR, 0)
}

// A proposal is a transaction that apt is about to carry out.
type proposal struct {
	arrivals map[string]arrival
	removals []string
	// wishes are the fields that apt follows beside the dependencies, such as Recommends.
	wishes []string
}

// An arrival is a package file in a proposal.
type arrival struct {
	Package
	// steers says that it may change what later transactions do, as a package that brings a repository does.
	steers bool
	// paths are those of its files, but for conffiles.
	paths []string
}

// steeringWords are in the paths or the scripts of a package that steers.
var steeringWords = []string{
	"etc/apt", "sources.list", "apt-config", "apt-key", "apt-mark", "add-apt-repository", "share/keyrings",
	"dpkg.cfg", "--add-architecture", "policy-rc.d", "debconf-set-selections",
}

// readProposal reads apt's settings, an empty line, and then for each action the name,
// three words on the old version, a comparison, three on the new one, and the file or what else is done.
func (a *apt) readProposal(ctx context.Context, actions string) (proposal, error) {
	p := proposal{arrivals: map[string]arrival{}}
	settings, list, _ := strings.Cut(actions, "\n\n")
	for _, line := range lines(strings.ToLower(settings)) {
		key, setting, _ := strings.Cut(line, "=")
		wish := map[string]string{"apt::install-recommends": "Recommends", "apt::install-suggests": "Suggests"}[key]
		if wish != "" && slices.Contains([]string{"1", "true", "yes", "on", "with", "enable"}, setting) {
			p.wishes = append(p.wishes, wish)
		}
	}
	for _, line := range lines(list) {
		words := strings.SplitN(line, " ", 9)
		if len(words) < 9 {
			return p, errors.New("apt's list of actions has an unknown format")
		}
		switch words[8] {
		case "**CONFIGURE**":
		case "**REMOVE**":
			p.removals = append(p.removals, a.normalize(words[0]+":"+words[2]))
		default:
			file, err := readArrival(ctx, words[8])
			if err != nil {
				return p, err
			}
			file.Name, file.Version = a.normalize(words[0]+":"+words[6]), words[5]
			p.arrivals[file.Name] = file
		}
	}
	return p, nil
}

// readArrival unpacks no more than it must: the control files list the paths, unless the package has no md5sums.
func readArrival(ctx context.Context, file string) (arrival, error) {
	var found arrival
	look := func(text string) {
		found.steers = found.steers || slices.ContainsFunc(steeringWords, func(word string) bool { return strings.Contains(text, word) })
	}
	packed, err := proc.Output(ctx, "dpkg-deb", "--ctrl-tarfile", file)
	if err != nil {
		return found, err
	}
	archive, listsPaths := tar.NewReader(strings.NewReader(packed)), false
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return found, err
		}
		text, err := io.ReadAll(archive)
		if err != nil {
			return found, err
		}
		name := path.Base(header.Name)
		if name == "control" {
			found.record = string(text)
		} else {
			look(string(text))
		}
		if name == "md5sums" {
			listsPaths = true
			for _, line := range lines(string(text)) {
				_, file, _ := strings.Cut(line, "  ")
				found.paths = append(found.paths, file)
			}
		}
	}
	if !listsPaths {
		packed, err = proc.Output(ctx, "dpkg-deb", "--contents", file)
		look(packed)
		for _, line := range lines(packed) {
			if _, file, listed := strings.Cut(line, " ./"); listed && line[0] == '-' {
				found.paths = append(found.paths, file)
			}
		}
	}
	return found, err
}
