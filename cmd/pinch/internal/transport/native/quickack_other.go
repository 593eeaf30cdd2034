//go:build !linux

package transport

import "net"

func quickAck(net.Conn) func() { return nil }
