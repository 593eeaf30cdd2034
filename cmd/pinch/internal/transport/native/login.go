package transport

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"
)

// login is one attempt to log in, and what it learns for the error message.
type login struct {
	dialer   *Dialer
	route    *route
	watchdog *watchdog
	banner   tail
	// turnedAway is the last connection on which the server said that it takes none.
	turnedAway *socket

	mu      sync.Mutex
	hostKey ssh.PublicKey // Set once it is trusted.

	keys         []ssh.Signer // Those not yet offered, once keysListed.
	keysListed   bool
	allowed      []string // The methods that the server offers.
	offered      []string // Where the keys that we had came from.
	notes        []string // Why a key or a method could not be used.
	passwordSent bool
}

func (l *login) config() (*ssh.ClientConfig, error) {
	s := l.route.settings
	config, err := negotiation(s)
	if err != nil {
		return nil, err
	}
	if list := s.Get("hostkeyalgorithms"); list == "" || strings.ContainsAny(list[:1], "+-") {
		host, _ := l.route.knownAs()
		config.HostKeyAlgorithms = l.dialer.knownHosts.Prefer(host, config.HostKeyAlgorithms)
	}
	config.HostKeyCallback = l.checkHostKey
	config.BannerCallback = func(text string) error {
		_, err := l.banner.Write([]byte(text))
		return err
	}
	config.AuthCallback = l.nextMethod
	return config, nil
}

// nextMethod picks a method that both sides allow and that has not failed.
func (l *login) nextMethod(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	l.allowed = state.AllowedMethods
	s := l.route.settings
	for name := range strings.SplitSeq(cmp.Or(s.Get("preferredauthentications"), "publickey,keyboard-interactive,password"), ",") {
		if !slices.Contains(state.AllowedMethods, name) || name != "publickey" && slices.Contains(state.TriedMethods, name) {
			continue
		}
		switch {
		case name == "publickey" && s.Bool("pubkeyauthentication", true):
			if key := l.nextKey(); key != nil {
				return ssh.PublicKeys(key), nil
			}
		case name == "keyboard-interactive" && s.Bool("kbdinteractiveauthentication", s.Bool("challengeresponseauthentication", true)):
			if l.password() != "" || len(state.PartialSuccessMethods) > 0 {
				return ssh.KeyboardInteractive(l.answer), nil
			}
		// A refused password is not sent twice: each try counts towards a lock-out.
		case name == "password" && s.Bool("passwordauthentication", true) && !l.passwordSent && l.password() != "":
			l.passwordSent = true
			return ssh.Password(l.password()), nil
		}
	}
	return nil, nil
}

// nextKey hands the keys out one by one. Given them all, the library would
// give up at the first that cannot sign, where ssh goes on to the next.
func (l *login) nextKey() ssh.Signer {
	if !l.keysListed {
		l.keys, l.keysListed = l.signers(), true
	}
	if len(l.keys) == 0 {
		return nil
	}
	key := l.keys[0]
	l.keys = l.keys[1:]
	return key
}

// password is the roster's. --key-deploy may ask for one, once for the whole run.
func (l *login) password() string {
	if l.route.host.Passwd != "" || !l.dialer.flag("ssh_key_deploy") || l.dialer.Prompt == nil || l.route.isJump {
		return l.route.host.Passwd
	}
	l.watchdog.stop()
	defer l.watchdog.restart()
	password, _ := l.dialer.files.get("password", func() (string, error) { return l.dialer.ask("Password to deploy the key with: ", false) })
	return password
}

// answer gives the password to the first question that asks for it, and leaves the others to the user.
func (l *login) answer(_, instruction string, questions []string, echo []bool) ([]string, error) {
	_, _ = l.banner.Write([]byte(instruction))
	answers := make([]string, len(questions))
	for i, question := range questions {
		lower := strings.ToLower(question)
		isCode := slices.ContainsFunc([]string{"code", "token", "otp", "one-time", "yubikey"}, func(word string) bool { return strings.Contains(lower, word) })
		if !echo[i] && !isCode && !l.passwordSent && l.password() != "" {
			answers[i], l.passwordSent = l.password(), true
			continue
		}
		var err error
		if answers[i], err = l.ask(l.route.host.ID+": "+question, echo[i]); err != nil {
			return nil, &Error{Stage: StageLogin, Err: fmt.Errorf("%s asks %q, and %w", l.route, strings.TrimSpace(question), err), Said: l.banner.String()}
		}
	}
	return answers, nil
}

// ask does not count the user's time against the host's timeout.
func (l *login) ask(question string, echo bool) (string, error) {
	if l.route.settings.Bool("batchmode", false) {
		return "", errors.New("BatchMode forbids asking")
	}
	l.watchdog.stop()
	defer l.watchdog.restart()
	return l.dialer.ask(question, echo)
}

func (l *login) refusal(err error) *Error {
	text := fmt.Sprintf("%s: Permission denied (%s)", l.route, strings.Join(l.allowed, ","))
	if !strings.Contains(err.Error(), "unable to authenticate") {
		text += ": " + strings.TrimPrefix(err.Error(), "ssh: handshake failed: ")
	}
	tried := slices.Clone(l.offered)
	if l.passwordSent {
		tried = append(tried, "the password")
	}
	if len(tried) > 0 {
		text += "; tried " + strings.Join(tried, ", ")
	}
	notes := l.notes
	if s := l.route.settings; !s.Bool("pubkeyauthentication", true) {
		notes = append(notes, fmt.Sprintf("no key was offered: PubkeyAuthentication is off (%s)", s.Option("pubkeyauthentication").Origin))
	} else if o := s.Option("preferredauthentications"); o.Key != "" && !strings.Contains(o.Text, "publickey") {
		notes = append(notes, fmt.Sprintf("no key was offered: %s (%s) lacks publickey", o.Name, o.Origin))
	}
	fault := &Error{Stage: StageLogin, Err: errors.New(strings.Join(append([]string{text}, notes...), "; ")), Said: l.banner.String()}
	takes := func(method string) bool { return slices.Contains(l.allowed, method) }
	switch {
	case strings.Contains(err.Error(), "Too many authentication failures"):
		fault.Hint = "name the right key in `priv`, and set `identities_only: True`"
	case l.passwordSent:
		fault.Hint = "check `user` and `passwd` in the roster"
	case takes("password") || takes("keyboard-interactive"):
		fault.Hint = "check `user` and `priv` in the roster, or log in by password with `passwd` or --askpass; --key-deploy then installs a key"
	case takes("publickey"):
		fault.Hint = "check `user` and `priv` in the roster, and the user's authorized_keys"
	default:
		fault.Hint = hintOpenSSH
	}
	return fault
}
