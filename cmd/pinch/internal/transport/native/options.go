package native

import (
	"fmt"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/transport"
	"pinch/internal/base/suggest"
	"pinch/internal/platform/sshconfig"
)

// The options of ssh_config, by what Go's client does with them.
const (
	// honoured options work as in ssh.
	honoured = `AddressFamily BatchMode BindAddress CanonicalDomains CanonicalizeHostname CanonicalizeMaxDots
		CASignatureAlgorithms CertificateFile ChallengeResponseAuthentication Ciphers ConnectTimeout ForwardAgent
		GlobalKnownHostsFile HashKnownHosts HostKeyAlgorithms HostKeyAlias HostName IdentitiesOnly IdentityAgent
		IdentityFile IgnoreUnknown KbdInteractiveAuthentication KexAlgorithms MACs NoHostAuthenticationForLocalhost
		PasswordAuthentication Port PreferredAuthentications ProxyCommand ProxyJump PubkeyAcceptedAlgorithms
		PubkeyAcceptedKeyTypes PubkeyAuthentication RefuseConnection RemoteForward RequiredRSASize RSAMinSize SendEnv
		ServerAliveCountMax ServerAliveInterval SetEnv StrictHostKeyChecking Tag User UserKnownHostsFile`
	// irrelevant options concern ssh's terminal, its logging, or the obsolete protocol.
	irrelevant = `Cipher CompressionLevel EnableEscapeCommandline EscapeChar FingerprintHash LogLevel LogVerbose
		NumberOfPasswordPrompts ObscureKeystrokeTiming Protocol RhostsRSAAuthentication RSAAuthentication SyslogFacility
		TCPKeepAlive KeepAlive UseKeychain UsePrivilegedPort UseRoaming VersionAddendum VisualHostKey WarnWeakCrypto XAuthLocation`
	// skipped options add something that a job does without, and leaving them out weakens nothing.
	skipped = `AddKeysToAgent CanonicalizeFallbackLocal CanonicalizePermittedCNAMEs ChannelTimeout ClearAllForwardings
		Compression ConnectionAttempts ControlMaster ControlPath ControlPersist DynamicForward EnableSSHKeysign
		ExitOnForwardFailure ForkAfterAuthentication ForwardX11 ForwardX11Timeout ForwardX11Trusted GatewayPorts
		GSSAPIAuthentication GSSAPIClientIdentity GSSAPIDelegateCredentials GSSAPIKexAlgorithms GSSAPIKeyExchange
		GSSAPIRenewalForcesRekey GSSAPIServerIdentity GSSAPITrustDNS HostbasedAcceptedAlgorithms HostbasedAuthentication
		HostbasedKeyTypes IPQoS KbdInteractiveDevices LocalCommand LocalForward PermitLocalCommand PKCS11Provider RekeyLimit
		RemoteCommand RequestTTY SecurityKeyProvider SessionType StdinNull StreamLocalBindMask StreamLocalBindUnlink Tunnel
		TunnelDevice UpdateHostKeys VerifyHostKeyDNS`
	// refused options restrict whom we trust or how we reach them, so going on without them would be unsafe.
	refused = `BindInterface CheckHostIP KnownHostsCommand PermitRemoteOpen ProxyUseFdpass RevokedHostKeys`
)

const hintOpenSSH = "--transport=openssh runs the job through the system's ssh"

var optionKinds = func() map[string]string {
	kinds := map[string]string{}
	for _, kind := range []string{honoured, irrelevant, skipped, refused} {
		for name := range strings.FieldsSeq(kind) {
			kinds[strings.ToLower(name)] = kind
		}
	}
	return kinds
}()

// optionValues lists what the options that guard something may be set to.
var optionValues = map[string]string{
	"stricthostkeychecking": "yes true no false off ask accept-new", "addressfamily": "any inet inet6",
	"identitiesonly": yesOrNo, "passwordauthentication": yesOrNo, "kbdinteractiveauthentication": yesOrNo,
	"batchmode": yesOrNo, "hashknownhosts": yesOrNo, "pubkeyauthentication": yesOrNo + " unbound",
}

const yesOrNo = "yes true no false"

func (t *Transport) checkOptions(s *sshconfig.Settings) error {
	for _, o := range s.Options {
		setting := strings.ToLower(o.Args[0])
		off := slices.Contains([]string{"no", "false", "none", "any"}, setting)
		// Stock files switch GSSAPI on for every host; asking for it by name is another matter.
		asked := o.Origin == "ssh_options" && !off
		isLogin := slices.Contains([]string{"gssapiauthentication", "gssapikeyexchange", "hostbasedauthentication", "pkcs11provider", "securitykeyprovider"}, o.Key)
		kind, allowed := optionKinds[o.Key], strings.Fields(optionValues[o.Key])
		switch {
		case o.Key == "refuseconnection":
			return &transport.Error{Stage: transport.StageConfig, Err: fmt.Errorf("%s: RefuseConnection: %s", o.Origin, strings.Join(o.Args, " "))}
		case o.Key == "pubkeyauthentication" && setting == "host-bound":
			return &transport.Error{Stage: transport.StageConfig, Err: fmt.Errorf("%s: %s host-bound affects security and is not supported", o.Origin, o.Name), Hint: hintOpenSSH, Unsupported: true}
		case len(allowed) > 0 && !slices.Contains(allowed, setting):
			return &transport.Error{Stage: transport.StageConfig, Err: fmt.Errorf("%s: %s cannot be %q; it is one of %s", o.Origin, o.Name, o.Args[0], strings.Join(allowed, ", "))}
		case kind == refused && !off, asked && isLogin:
			return &transport.Error{Stage: transport.StageConfig, Err: fmt.Errorf("%s: %s affects security and is not supported", o.Origin, o.Name), Hint: hintOpenSSH, Unsupported: true}
		case kind == skipped && asked:
			t.shared.Warn(fmt.Sprintf("the SSH option %s has no effect; %s", o.Name, hintOpenSSH))
		case kind == "" && !sshconfig.MatchList(strings.Split(strings.ToLower(s.Get("ignoreunknown")), ","), o.Key):
			names := strings.FieldsSeq(honoured + " " + skipped + " " + refused)
			// What is like no option of ours may be a vendor's, or a newer one.
			hint := suggest.Hint(o.Name, names)
			return &transport.Error{Stage: transport.StageConfig, Err: fmt.Errorf("%s: unknown SSH option %s%s", o.Origin, o.Name, hint), Unsupported: hint == ""}
		}
	}
	return nil
}
