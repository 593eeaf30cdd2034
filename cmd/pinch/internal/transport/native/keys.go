package native

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"

	"pinch/cmd/pinch/internal/transport/native/hostkey"
)

const agentSource = "the agent's keys"

// identity is a key file. signer is nil while it is encrypted, or when the file holds only a public key.
type identity struct {
	path   string
	pem    []byte
	public ssh.PublicKey
	signer ssh.Signer
	locked bool
	opened once[ssh.Signer] // By the passphrase that was tried.
}

func readPublic(path string) ssh.PublicKey {
	data, _ := os.ReadFile(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}

func readIdentity(path string) (*identity, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	id := &identity{path: path, pem: bytes.TrimPrefix(pem, []byte("\ufeff"))}
	if id.signer, err = ssh.ParsePrivateKey(id.pem); err == nil {
		id.public = id.signer.PublicKey()
		return id, nil
	}
	if missing, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		id.locked, id.public = true, missing.PublicKey
	}
	// The public half alone can still pick a key in the agent.
	for _, name := range []string{path + ".pub", path} {
		if id.public == nil {
			id.public = readPublic(name)
		}
	}
	if id.public == nil && !id.locked {
		return nil, fmt.Errorf("%s is not a private key that pinch can read (%w)%s", path, err, otherFormats)
	}
	return id, nil
}

// unlock decrypts the key with priv_passwd, or else asks, once for the whole run.
func (l *login) unlock(id *identity) (ssh.Signer, error) {
	l.watchdog.Stop()
	defer l.watchdog.Restart()
	given := l.route.Host.PrivPasswd
	return id.opened.get(given, func() (ssh.Signer, error) {
		passphrase, err := given, error(nil)
		if given == "" {
			if passphrase, err = l.ask(fmt.Sprintf("Passphrase for %s: ", id.path), false); err != nil {
				return nil, fmt.Errorf("%s is encrypted and %w: give priv_passwd, or add it to ssh-agent", id.path, err)
			}
		}
		signer, err := ssh.ParsePrivateKeyWithPassphrase(id.pem, []byte(passphrase))
		if err != nil {
			return nil, fmt.Errorf("the passphrase (priv_passwd) does not open %s: %w%s", id.path, err, formatAdvice(err))
		}
		return signer, nil
	})
}

// otherFormats is the way round a key file that only OpenSSH can read.
const otherFormats = "; add it to ssh-agent, or use --transport=openssh"

func formatAdvice(err error) string {
	if errors.Is(err, x509.IncorrectPasswordError) {
		return ""
	}
	return otherFormats
}

var errLockedKey = errors.New("the key is locked")

// lockedSigner asks for the passphrase only when a server accepts its key.
type lockedSigner struct {
	login *login
	id    *identity
}

func (s lockedSigner) PublicKey() ssh.PublicKey { return s.id.public }

func (s lockedSigner) Sign(random io.Reader, data []byte) (*ssh.Signature, error) {
	return s.SignWithAlgorithm(random, data, "")
}

func (s lockedSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	signer, err := s.login.unlock(s.id)
	if err != nil {
		s.login.notes = append(s.login.notes, err.Error())
		return nil, errLockedKey
	}
	return signer.(ssh.AlgorithmSigner).SignWithAlgorithm(random, data, algorithm)
}

// signers lists the keys to offer. The named ones come first: a server allows six tries.
func (l *login) signers() []ssh.Signer {
	inAgent := l.agentSigners()
	var signers []ssh.Signer
	add := func(signer ssh.Signer, source string) {
		allowed, err := l.restrict(signer)
		if err != nil {
			l.noteForbidden(signer.PublicKey(), source, err)
		} else if findKey(signers, allowed.PublicKey()) == nil {
			signers = append(signers, allowed)
			l.offered = union(l.offered, []string{source})
		}
	}
	addWithCertificates := func(signer ssh.Signer, source string, paths []string) {
		for _, path := range paths {
			cert, _ := l.keys.get(path, func() (*identity, error) { return &identity{public: readPublic(path)}, nil })
			if cert, ok := cert.certificate(); ok {
				if certified, err := ssh.NewCertSigner(cert, signer); err == nil {
					add(certified, path)
				}
			}
		}
		add(signer, source)
	}
	certificates := l.route.Settings.Paths("certificatefile")
	addFiles := func(paths []string, named bool) {
		for _, path := range paths {
			signer, err := l.fileSigner(path, inAgent)
			if err == nil {
				addWithCertificates(signer, path, append(certificates, path+"-cert.pub"))
			} else if named || !errors.Is(err, fs.ErrNotExist) {
				l.notes = append(l.notes, err.Error())
			}
		}
	}
	named, usual := l.routes.KeyFiles(l.route)
	addFiles(named, true)
	if !l.route.Settings.Bool("identitiesonly", false) {
		for _, signer := range inAgent {
			addWithCertificates(signer, agentSource, certificates)
		}
	}
	addFiles(usual, false)
	return signers
}

