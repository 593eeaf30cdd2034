package place

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/bind/blank"
)

// A Signature says where a file's signature is: within the file, or at a URL.
type Signature struct {
	Inline bool
	URL    string
}

// UnmarshalArg implements bind.Unmarshaler.
func (s *Signature) UnmarshalArg(v value.Value) error {
	text, isText := v.(string)
	switch {
	case !value.Truth(v):
	case isText:
		s.URL = text
	case v == true:
		s.Inline = true
	default:
		return fmt.Errorf("must be True or the URL of a signature, not %s", value.Repr(v))
	}
	return nil
}

// IsSet reports whether a signature is asked for.
func (s Signature) IsSet() bool { return s != Signature{} }

// Signing is the arguments that say whose signatures count, and whether a file of hashes has one.
type Signing struct {
	SourceHashSig Signature   `arg:"source_hash_sig"` // True if the file of hashes is clearsigned, or the URL of its detached signature.
	SignedByAny   value.Value `arg:"signed_by_any"`   // Fingerprints of keys, of which one must have signed. By default any key in the keyring will do.
	SignedByAll   value.Value `arg:"signed_by_all"`   // Fingerprints of keys that must all have signed.
	Keyring       bind.Path   `arg:"keyring"`         // The one keyring that holds the keys.
	GnuPGHome     bind.Path   `arg:"gnupghome"`       // The home folder of gpg. By default it is $GNUPGHOME or ~/.gnupg.
	Backend       blank.Text  `arg:"sig_backend"`     // There is only gpg.
}

// NeedSignature refuses signers that nothing would be checked against.
func (s Signing) NeedSignature(signature Signature) error {
	namesSigners := value.Truth(s.SignedByAny) || value.Truth(s.SignedByAll)
	if namesSigners && !signature.IsSet() && !s.SourceHashSig.IsSet() {
		return errors.New("signed_by_any and signed_by_all need signature or source_hash_sig")
	}
	return nil
}

// CheckSource checks the signature of a source's file of hashes and its own, if they are asked for. From then on
// the source can be read only with the content that was checked. If a check fails, its copies leave the cache.
func (s Signing) CheckSource(ctx context.Context, h *host.Host, f *fileclient.File, signature Signature) (err error) {
	if s.SourceHashSig.IsSet() {
		if f.Wanted, err = s.SourceSum(ctx, h, f.Source); err != nil {
			return err
		}
		if f.OnServer() { // The file client holds no salt:// file to a hash.
			err = checkSum(ctx, f)
		}
	}
	if err != nil || !signature.IsSet() {
		return err
	}
	sum, err := s.verify(ctx, h, f, signature, "")
	if err == nil && f.Wanted.Hex == "" {
		f.Wanted = sum
	}
	return err
}

func checkSum(ctx context.Context, f *fileclient.File) error {
	path, err := f.Cache(ctx)
	if err != nil {
		return err
	}
	got, err := fileclient.SumOfFile(f.Wanted.Type, path)
	if err == nil && got != f.Wanted {
		return &fileclient.MismatchError{Source: f.URL, Want: f.Wanted, Got: got}
	}
	return err
}

// SourceSum is that of the file client. Under source_hash_sig it reads only the text that is signed.
func (s Signing) SourceSum(ctx context.Context, h *host.Host, source fileclient.Source) (fileclient.Sum, error) {
	if !s.SourceHashSig.IsSet() {
		return h.Files.SourceSum(ctx, source)
	}
	if !strings.Contains(source.Hash, "://") && !strings.HasPrefix(source.Hash, "/") {
		return fileclient.Sum{}, errors.New("source_hash_sig needs a file of hashes as source_hash, and cannot go with skip_verify")
	}
	hashes, err := h.Files.Locate(ctx, fileclient.Source{URL: source.Hash, Saltenv: source.Saltenv, Insecure: source.Insecure})
	if err != nil {
		return fileclient.Sum{}, err
	}
	signed, err := NewScratch(h, "", "pinch-signed-", "")
	if err != nil {
		return fileclient.Sum{}, err
	}
	defer signed.Remove()
	if _, err := s.verify(ctx, h, hashes, s.SourceHashSig, signed.Name()); err != nil {
		return fileclient.Sum{}, err
	}
	source.Hash = signed.Name()
	sum, err := h.Files.SourceSum(ctx, source)
	if err != nil {
		return sum, fmt.Errorf("The signed text of %s holds no hash", fileclient.Redact(hashes.URL))
	}
	return sum, nil
}

// verify returns the hash of what gpg has read. The signed text goes to the file at output, if that is given.
func (s Signing) verify(ctx context.Context, h *host.Host, f *fileclient.File, signature Signature, output string) (sum fileclient.Sum, err error) {
	if s.Backend != "" && s.Backend != "gpg" {
		return sum, fmt.Errorf("the sig_backend %s is not supported by pinch, which has gpg", s.Backend)
	}
	defer func() {
		if err != nil {
			uncache(h, f.URL, f.Saltenv)
			uncache(h, signature.URL, f.Saltenv)
			err = fmt.Errorf("The signature of %s could not be verified: %w", fileclient.Redact(f.URL), err)
		}
	}()
	path, err := f.Cache(ctx)
	if err != nil {
		return sum, err
	}
	content, err := os.Open(path)
	if err != nil {
		return sum, err
	}
	defer content.Close()
	hash := sha256.New()
	var copies io.Writer = hash
	args := []string{"--verify"}
	switch {
	case signature.Inline && output != "":
		args = []string{"--yes", "--output", output, "--verify"}
	case signature.Inline:
		err = needWhollySigned(path)
	default:
		var detached string
		detached, err = fetch(ctx, h, fileclient.Source{URL: signature.URL, Saltenv: f.Saltenv, Insecure: f.Insecure})
		args = append(args, "--", detached, "-")
	}
	if err != nil {
		return sum, err
	}
	if output != "" && !signature.Inline {
		text, err := os.OpenFile(output, os.O_WRONLY, 0)
		if err != nil {
			return sum, err
		}
		defer text.Close()
		copies = io.MultiWriter(hash, text)
	}
	err = s.runGPG(ctx, io.TeeReader(content, copies), args)
	return fileclient.Sum{Type: "sha256", Hex: hex.EncodeToString(hash.Sum(nil))}, err
}

func fetch(ctx context.Context, h *host.Host, source fileclient.Source) (string, error) {
	f, err := h.Files.Locate(ctx, source)
	if err != nil {
		return "", err
	}
	return f.Cache(ctx)
}

// uncache leaves a local file alone.
func uncache(h *host.Host, url, saltenv string) {
	if fileclient.IsRemote(url) || strings.HasPrefix(url, "salt://") {
		_ = os.Remove(h.Files.CachePathOf(url, saltenv)) // It may never have been cached.
	}
}

// needWhollySigned refuses what stands around a signed message. gpg passes over that, and it would be installed.
func needWhollySigned(path string) error {
	text, err := fileclient.ReadText(path)
	isBinaryMessage := text != "" && text[0] >= 0x80 && !strings.Contains(text, "-----BEGIN PGP")
	if err != nil || isBinaryMessage {
		return err
	}
	text = strings.TrimSpace(text)
	first, _, _ := strings.Cut(text, "\n")
	_, last, _ := strings.Cut(text, "\n-----END PGP ")
	switch strings.TrimSpace(first) + last {
	case "-----BEGIN PGP SIGNED MESSAGE-----SIGNATURE-----", "-----BEGIN PGP MESSAGE-----MESSAGE-----":
		return nil
	}
	return errors.New("the file is not one signed message and nothing else")
}
