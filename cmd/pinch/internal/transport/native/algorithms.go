package native

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/platform/sshconfig"
)

// negotiation is what we offer: the post-quantum exchange as in ssh, then the quickest sound algorithms.
func negotiation(s *sshconfig.Settings) (config *ssh.ClientConfig, err error) {
	sound, legacy := ssh.SupportedAlgorithms(), ssh.InsecureAlgorithms()
	config = &ssh.ClientConfig{User: s.User()}
	for _, list := range []struct {
		to               *[]string
		key              string
		defaults, legacy []string
	}{
		{&config.KeyExchanges, "kexalgorithms", union([]string{ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeCurve25519, "curve25519-sha256@libssh.org"}, sound.KeyExchanges), legacy.KeyExchanges},
		{&config.Ciphers, "ciphers", union([]string{ssh.CipherAES128GCM}, sound.Ciphers), legacy.Ciphers},
		{&config.MACs, "macs", sound.MACs, legacy.MACs},
		{&config.HostKeyAlgorithms, "hostkeyalgorithms", union([]string{ssh.KeyAlgoED25519, ssh.CertAlgoED25519v01}, sound.HostKeys), legacy.HostKeys},
	} {
		if *list.to, err = algorithms(s.Option(list.key), list.defaults, list.legacy); err != nil {
			return nil, err
		}
	}
	return config, nil
}

// algorithms applies a list such as "a,b", "+a", "-a*" or "^a" to our defaults.
// legacy algorithms are used only when the list asks for them.
func algorithms(o sshconfig.Option, defaults, legacy []string) ([]string, error) {
	if len(o.Args) == 0 || o.Args[0] == "" {
		return defaults, nil
	}
	list := o.Args[0]
	var named []string
	for pattern := range strings.SplitSeq(strings.TrimLeft(list, "+-^"), ",") {
		for _, name := range slices.Concat(defaults, legacy) {
			if sshconfig.MatchList([]string{pattern}, name) {
				named = append(named, name)
			}
		}
	}
	switch list[0] {
	case '+':
		named = slices.Concat(defaults, named)
	case '^':
		named = slices.Concat(named, defaults)
	case '-':
		named = slices.DeleteFunc(slices.Clone(defaults), func(name string) bool { return slices.Contains(named, name) })
	}
	if len(named) == 0 {
		return nil, &transport.Error{Stage: transport.StageConfig, Err: fmt.Errorf("%s: %s leaves no algorithm that pinch has", o.Origin, o.Name), Hint: hintOpenSSH, Unsupported: true}
	}
	return union(named, nil), nil
}

// union joins the lists and drops repeats.
func union(best, rest []string) []string {
	var all []string
	for _, name := range slices.Concat(best, rest) {
		if !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}