func (id *identity) certificate() (*ssh.Certificate, bool) {
	if id == nil {
		return nil, false
	}
	cert, ok := id.public.(*ssh.Certificate)
	return cert, ok
}

func findKey(signers []ssh.Signer, key ssh.PublicKey) ssh.Signer {
	for _, signer := range signers {
		if key != nil && bytes.Equal(signer.PublicKey().Marshal(), key.Marshal()) {
			return signer
		}
	}
	return nil
}

func (l *login) fileSigner(path string, inAgent []ssh.Signer) (ssh.Signer, error) {
	id, err := l.keys.get(path, func() (*identity, error) { return readIdentity(path) })
	switch {
	case err != nil:
		return nil, err
	case id.signer != nil:
		return id.signer, nil
	case findKey(inAgent, id.public) != nil:
		return findKey(inAgent, id.public), nil
	case id.public == nil && id.locked:
		return l.unlock(id)
	case id.public != nil && strings.HasPrefix(id.public.Type(), "sk-"):
		return nil, fmt.Errorf("%s is a FIDO key, which needs ssh-agent or --transport=openssh", path)
	case id.locked:
		return lockedSigner{l, id}, nil
	case strings.HasSuffix(path, ".pub"):
		return nil, fmt.Errorf("%s holds no private key that pinch can read, and the agent does not have it; for the private key, leave out .pub", path)
	}
	return nil, fmt.Errorf("%s holds no private key that pinch can read, and the agent does not have it%s", path, otherFormats)
}

// noteForbidden notes a key that is not offered. The one that the roster names is missed even if another works.
func (l *login) noteForbidden(key ssh.PublicKey, source string, why error) {
	if source == agentSource {
		source = "the agent's key " + ssh.FingerprintSHA256(key)
	}
	note := fmt.Sprintf("%s was not offered: %v", source, why)
	l.notes = union(l.notes, []string{note})
	if source == l.route.Host.Priv {
		l.shared.Warn(note)
	}
}

// restrict applies PubkeyAcceptedAlgorithms and RequiredRSASize. Its error says why they rule the key out.
func (l *login) restrict(signer ssh.Signer) (ssh.Signer, error) {
	s := l.route.Settings
	key, err := ssh.ParsePublicKey(signer.PublicKey().Marshal())
	if err == nil {
		err = checkStrength(s, hostkey.Plain(key))
	}
	if err != nil {
		return nil, err
	}
	option := s.Option("pubkeyacceptedalgorithms")
	if option.Key == "" {
		option = s.Option("pubkeyacceptedkeytypes")
	}
	chooser, ok := signer.(ssh.AlgorithmSigner)
	if option.Key == "" || !ok {
		return signer, nil
	}
	own := []string{hostkey.Plain(key).Type()}
	var legacy []string
	if own[0] == ssh.KeyAlgoRSA {
		own, legacy = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}, own
	}
	if _, isCert := key.(*ssh.Certificate); isCert {
		option.Args = []string{strings.ReplaceAll(option.Args[0], "-cert-v01@openssh.com", "")}
	}
	allowed, _ := algorithms(option, own, legacy)
	restricted, err := ssh.NewSignerWithAlgorithms(chooser, allowed)
	if err != nil {
		return nil, fmt.Errorf("%s (%s) does not allow %s", option.Name, option.Origin, key.Type())
	}
	return restricted, nil
}
