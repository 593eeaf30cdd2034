package homedir

import (
	"os/user"
	"strings"
	"testing"
)

func TestBothRules(t *testing.T) {
	me, err := user.Current()
	if err != nil {
		t.Skip(err)
	}
	own := strings.TrimRight(me.HomeDir, "/")
	for _, c := range []struct{ home, path, python, ssh string }{
		{"/h/", "~", "/h", "/h"},
		{"/h", "~/a/../b/", "/h/a/../b/", "/h/b"},
		{"/", "~", "/", "/"},
		{"", "~/a", "/a", own + "/a"},
		{"/h", "~" + me.Username + "/a", own + "/a", own + "/a"},
		{"/h", "~no-such-user/a/", "~no-such-user/a/", "~no-such-user/a/"},
		{"/h", "a/~/", "a/~/", "a/~/"},
	} {
		t.Setenv("HOME", c.home)
		if python, ssh := Expand(c.path), ExpandLikeSSH(c.path); python != c.python || ssh != c.ssh {
			t.Errorf("%+v: got %s and %s", c, python, ssh)
		}
	}
}
