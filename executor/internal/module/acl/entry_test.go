package acl

import "testing"

func TestListingsKeepOddNamesAndTheMask(t *testing.T) {
	all, err := parseListings("# file: /a\\012b\\\\c: d\n# owner: root\nuser::rw-\ndefault:group:domain\\040users:rwx\t#effective:r--\n\n")
	if err != nil || len(all) != 1 {
		t.Fatal(all, err)
	}
	if got := all[0].header.StringAt("file"); got != "/a\nb\\c: d" {
		t.Errorf("the file is %q", got)
	}
	e := all[0].find(kind{tag: "group", isDefault: true}, "domain users")
	if e == nil || e.granted != read|write|execute || e.effective != read {
		t.Errorf("the entry is %+v", e)
	}
}

func TestANameCannotStartAnotherEntry(t *testing.T) {
	if got := (kind{tag: "user"}).key("a:r,o:"); got != `user:a\072r\054o\072` {
		t.Errorf("the key is %s", got)
	}
}
