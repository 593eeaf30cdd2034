package native

import (
	"testing"

	"golang.org/x/crypto/ssh"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/route"
	"pinch/internal/dev/need"
	"pinch/internal/dev/testhost"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/roster"
)

// The other tests of this package are in package dial, which puts the transports together.

func TestPostQuantumExchange(t *testing.T) {
	if !need.Full() {
		t.Skip("runs under `make test-full`")
	}
	h := testhost.Start(t, testhost.Forky) // It has OpenSSH 10.
	shared := transport.NewShared(transport.Options{Settings: bind.Settings[transport.Settings](value.DictOf("ssh_config_file", "none"))})
	defer shared.Close()
	routes, err := route.NewPlanner(shared)
	if err != nil {
		t.Fatal(err)
	}
	for option, want := range map[string]string{"Compression=no": ssh.KeyExchangeMLKEM768X25519, "KexAlgorithms=-mlkem*": ssh.KeyExchangeCurve25519} {
		host := roster.Host{Host: "127.0.0.1", Port: h.Port, Priv: h.Key, SSHOptions: []string{"UserKnownHostsFile=" + h.KnownHosts, "IdentityAgent=none", option}}
		link, err := New(shared, routes).Connect(t.Context(), host)
		if err != nil {
			t.Fatal(err)
		}
		if got := link.(*client).conn.Conn.(ssh.AlgorithmsConnMetadata).Algorithms().KeyExchange; got != want {
			t.Errorf("with %s the exchange is %s, want %s", option, got, want)
		}
		link.Close(nil)
	}
}
