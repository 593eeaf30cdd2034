package native

import (
	"net"
	"syscall"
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
