package testhost

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"testing"

	"pinch/internal/dev/need"
)

// Processor is one that qemu emulates.
type Processor struct {
	// QEMU is qemu's name for it, and Uname what `uname -m` prints there.
	QEMU, Uname string
	Machine     elf.Machine
	Order       binary.AppendByteOrder
}

// The emulator is registered in a user namespace of the session's own, so this machine is not changed.
const emulate = `#!/bin/sh
[ "$SSH_ORIGINAL_COMMAND" != internal-sftp ] || exit
exec unshare -Urm sh -ec 'mount -t binfmt_misc none "$0/binfmt"; cat "$0/rule" >"$0/binfmt/register"
PATH=$0/bin:$PATH; eval "$SSH_ORIGINAL_COMMAND"' "${0%/*}"
`

// StartEmulated starts a server, without SFTP, that claims to have the processor and runs its programs under qemu.
func StartEmulated(t testing.TB, p Processor) *SSHD {
	t.Helper()
	qemu := need.Program(t, "qemu-"+p.QEMU+"-static")
	s := StartSSHD(t, "ForceCommand $DIR/emulate")
	must(t, os.Mkdir(s.Dir+"/binfmt", 0o700))
	must(t, os.Mkdir(s.Dir+"/bin", 0o700))
	// An ELF header names its machine at offset 18.
	machine := p.Order.AppendUint16(nil, uint16(p.Machine))
	for name, text := range map[string]string{
		"emulate":   emulate,
		"rule":      fmt.Sprintf(`:%s:M:18:\x%02x\x%02x::%s:`, p.QEMU, machine[0], machine[1], qemu),
		"bin/uname": "#!/bin/sh\necho Linux " + p.Uname + "\n",
	} {
		must(t, os.WriteFile(s.Dir+"/"+name, []byte(text), 0o700))
	}
	return s
}
