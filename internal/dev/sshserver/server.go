// Package sshserver is a small SSH and SFTP server on loopback, for the demo and
// for tests. It needs no root, admits one key, and runs commands as the current user.
package sshserver

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"golang.org/x/crypto/ssh"
)

// Options configure a server.
type Options struct {
	// Dir receives the keys, and is the commands' home and working folder. It is made if missing.
	Dir string
	// Env adds to the commands' environment, which otherwise has only PATH, HOME and USER.
	Env []string
}

// Server is a running server.
type Server struct {
	// Addr is 127.0.0.1 and Port.
	Addr string
	Port int
	// KnownHostsLine gives the server's key, and KnownHosts is a file that holds it.
	KnownHostsLine, KnownHosts string
	// ClientKey is the file of the private key that may log in, under any user name.
	ClientKey string

	options  Options
	listener net.Listener
	closed   chan struct{}
	running  sync.WaitGroup
	logins   atomic.Int64
}

// WriteKey makes an ed25519 key pair at path and path.pub.
func WriteKey(path string) (ssh.Signer, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return nil, err
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		return nil, err
	}
	return signer, errors.Join(
		os.WriteFile(path, pem.EncodeToMemory(block), 0o600),
		os.WriteFile(path+".pub", ssh.MarshalAuthorizedKey(signer.PublicKey()), 0o644),
	)
}

// Start listens on a free loopback port, with fresh keys.
func Start(options Options) (*Server, error) {
	var err error
	if options.Dir, err = filepath.Abs(options.Dir); err != nil {
		return nil, err
	}
	keys := filepath.Join(options.Dir, ".ssh")
	if err := os.MkdirAll(keys, 0o700); err != nil {
		return nil, err
	}
	s := &Server{options: options, closed: make(chan struct{}), ClientKey: filepath.Join(keys, "client_key"), KnownHosts: filepath.Join(keys, "known_hosts")}
	hostKey, err := WriteKey(filepath.Join(keys, "host_key"))
	if err != nil {
		return nil, err
	}
	clientKey, err := WriteKey(s.ClientKey)
	if err != nil {
		return nil, err
	}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), clientKey.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	if s.listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	s.Addr, s.Port = s.listener.Addr().String(), s.listener.Addr().(*net.TCPAddr).Port
	s.KnownHostsLine = fmt.Sprintf("[127.0.0.1]:%d %s", s.Port, ssh.MarshalAuthorizedKey(hostKey.PublicKey()))
	if err := os.WriteFile(s.KnownHosts, []byte(s.KnownHostsLine), 0o600); err != nil {
		return nil, errors.Join(err, s.listener.Close())
	}
	s.running.Go(func() {
		for {
			conn, err := s.listener.Accept()
			if err != nil {
				return
			}
			s.running.Go(func() { s.serve(conn, config) })
		}
	})
	return s, nil
}

// Roster returns a flat roster's entry for the server, with a work folder inside Dir.
func (s *Server) Roster(id string) string {
	return fmt.Sprintf("%s:\n  host: 127.0.0.1\n  port: %d\n  priv: %q\n  thin_dir: %q\n  ssh_options: [%q]\n",
		id, s.Port, s.ClientKey, filepath.Join(s.options.Dir, "thin"), fmt.Sprintf("UserKnownHostsFile %q", s.KnownHosts))
}

// Logins counts the logins so far.
func (s *Server) Logins() int { return int(s.logins.Load()) }

// Close drops all connections, and waits for the commands that they started. Call it once.
func (s *Server) Close() error {
	close(s.closed)
	err := s.listener.Close()
	s.running.Wait()
	return err
}

func (s *Server) serve(conn net.Conn, config *ssh.ServerConfig) {
	served := make(chan struct{})
	defer close(served)
	go func() {
		select {
		case <-s.closed:
		case <-served:
		}
		_ = conn.Close()
	}()
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	s.logins.Add(1)
	go ssh.DiscardRequests(requests)
	for open := range channels {
		if open.ChannelType() != "session" {
			_ = open.Reject(ssh.Prohibited, "only sessions are served")
		} else if channel, requests, err := open.Accept(); err == nil {
			s.running.Go(func() { s.session(channel, requests) })
		}
	}
}
