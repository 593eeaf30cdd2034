// Package recorded reads, for tests, the results recorded from Salt in testdata/salt.
//
// A file has one JSON object a line. What JSON cannot hold is an object with one
// key: $map and $ordered (pairs), $tuple, $set, $float and $bytes (hex).
package recorded

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"pinch/internal/lang/pyjson"
	"pinch/internal/lang/value"
)

// Cases returns the cases in the file called name.
func Cases(t testing.TB, name string) []*value.Dict {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, missing := os.Stat(filepath.Join(dir, "go.mod")); missing == nil {
			break
		}
	}
	data, err := os.ReadFile(filepath.Join(dir, "testdata", "salt", name))
	if err != nil {
		t.Fatal(err)
	}
	var cases []*value.Dict
	for line := range strings.Lines(string(data)) {
		v, err := pyjson.Load(line)
		if err != nil {
			t.Fatalf("%s:%d: %v", name, len(cases)+1, err)
		}
		cases = append(cases, decode(v).(*value.Dict))
	}
	return cases
}

// Same reports whether two values have the same types, contents and order.
func Same(a, b value.Value) bool { return value.Repr(a) == value.Repr(b) }

func decode(v value.Value) value.Value {
	switch x := v.(type) {
	case *value.List:
		for i, item := range x.Items {
			x.Items[i] = decode(item)
		}
	case *value.Dict:
		for key, item := range x.All() {
			x.Set(key, decode(item))
		}
		if x.Len() == 1 {
			return special(x)
		}
	}
	return v
}

func special(d *value.Dict) value.Value {
	key := d.Keys()[0]
	items, _ := value.Items(d.At(key))
	switch key {
	case "$map", "$ordered":
		pairs := &value.Dict{Ordered: key == "$ordered"}
		for _, item := range items {
			pair, _ := value.Items(item)
			pairs.Set(pair[0], pair[1])
		}
		return pairs
	case "$tuple":
		return value.Tuple(items)
	case "$set":
		return value.SetOf(items...)
	case "$float":
		f, _ := strconv.ParseFloat(d.StringAt(key), 64)
		return f
	case "$bytes":
		data, _ := hex.DecodeString(d.StringAt(key))
		return value.Bytes(data)
	}
	return d
}
