package saltjinja

import (
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"math/big"

	"pinch/internal/lang/digest"
	"pinch/internal/lang/jinja"
	"pinch/internal/lang/pybase64"
	"pinch/internal/lang/pyrandom"
)

func hashFilters() jinja.Funcs {
	randomHash := jinja.Define("size, hash_type=None", func(c *jinja.Call) Value {
		if c.Int(0) < 0 {
			c.WrongType(0, "0 or more")
		}
		name, limit := "md5", new(big.Int).Add(bigOf(c.Args[0]), big.NewInt(1))
		if c.Bool(1) {
			name = c.Text(1)
		}
		return jinja.Must(digest.Text(name, jinja.Must(rand.Int(rand.Reader, limit)).String()))
	})
	table := jinja.Funcs{
		"random_hash": randomHash, "rand_str": randomHash,
		"base64_encode": jinja.Define("instr", func(c *jinja.Call) Value { return pybase64.Encode(c.Bytes(0)) }),
		"base64_decode": jinja.Define("instr", base64Decode),
		"uuid":          jinja.Define("val", func(c *jinja.Call) Value { return uuidOf(c.Bytes(0)) }),
		"hmac": jinja.Define("string, shared_secret, challenge_hmac", func(c *jinja.Call) Value {
			return pybase64.Encode(string(digest.HMAC(c.Bytes(0), c.Bytes(1)))) == c.Bytes(2)
		}),
		"hmac_compute": jinja.Define("string, shared_secret", func(c *jinja.Call) Value {
			return hex.EncodeToString(digest.HMAC(c.Bytes(0), c.Bytes(1)))
		}),
		"random_str": jinja.Define("size", func(c *jinja.Call) Value {
			size := max(0, c.Int(0))
			jinja.CheckItems(int64(size))
			return pybase64.Encode(string(randomBytes(size)))[:size]
		}),
		"gen_mac": jinja.Define("prefix", func(c *jinja.Call) Value {
			b := randomBytes(3)
			return fmt.Sprintf("%s:%02X:%02X:%02X", c.Str(0), b[0], b[1], b[2])
		}),
		"random_sample":  jinja.Define("value, size, seed=None", func(c *jinja.Call) Value { return sample(c, c.Int(1), c.Args[2]) }),
		"random_shuffle": jinja.Define("value, seed=None", func(c *jinja.Call) Value { return sample(c, jinja.Len(c.Args[0]), c.Args[1]) }),
	}
	for _, name := range []string{"md5", "sha1", "sha256", "sha512"} {
		table[name] = jinja.Define("instr", func(c *jinja.Call) Value { return jinja.Must(digest.Text(name, c.Bytes(0))) })
	}
	return table
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	jinja.Must(rand.Read(b))
	return b
}

func base64Decode(c *jinja.Call) Value {
	v, err := pybase64.DecodeText(c.Bytes(0))
	if err != nil {
		jinja.Fail("base64_decode(): %w", err)
	}
	return v
}

// uuidOf is a version 5 UUID in Salt's namespace.
func uuidOf(name string) string {
	const namespace = "\x91\x63\x3e\xbf\x1c\x86\x5e\x33\x93\x5a\x28\x06\x1f\x4b\x48\x0e"
	sum := sha1.Sum([]byte(namespace + name))
	sum[6], sum[8] = sum[6]&0x0f|0x50, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func sample(c *jinja.Call, count int, seed Value) Value {
	items := c.Items(0)
	if count < 0 || count > len(items) {
		jinja.Fail("Sample larger than population or is negative")
	}
	return pyrandom.Sample(pyrandom.Salted(seed), items, count)
}
