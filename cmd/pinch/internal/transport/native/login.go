package native

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"pinch/cmd/pinch/internal/transport"
	"pinch/cmd/pinch/internal/transport/route"
)

// login is one attempt to log in, and what it learns for the error message.
type login struct {
	*Transport
	route    *route.Route
	watchdog *transport.Watchdog
	banner   transport.Tail
	// turnedAway is the last connection on which the server said that it takes none.
	turnedAway *socket

	mu      sync.Mutex
	hostKey ssh.PublicKey // Set once it is trusted.

	untried      []ssh.Signer // The keys not yet offered, once keysListed.
	keysListed   bool
	allowed      []string // The methods that the server offers.
	offered      []string // Where the keys that we had came from.
	notes        []string // Why a key or a method could not be used.
	passwordSent bool
}

func (l *login) config() (*ssh.ClientConfig, error) {
	s := l.route.Settings
	config, err := negotiation(s)
	if err != nil {
		return nil, err
	}
	if list := s.Get("hostkeyalgorithms"); list == "" || strings.ContainsAny(list[:1], "+-") {
		host, _ := knownAs(l.route)
		config.HostKeyAlgorithms = l.knownHosts.Prefer(host, config.HostKeyAlgorithms)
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
	s := l.route.Settings
	for name := range strings.SplitSeq(cmp.Or(s.Get("preferredauthentications"), "publickey,keyboard-interactive,password"), ",") {
		exhausted := name != "publickey" && slices.Contains(state.TriedMethods, name)
		if !slices.Contains(state.AllowedMethods, name) || exhausted {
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
		case name == "password" && s.Bool("passwordauthentication", true) && l.hasUnsentPassword():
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
		l.untried, l.keysListed = l.signers(), true
	}
	if len(l.untried) == 0 {
		return nil
	}
	key := l.untried[0]
	l.untried = l.untried[1:]
	return key
}

// password is the roster's. --key-deploy may ask for one, once for the whole run.
func (l *login) password() string {
	mayAsk := l.shared.Settings.DeployKey && l.shared.Prompt != nil && !l.route.IsJump
	if l.route.Host.Passwd != "" || !mayAsk {
		return l.route.Host.Passwd
	}
	l.watchdog.Stop()
	defer l.watchdog.Restart()
	password, _ := l.deployPassword()
	return password
}

// hasUnsentPassword keeps a refused password from being sent twice: each try counts towards a lock-out.
func (l *login) hasUnsentPassword() bool { return !l.passwordSent && l.password() != "" }

// answer gives the password to the first question that asks for it, and leaves the others to the user.
func (l *login) answer(_, instruction string, questions []string, echo []bool) ([]string, error) {
	_, _ = l.banner.Write([]byte(instruction))
	answers := make([]string, len(questions))
	for i, question := range questions {
		lower := strings.ToLower(question)
		isCode := slices.ContainsFunc([]string{"code", "token", "otp", "one-time", "yubikey"}, func(word string) bool { return strings.Contains(lower, word) })
		wantsPassword := !echo[i] && !isCode
		if wantsPassword && l.hasUnsentPassword() {
			answers[i], l.passwordSent = l.password(), true
			continue
		}
		var err error
		if answers[i], err = l.ask(l.route.Host.ID+": "+question, echo[i]); err != nil {
			return nil, &transport.Error{Stage: transport.StageLogin, Err: fmt.Errorf("%s asks %q, and %w", l.route, strings.TrimSpace(question), err), Said: l.banner.String()}
		}
	}
	return answers, nil
}

// ask does not count the user's time against the host's timeout.
func (l *login) ask(question string, echo bool) (string, error) {
	if l.route.Settings.Bool("batchmode", false) {
		return "", errors.New("BatchMode forbids asking")
	}
	l.watchdog.Stop()
	defer l.watchdog.Restart()
	return l.shared.Ask(question, echo)
}

func (l *login) refusal(err error) *transport.Error {
	text := fmt.Sprintf("%s: Permission denied (%s)", l.route, strings.Join(l.allowed, ","))
	// The library has no type for the end of its methods.
	if !errors.Is(err, errLockedKey) && !strings.Contains(err.Error(), "ssh: unable to authenticate") {
		text += ": " + strings.TrimPrefix(err.Error(), "ssh: handshake failed: ")
	}
	tried := slices.Clone(l.offered)
	if l.passwordSent {
		tried = append(tried, "the password")
	}
	if len(tried) > 0 {
		text += "; tried " + strings.Join(tried, ", ")
	}
	notes, s := l.notes, l.route.Settings
	if !s.Bool("pubkeyauthentication", true) {
		notes = append(notes, fmt.Sprintf("no key was offered: PubkeyAuthentication is off (%s)", s.Option("pubkeyauthentication").Origin))
	} else if o := s.Option("preferredauthentications"); o.Key != "" && !strings.Contains(o.Text, "publickey") {
		notes = append(notes, fmt.Sprintf("no key was offered: %s (%s) lacks publickey", o.Name, o.Origin))
	}
	fault := &transport.Error{Stage: transport.StageLogin, Err: errors.New(strings.Join(append([]string{text}, notes...), "; ")), Said: l.banner.String()}
	fault.WrongPassword = l.passwordSent && !transport.IsClosedForNow(fault.Said)
	takes := func(method string) bool { return slices.Contains(l.allowed, method) }
	switch {
	case strings.Contains(err.Error(), "Too many authentication failures"): // The words are the server's.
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
