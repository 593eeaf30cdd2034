package jobs

import (
	"math"
	"math/big"
	"strings"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

// maxDepth leaves room for what is wrapped around a return when it is stored and shown.
const maxDepth = value.MaxDepth - 20

// JSON writes any value as standard JSON, on one line. A byte that is not UTF-8
// becomes U+FFFD, and NaN, the infinities and objects become text.
func JSON(v value.Value) (string, error) {
	return pyjson.Dump(plain(v, "\x00", 0), pyjson.Options{})
}

// jsonb is JSON for PostgreSQL, which refuses \u0000 as well.
func jsonb(v value.Value) (string, error) {
	return pyjson.Dump(plain(v, "\uFFFD", 0), pyjson.Options{})
}

func plainText(text, nul string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", nul)
}

func plain(v value.Value, nul string, depth int) value.Value {
	if depth > maxDepth {
		return "(nested too deeply)"
	}
	switch x := v.(type) {
	case nil, bool, int64, *big.Int:
		return v
	case float64:
		if !math.IsNaN(x) && !math.IsInf(x, 0) {
			return v
		}
	case value.Bytes:
		return plainText(string(x), nul)
	case *value.Set:
		return plain(value.Tuple(x.Items()), nul, depth)
	case *value.List, value.Tuple:
		list := value.NewList()
		for _, item := range value.OneOrMany(v) {
			list.Append(plain(item, nul, depth+1))
		}
		return list
	case *value.Dict:
		dict := value.NewDict()
		for key, item := range x.All() {
			name := keyText(key, nul)
			// Keys that differ only in what JSON cannot hold must not replace each other.
			for dict.Has(name) {
				name += "_"
			}
			dict.Set(name, plain(item, nul, depth+1))
		}
		return dict
	}
	return plainText(value.Str(v), nul)
}

func keyText(key value.Value, nul string) string {
	switch x := key.(type) {
	case nil:
		return "null"
	case bool:
		return strings.ToLower(value.Str(x))
	case value.Bytes:
		key = string(x)
	}
	return plainText(value.Str(key), nul)
}
