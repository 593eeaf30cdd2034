package native

import (
	"errors"
	"io"
	"net"
	"strings"
)

// forward makes the target listen on args[0], and relays to args[1] from here.
func (c *client) forward(args []string) error {
	if len(args) != 2 || strings.Contains(args[0]+args[1], "/") {
		return errors.New("only `[address:]port host:port` is supported")
	}
	listen := args[0]
	if !strings.Contains(listen, ":") {
		listen = "127.0.0.1:" + listen
	}
	listener, err := c.conn.Listen("tcp", listen)
	if err != nil {
		return err
	}
	go func() {
		for {
			remote, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				if local, err := new(net.Dialer).DialContext(c.Alive, "tcp", args[1]); err == nil {
					splice(remote, local)
				}
				_ = remote.Close()
			}()
		}
	}()
	return nil
}

// splice copies both ways until both ends have finished.
func splice(a, b net.Conn) {
	defer a.Close()
	defer b.Close()
	oneWay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}
	done := make(chan struct{})
	go func() {
		oneWay(a, b)
		close(done)
	}()
	oneWay(b, a)
	<-done
}
