package fileclient

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode"

	"pinch/internal/lang/digest"
)

// typeByDigits tells the type of a hash from its length in hex.
var typeByDigits = map[int]string{32: "md5", 40: "sha1", 56: "sha224", 64: "sha256", 96: "sha384", 128: "sha512"}

// Sum is a hash of a file's content.
type Sum struct{ Type, Hex string }

var hashBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

// SumOf hashes content.
func SumOf(hashType string, content io.Reader) (Sum, error) {
	h, err := digest.New(hashType)
	if err != nil {
		return Sum{}, err
	}
	buffer := hashBuffers.Get().(*[128 << 10]byte)
	defer hashBuffers.Put(buffer)
	_, err = io.CopyBuffer(h, struct{ io.Reader }{content}, buffer[:])
	return Sum{hashType, hex.EncodeToString(h.Sum(nil))}, err
}

// SumOfFile hashes a local file.
func SumOfFile(hashType, path string) (Sum, error) {
	f, err := os.Open(path)
	if err != nil {
		return Sum{}, err
	}
	defer f.Close()
	return SumOf(hashType, f)
}

// Matches reports whether a local file has this hash. One that is not there does not.
func (s Sum) Matches(path string) (bool, error) {
	got, err := SumOfFile(s.Type, path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && got == s, err
}

// MismatchError is content that does not have the hash that source_hash gives.
type MismatchError struct {
	Source    string
	Want, Got Sum
}

func (e *MismatchError) Error() string {
	return fmt.Sprintf("Specified %s checksum for %s (%s) does not match actual checksum (%s)", e.Want.Type, e.Source, e.Want.Hex, e.Got.Hex)
}

type verifier struct {
	io.ReadCloser
	hash   hash.Hash
	want   Sum
	source string
}

func (s Sum) verify(content io.ReadCloser, source string) io.ReadCloser {
	h, _ := digest.New(s.Type) // A wanted Sum comes from SourceSum, which checked it.
	return &verifier{content, h, s, source}
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.hash.Write(p[:n])
	if errors.Is(err, io.EOF) {
		if got := (Sum{v.want.Type, hex.EncodeToString(v.hash.Sum(nil))}); got != v.want {
			return n, &MismatchError{v.source, v.want, got}
		}
	}
	return n, err
}

func bareSum(text string) (Sum, bool) {
	hashType := typeByDigits[len(text)]
	if _, err := hex.DecodeString(text); err != nil || hashType == "" {
		return Sum{}, false
	}
	return Sum{hashType, strings.ToLower(text)}, true
}

// SourceSum returns the hash that source.Hash stands for.
func (c *Client) SourceSum(ctx context.Context, source Source) (Sum, error) {
	text := strings.TrimSpace(source.Hash)
	if strings.Contains(text, "://") || strings.HasPrefix(text, "/") {
		return c.sumFromFile(ctx, source)
	}
	name, digits, typed := strings.Cut(text, "=")
	if !typed {
		digits = name
	}
	sum, ok := bareSum(strings.TrimSpace(digits))
	if !ok || typed && !strings.EqualFold(strings.TrimSpace(name), sum.Type) {
		return Sum{}, fmt.Errorf("Source hash %s format is invalid: give a hash, <hash_type>=<hash>, or the path or URL of a file of hashes", text)
	}
	return sum, nil
}

func (c *Client) sumFromFile(ctx context.Context, source Source) (Sum, error) {
	f, err := c.Locate(ctx, Source{URL: source.Hash, Saltenv: source.Saltenv, Insecure: source.Insecure})
	var text string
	if err == nil {
		text, err = f.Text(ctx)
	}
	if err != nil {
		// Not wrapped: it is the file of hashes that is missing, not the source.
		return Sum{}, fmt.Errorf("Source hash file %s cannot be read: %s", Redact(source.Hash), err.Error())
	}
	plain, _, _ := strings.Cut(source.URL, "?")
	sum, ok := pickSum(text, source.HashName, path.Base(source.FileName), source.FileName, path.Base(plain), source.URL)
	if !ok {
		return Sum{}, fmt.Errorf("Source hash file %s holds no hash", Redact(source.Hash))
	}
	return sum, nil
}

// pickSum returns the hash on the line that has the earliest of names, or else
// the first hash. It reads the GNU and BSD forms, and "name hash".
func pickSum(text string, names ...string) (Sum, bool) {
	var best Sum
	rank := len(names) + 1
	for line := range strings.Lines(text) {
		sum, ok := sumIn(line)
		if !ok {
			continue
		}
		at := slices.IndexFunc(names, func(name string) bool { return name != "" && name != "." && mentions(strings.TrimSpace(line), name) })
		if at < 0 {
			at = len(names)
		}
		if at < rank {
			best, rank = sum, at
		}
	}
	return best, best.Hex != ""
}

func sumIn(line string) (Sum, bool) {
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if sum, ok := bareSum(word); ok {
			return sum, true
		}
	}
	return Sum{}, false
}

func mentions(line, name string) bool {
	if before, ok := strings.CutSuffix(line, name); ok && before != "" && strings.ContainsAny(before[len(before)-1:], " \t/*\\") {
		return true
	}
	return strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"\t") || strings.Contains(line, "("+name+")")
}
