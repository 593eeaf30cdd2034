package native

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/native/hostkey"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/internal/platform/address"
	"pinch/internal/platform/homedir"
	"pinch/internal/platform/sshconfig"
)

// knownAs returns the server's name in known_hosts, and the user's own files.
func knownAs(r *route.Route) (host hostkey.Server, own []string) {
	paths := func(key string, defaults ...string) []string {
		if r.Settings.Get(key) != "" {
			return r.Settings.Paths(key)
		}
		return defaults
	}
	own = paths("userknownhostsfile", homedir.ExpandLikeSSH("~/.ssh/known_hosts"), homedir.ExpandLikeSSH("~/.ssh/known_hosts2"))
	host = hostkey.Server{Name: r.Settings.HostName(), Port: r.Port}
	if alias := r.Settings.Get("hostkeyalias"); alias != "" {
		host = hostkey.Server{Name: alias}
	}
	host.Files = slices.Concat(own, paths("globalknownhostsfile", "/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"))
	return host, own
}

// checkHostKey runs at the first key exchange, and again at each later one.
func (l *login) checkHostKey(_ string, _ net.Addr, key ssh.PublicKey) error {
	l.mu.Lock()
	accepted := l.hostKey
	l.mu.Unlock()
	if accepted != nil {
		if !bytes.Equal(accepted.Marshal(), key.Marshal()) {
			return errors.New("the host key changed during the connection")
		}
		return nil
	}
	if err := l.trust(key); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hostKey = key
	return nil
}

func (l *login) trust(key ssh.PublicKey) error {
	settings := l.route.Settings
	host, own := knownAs(l.route)
	addr, _ := address.Parse(settings.HostName())
	isLocal := addr.IsLoopback() || settings.HostName() == "localhost"
	isExempt := isLocal && settings.Bool("nohostauthenticationforlocalhost", false)
	if l.shared.Settings.NoHostKeys || isExempt {
		return nil
	}
	shown := fmt.Sprintf("the %s key of %s, %s,", hostkey.Plain(key).Type(), host, ssh.FingerprintSHA256(hostkey.Plain(key)))
	err := checkStrength(settings, key)
	if err == nil {
		err = l.knownHosts.Check(host, key)
	}
	if changed, ok := errors.AsType[*hostkey.ChangedError](err); ok {
		file := changed.Origin[:max(strings.LastIndexByte(changed.Origin, ':'), 0)]
		return &transport.Error{
			Stage: transport.StageHostKey, Err: fmt.Errorf("%s has changed: %w. Someone may be intercepting the connection", shown, err),
			Hint: fmt.Sprintf("if the host was reinstalled, remove the old key with `ssh-keygen -f '%s' -R '%s'`; -i accepts only new hosts", file, host),
		}
	}
	if err == nil {
		return nil
	}
	if !errors.Is(err, hostkey.ErrUnknown) {
		return &transport.Error{Stage: transport.StageHostKey, Err: fmt.Errorf("%s is refused: %w", shown, err)}
	}
	unknown := &transport.Error{
		Stage: transport.StageHostKey, Err: fmt.Errorf("%s is not in known_hosts", shown),
		Hint: "check the fingerprint, then run once with -i (--ignore-host-keys) to accept and record it",
	}
	switch strings.ToLower(settings.Get("stricthostkeychecking")) {
	case "yes", "true":
		return unknown
	case "", "ask":
		answer, err := l.ask(fmt.Sprintf("%s: %s is not known.\nTrust it (yes/no)? ", l.route.Host.ID, shown), true)
		agreed := slices.Contains([]string{"yes", "y"}, strings.ToLower(strings.TrimSpace(answer)))
		if err != nil || !agreed {
			return unknown
		}
	}
	// Another host of this run may have recorded the same server meanwhile.
	path := cmp.Or(cmp.Or(own...), os.DevNull)
	_, err = l.written.get("known "+path+host.String()+string(key.Marshal()), func() (string, error) {
		return "", l.knownHosts.Add(host, key, path, settings.Bool("hashknownhosts", false))
	})
	if err != nil {
		l.shared.Warn(fmt.Sprintf("the key of %s was accepted but not recorded: %v", host, err))
	}
	return nil
}

// checkStrength applies RequiredRSASize and CASignatureAlgorithms.
func checkStrength(s *sshconfig.Settings, key ssh.PublicKey) error {
	least := 1024
	for _, name := range []string{"rsaminsize", "requiredrsasize"} {
		if bits, err := strconv.Atoi(s.Get(name)); err == nil {
			least = max(least, bits)
		}
	}
	if plain, ok := hostkey.Plain(key).(ssh.CryptoPublicKey); ok {
		if rsaKey, ok := plain.CryptoPublicKey().(*rsa.PublicKey); ok && rsaKey.N.BitLen() < least {
			return fmt.Errorf("it has %d bits, and RequiredRSASize is %d", rsaKey.N.BitLen(), least)
		}
	}
	if cert, ok := key.(*ssh.Certificate); ok {
		allowed, err := algorithms(s.Option("casignaturealgorithms"), ssh.SupportedAlgorithms().PublicKeyAuths, ssh.InsecureAlgorithms().PublicKeyAuths)
		if err != nil || !slices.Contains(allowed, cert.Signature.Format) {
			return fmt.Errorf("its certificate is signed with %s, which CASignatureAlgorithms does not allow", cert.Signature.Format)
		}
	}
	return nil
}
