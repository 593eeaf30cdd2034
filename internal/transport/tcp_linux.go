package transport

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// quickAck returns what to call before each read. sshd writes small packets under
// Nagle's rule, so a delayed ACK stalls it for 40 ms, and Linux keeps clearing the option.
func quickAck(conn net.Conn) func() {
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		return nil
	}
	set := func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) }
	return func() { _ = raw.Control(set) }
}

// keepQueueShort limits what waits unsent in the kernel. Hosts share a bastion's
// connection, and on a slow link one's upload would hold back the others' logins.
func keepQueueShort(conn net.Conn) {
	if raw, err := conn.(*net.TCPConn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 64<<10) })
	}
}
