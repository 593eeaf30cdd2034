package cli

import "testing"

func TestParseOperand(t *testing.T) {
	for _, c := range []struct{ word, targetType, target, path string }{
		{"web*:/etc/a:b", "", "web*", "/etc/a:b"},
		{"web:", "", "web", ""},
		{"web:a b", "", "web", "a b"},
		{"[ab]:x", "", "[ab]", "x"},
		{"[::1]:/x", "", "::1", "/x"},
		{"root@[::1]:x", "", "root@[::1]", "x"},
		{"root@web:x", "", "root@web", "x"},
		{"a,b:x:y", "list", "a,b", "x:y"},
		{"role:web:/a:b", "grain", "role:web", "/a:b"},
		{"role:web:notes", "grain", "role:web", "notes"},
		{"role:web:~/a:b", "pillar", "role:web", "~/a:b"},
		{"role:web:./a:b", "grain", "role:web", "./a:b"},
		{"[home:/srv]:/x", "grain", "home:/srv", "/x"},
		{"10.0.0.0/24:/x", "ipcidr", "10.0.0.0/24", "/x"},
		{"S@10.0.0.0/8 and G@os:Debian:/x", "compound", "S@10.0.0.0/8 and G@os:Debian", "/x"},
		{"(?:web|db)1:/x", "pcre", "(?:web|db)1", "/x"},
		{"./a:b", "compound", "", "./a:b"},
		{"dir/a:b", "", "", "dir/a:b"},
		{"dir/a:b", "grain", "", "dir/a:b"},
		{":a", "", "", ":a"},
		{"salt://a:b", "", "", "salt://a:b"},
	} {
		want := operand{c.target != "", c.target, c.path}
		if got := parseOperand(c.word, c.targetType); got != want {
			t.Errorf("%q as %q: got %+v, want %+v", c.word, c.targetType, got, want)
		}
	}
}
