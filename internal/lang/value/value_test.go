package value

import (
	"math"
	"math/big"
	"testing"
)

func TestRepr(t *testing.T) {
	loop := NewList()
	loop.Append(loop, loop)
	for want, v := range map[string]Value{
		"None":                     nil,
		"1e+16":                    1e16,
		"1000000000000000.0":       1e15,
		"1e-05":                    0.00001,
		"-inf":                     math.Inf(-1),
		`"it's"`:                   "it's",
		`'a\'b"\n\x00é\xa0\u2028'`: "a'b\"\n\x00é\u00a0\u2028",
		`b'\xc3\xa9\\'`:            Bytes(`é\`),
		"(1,)":                     Tuple{int64(1)},
		"set()":                    SetOf(),
		"{'z': [True], 1: 2.5}":    DictOf("z", []bool{true}, 1, 2.5),
		"[[...], [...]]":           loop,
	} {
		if got := Repr(v); got != want {
			t.Errorf("Repr = %s, want %s", got, want)
		}
	}
}

func TestEqualKeysShareAnEntry(t *testing.T) {
	huge := new(big.Int).Lsh(big.NewInt(1), 70)
	d := DictOf(1, "int", true, "bool", 1.0, "float", "1", "text", huge, "big", math.Pow(2, 70), "big float",
		Tuple{int64(1), "a"}, "tuple", Tuple{true, "a"}, "same tuple")
	want := "{1: 'float', '1': 'text', 1180591620717411303424: 'big float', (1, 'a'): 'same tuple'}"
	if got := Repr(d); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if err := CheckHashable(Tuple{NewList()}); err == nil {
		t.Error("a tuple that holds a list is hashable")
	}
}

func TestDictKeepsOrderAcrossDeletes(t *testing.T) {
	d := NewDict()
	for i := range 20 {
		d.SetAtLine(i, i*i, i+1)
	}
	d.Delete(0)
	d.Delete(5)
	d.Set(0, "again")
	if got := Repr(ListOf(d.Keys()...)); got != "[1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 0]" {
		t.Errorf("keys = %s", got)
	}
	if d.At(11) != int64(121) || d.Line(11) != 12 || d.Has(5) {
		t.Errorf("entries are misplaced in %s", Repr(d))
	}
}

func TestCompare(t *testing.T) {
	items := []Value{2.5, int64(1<<53 + 1), float64(1 << 53), true, int64(0)}
	if err := Sort(items); err != nil {
		t.Fatal(err)
	}
	if got := Repr(Tuple(items)); got != "(0, True, 2.5, 9007199254740992.0, 9007199254740993)" {
		t.Errorf("sorted = %s", got)
	}
	if _, err := Compare(ListOf(1), Tuple{int64(1)}); err == nil {
		t.Error("a list was ordered against a tuple")
	}
	if !Equal(DictOf("a", 1, "b", 2), DictOf("b", 2.0, "a", true)) || Equal(math.NaN(), math.NaN()) {
		t.Error("equality is not Python's")
	}
}

func TestDeepCopyKeepsSharing(t *testing.T) {
	shared := ListOf(1)
	c := DeepCopy(DictOf("a", shared, "b", shared))
	c.At("a").(*List).Append(2)
	if got := Repr(c) + Repr(shared); got != "{'a': [1, 2], 'b': [1, 2]}[1]" {
		t.Errorf("got %s", got)
	}
}
