package main

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"pinch/internal/dev/timed"

	"pinch/internal/dev/need"
	"pinch/internal/dev/sshserver"
	"pinch/internal/dev/testhost"
)

func TestPackageVersion(t *testing.T) {
	for version, want := range map[string]string{
		"1.2.3": "1.2.3", "1.2.3-4-gabc": "1.2.3+4.gabc", "1.2.3-rc1": "1.2.3~rc1", "1.2.3-dirty": "1.2.3+dirty", "12ab-dirty": "0.0.0+12ab.dirty",
	} {
		if got := packageVersion(version); got != want {
			t.Errorf("%s gave %s, want %s", version, got, want)
		}
	}
}

func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	command := timed.Command(30*time.Minute, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	command.Dir = dir
	command.Env = append(command.Environ(), "PINCH_EXECUTOR_DIR=", "MAKEFLAGS=")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// fromCheckout runs a script in a copy of the source, with an empty folder as $1.
// It deletes the copy, and returns that folder.
func fromCheckout(t *testing.T, script string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("this machine is the target, and executors exist only for Linux")
	}
	if !need.Full() {
		t.Skip("it compiles all from scratch; run make test-full")
	}
	need.Program(t, "make")
	checkout, prefix := t.TempDir(), t.TempDir()
	shell(t, "../../..", `for f in *; do case $f in bin|dist) ;; *) cp -R "$f" "$1";; esac; done; rm -rf "$1/internal/executors/embedded"`, checkout)
	shell(t, checkout, script, prefix)
	if err := os.RemoveAll(checkout); err != nil {
		t.Fatal(err)
	}
	return prefix
}

// applies runs the main job on this machine's own processor.
func applies(t *testing.T, pinch string) {
	t.Helper()
	server, err := sshserver.Start(sshserver.Options{Dir: filepath.Join(t.TempDir(), "web1")})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	appliesTo(t, pinch, server.Roster("web1"), strings.TrimSpace(shell(t, ".", "uname -m")))
}

// appliesTo runs the main job over SSH: a state with a template, filled from pillar, grains and a command.
func appliesTo(t *testing.T, pinch, roster, processor string) {
	t.Helper()
	dir := t.TempDir()
	shell(t, dir, `mkdir salt pillar
printf %s "$2" >roster
echo "{cachedir: $PWD/cache, file_roots: {base: [$PWD/salt]}, pillar_roots: {base: [$PWD/pillar]}}" >master
echo "base: {'*': [site]}" | tee salt/top.sls >pillar/top.sls
echo "word: hello" >pillar/site.sls
echo "{{ pillar.word }} {{ grains.id }} {{ grains.cpuarch }} {{ salt['cmd.run']('echo ran') }}" >salt/motd
echo "$PWD/motd: {file.managed: [source: 'salt://motd', template: jinja]}" >salt/site.sls
HOME=$PWD "$1" ssh -c . web1 state.apply`, pinch, roster)
	if got, err := os.ReadFile(filepath.Join(dir, "motd")); string(got) != "hello web1 "+processor+" ran\n" {
		t.Errorf("the job wrote %q, %v", got, err)
	}
}

func TestGoInstall(t *testing.T) {
	applies(t, filepath.Join(fromCheckout(t, `GOBIN=$1 go install -trimpath ./cmd/...`), "pinch"))
}

func TestMakeInstall(t *testing.T) {
	prefix := fromCheckout(t, `make install PREFIX="$1"; cp bin/executors/*-amd64 "$1/executor"; cp cmd/pinch/internal/transport/executors/embedded/*-amd64.gz "$1/executor.gz"`)
	for name, limit := range map[string]int64{"executor": 16_000_000, "executor.gz": 6_500_000} {
		if info, err := os.Stat(filepath.Join(prefix, name)); err != nil {
			t.Error(err)
		} else if info.Size() > limit {
			t.Errorf("%s has %d bytes, and may have %d", name, info.Size(), limit)
		}
	}
	applies(t, filepath.Join(prefix, "bin", "pinch"))
	shell(t, prefix, `cd share; grep -q 'PINCH CHECK' man/man1/pinch.1
for f in bash-completion/completions/pinch zsh/site-functions/_pinch fish/vendor_completions.d/pinch.fish; do grep -q __complete $f; done`)
}

func TestMakeDist(t *testing.T) {
	need.Program(t, "dpkg-deb")
	need.Program(t, "bsdtar")
	const build = `make dist VERSION=v1.2.3 SOURCE_DATE_EPOCH=1700000000; cp dist/* "$1"`
	dist, again := fromCheckout(t, build), fromCheckout(t, "umask 077; "+build)
	shell(t, dist, `sha256sum -c checksums.txt; diff checksums.txt "$1/checksums.txt"`, again)
	if names := strings.Fields(shell(t, dist, "ls")); len(names) != 9 {
		t.Errorf("want 4 archives, 4 packages and the checksums, got %s", names)
	}
	shell(t, dist, `for archive in *.tar.gz; do for arch in amd64 arm64 arm 386 ppc64le s390x riscv64; do
tar -xzOf $archive pinch | grep -ac "embedded/pinch-executor-linux-$arch.gz"; done; done`)
	shell(t, dist, `mkdir tar rpm; tar -C tar -xzf $1.tar.gz; dpkg-deb -x $1.deb deb; bsdtar -C rpm -xf $1.rpm`, "pinch_1.2.3_linux_"+runtime.GOARCH)
	for _, program := range []string{"tar/pinch", "deb/usr/bin/pinch", "rpm/usr/bin/pinch"} {
		applies(t, filepath.Join(dist, program))
	}
	for _, p := range []testhost.Processor{
		{QEMU: "aarch64", Uname: "aarch64", Machine: elf.EM_AARCH64, Order: binary.LittleEndian},
		{QEMU: "arm", Uname: "armv7l", Machine: elf.EM_ARM, Order: binary.LittleEndian},
		{QEMU: "ppc64le", Uname: "ppc64le", Machine: elf.EM_PPC64, Order: binary.LittleEndian},
		{QEMU: "s390x", Uname: "s390x", Machine: elf.EM_S390, Order: binary.BigEndian},
		{QEMU: "riscv64", Uname: "riscv64", Machine: elf.EM_RISCV, Order: binary.LittleEndian},
	} {
		t.Run(p.Uname, func(t *testing.T) {
			appliesTo(t, filepath.Join(dist, "tar/pinch"), testhost.StartEmulated(t, p).Roster("web1"), p.Uname)
		})
	}
	// qemu-i386 7.2 crashes any Go program that gets a signal, but an amd64 kernel runs 386 programs itself.
	t.Run("i686", func(t *testing.T) {
		if runtime.GOARCH != "amd64" {
			t.Skip("it needs an amd64 kernel")
		}
		server := testhost.StartSSHD(t, `ForceCommand [ "$SSH_ORIGINAL_COMMAND" = internal-sftp ] || setarch i686 sh -c "$SSH_ORIGINAL_COMMAND"`)
		appliesTo(t, filepath.Join(dist, "tar/pinch"), server.Roster("web1"), "i686")
		machine := shell(t, server.ThinDir(), `find . -type f -size +1M -exec od -An -j18 -N1 -tu1 {} +`)
		if strings.TrimSpace(machine) != strconv.Itoa(int(elf.EM_386)) {
			t.Errorf("the executor on the target is for ELF machine %q", machine)
		}
	})
}
