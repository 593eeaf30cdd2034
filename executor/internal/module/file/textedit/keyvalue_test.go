package textedit

import (
	"strings"
	"testing"
)

func TestKeysAreFoldedAsEqualFoldDoes(t *testing.T) {
	keys := []string{"sira", "SIRA", "sıra", "sİra", "ſira", "k", "K", "\u212a"}
	k := KeyValues{FoldKeys: true}
	for _, a := range keys {
		for _, b := range keys {
			if same := k.folded(a) == k.folded(b); same != strings.EqualFold(a, b) {
				t.Errorf("%q and %q are the same: %v", a, b, same)
			}
		}
	}
}
