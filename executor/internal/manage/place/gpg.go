package place

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"pinch/executor/internal/system/proc"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/platform/homedir"
)

// runGPG fails unless the wanted keys have signed. As in Salt, a key counts because it is in the keyring, however
// little it is trusted. No key is fetched.
func (s Signing) runGPG(ctx context.Context, content io.Reader, args []string) error {
	argv := []string{
		"gpg", "--batch", "--no-tty", "--status-fd=1", "--trust-model=always", "--keyserver-options=no-auto-key-retrieve", "--no-random-seed-file",
	}
	home := cmp.Or(string(s.GnuPGHome), os.Getenv("GNUPGHOME"), homedir.Expand("~/.gnupg"))
	keys := home
	if s.Keyring != "" {
		keys = string(s.Keyring)
		if !strings.Contains(keys, "/") {
			keys = filepath.Join(home, keys)
		}
		// A home can name more keyrings, and one that uses keyboxd makes gpg ignore the one that it is given.
		empty, err := os.MkdirTemp("", "pinch-gpg-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(empty)
		home, argv = empty, append(argv, "--no-default-keyring", "--keyring="+keys)
	}
	if _, err := os.Stat(keys); err != nil {
		return fault.Missing.Errorf("there are no keys: %w", err)
	}
	r, err := proc.Command{Argv: slices.Concat(argv, []string{"--homedir=" + home}, args), Stdin: content}.Run(ctx)
	if err != nil {
		return err
	}
	return s.judge(r)
}

// A verdict is what the status lines of gpg say.
type verdict struct {
	signers []string // The fingerprints of the keys, and of their primary keys, whose signatures hold.
	doubts  []string // Why other signatures do not count.
	damage  string   // Why none counts.
	lacks   bool     // Whether a key is not in the keyring.
}

// readStatus takes VALIDSIG only after GOODSIG, since it also follows a signature that has expired or is revoked.
func readStatus(status string) (v verdict) {
	isGood := false
	for line := range strings.Lines(status) {
		fields := strings.Fields(line)
		if len(fields) < 2 || fields[0] != "[GNUPG:]" {
			continue
		}
		keyword, subject := fields[1], append(fields, "")[2]
		switch keyword {
		case "VALIDSIG":
			const primaryField = 11
			if isGood {
				v.signers = append(v.signers, subject)
			}
			if isGood && len(fields) > primaryField {
				v.signers = append(v.signers, fields[primaryField])
			}
		case "NEWSIG", "GOODSIG":
		case "EXPSIG":
			v.doubts = append(v.doubts, "the signature by "+subject+" has expired")
		case "EXPKEYSIG":
			v.doubts = append(v.doubts, "the key "+subject+" has expired")
		case "REVKEYSIG":
			v.doubts = append(v.doubts, "the key "+subject+" is revoked")
		case "ERRSIG":
			v.doubts = append(v.doubts, "the signature by "+subject+" cannot be checked")
		case "NO_PUBKEY":
			v.doubts, v.lacks = append(v.doubts, "the key "+subject+" is not in the keyring"), true
		case "BADSIG":
			v.damage = "the signature by " + subject + " is bad"
		case "NODATA", "UNEXPECTED", "BADARMOR", "ERROR":
			v.damage = cmp.Or(v.damage, "gpg reports "+strings.Join(fields[1:], " "))
		default:
			continue
		}
		isGood = keyword == "GOODSIG"
	}
	return v
}

func (v verdict) isSignedBy(key value.Value) bool {
	fingerprint := strings.ToUpper(strings.ReplaceAll(value.Str(key), " ", ""))
	return slices.Contains(v.signers, fingerprint)
}

// judge lets one of several signatures do, unless another is bad. The exit status alone cannot tell: it is 0 for
// a key that has expired, and not 0 as soon as one of several keys is unknown.
func (s Signing) judge(r proc.Result) error {
	v := readStatus(r.Stdout)
	complaint := s.complaint(v)
	switch {
	case v.damage != "":
		return errors.New(strings.TrimSpace(v.damage + "\n" + r.Stderr))
	case r.Retcode < 0, r.Retcode > 0 && v.doubts == nil:
		return &proc.ExitError{Program: "gpg", Result: r}
	case complaint == "":
		return nil
	}
	reasons := strings.Join(append([]string{complaint}, v.doubts...), "; ")
	if v.lacks {
		return fault.Missing.Errorf("%s", reasons)
	}
	return errors.New(reasons)
}

func (s Signing) complaint(v verdict) string {
	if value.Truth(s.SignedByAny) && !slices.ContainsFunc(value.OneOrMany(s.SignedByAny), v.isSignedBy) {
		return "None of the public keys listed in signed_by_any provided a valid signature"
	}
	for _, key := range value.OneOrMany(s.SignedByAll) {
		if value.Truth(s.SignedByAll) && !v.isSignedBy(key) {
			return fmt.Sprintf("Public key %s has not provided a valid signature, but was listed in signed_by_all", value.Str(key))
		}
	}
	if v.signers == nil {
		return "No signature is valid"
	}
	return ""
}
