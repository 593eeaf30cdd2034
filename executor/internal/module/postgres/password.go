package postgres

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/tables"
	"pinch/internal/lang/value"
)

const (
	scramMethod     = "scram-sha-256"
	scramPrefix     = "SCRAM-SHA-256$"
	scramIterations = 4096
	// maxIterations bounds the work that a stored verifier, which its role can set, may ask for.
	maxIterations = 10_000_000
)

// passwordClause returns the SQL that sets the role's password and what must run before it, or
// nothing if the stored one will do. server is a row of the roles, with stateColumns.
func (s groupPresent) passwordClause(ctx context.Context, h *host.Host, stored string, server *value.Dict) (before, clause string, err error) {
	password := value.Str(s.Password)
	if s.Password == false {
		password = ""
	}
	digest := fmt.Sprintf("md5%x", md5.Sum([]byte(password+s.Name)))
	isHash := strings.HasPrefix(password, scramPrefix) || (strings.HasPrefix(password, "md5") && len(password) == len(digest))
	useSCRAM := s.Encrypted == scramMethod || (s.Encrypted != "md5" && server.StringAt("method") == scramMethod)
	keep := false
	switch {
	case s.RefreshPassword:
	case password == "" || isHash:
		keep = stored == password
	case stored == digest && useSCRAM && s.Encrypted != scramMethod:
		// Old clients may depend on an md5 hash, so it goes only where it would be refused.
		var rules []*value.Dict
		rules, err = s.query(ctx, h, "SELECT 1 FROM pg_hba_file_rules WHERE auth_method = '"+scramMethod+"'")
		keep = len(rules) == 0
	case stored == digest:
		keep = !useSCRAM
	case s.Encrypted != "md5":
		keep, err = isVerifierOf(ctx, h, stored, password)
	}
	switch {
	case keep || err != nil:
		return "", "", err
	case password == "" || isHash:
	case !useSCRAM:
		password = digest
	case strings.ContainsFunc(password, func(r rune) bool { return r >= utf8.RuneSelf }):
		// SCRAM normalizes what is not ASCII, which is left to the server.
		before = "SET LOCAL password_encryption = '" + scramMethod + "';"
	default:
		iterations, _ := strconv.Atoi(server.StringAt("iterations"))
		password, err = scram(password, []byte(rand.Text()[:16]), cmp.Or(iterations, scramIterations))
	}
	return before, " PASSWORD " + literal(password), err
}

// isVerifierOf tries the password as it is and, since the server normalizes it where it can, in that form.
func isVerifierOf(ctx context.Context, h *host.Host, stored, password string) (bool, error) {
	parts := strings.FieldsFunc(stored, func(r rune) bool { return r == '$' || r == ':' })
	if len(parts) != 5 {
		return false, nil
	}
	prepared, err := saslPrep(ctx, h, password)
	if err != nil {
		return false, err
	}
	iterations, _ := strconv.Atoi(parts[1])
	salt, _ := base64.StdEncoding.DecodeString(parts[2])
	return slices.ContainsFunc(slices.Compact([]string{password, prepared}), func(form string) bool {
		again, _ := scram(form, salt, min(iterations, maxIterations))
		return again == stored
	}), nil
}

// saslPrep maps and normalizes text as RFC 4013 does.
func saslPrep(ctx context.Context, h *host.Host, text string) (string, error) {
	if isASCII := utf8.RuneCountInString(text) == len(text); isASCII {
		return text, nil
	}
	return h.Lookup(ctx, tables.NFKC, strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Zs, r) || r == 0x200B:
			return ' '
		case unicode.Is(unicode.Variation_Selector, r) || strings.ContainsRune("\u00AD\u034F\u1806\u200C\u200D\u2060\uFEFF", r):
			return -1
		}
		return r
	}, text))
}

// scram is the verifier of RFC 5802, as PostgreSQL stores it.
func scram(password string, salt []byte, iterations int) (string, error) {
	salted, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	key := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	client, encode := sha256.Sum256(key("Client Key")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("%s%d:%s$%s:%s", scramPrefix, iterations, encode(salt), encode(client[:]), encode(key("Server Key"))), err
}
