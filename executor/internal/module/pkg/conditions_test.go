package pkg

import (
	"testing"

	"pinch/executor/internal/system/pkgversion"
	"pinch/internal/salt/bind"
)

func TestPick(t *testing.T) {
	available := []string{"1.0-1", "1.5-1", "2.0-1", "1:0.5-1"}
	for _, c := range []struct {
		matcher
		wanted, want string
	}{
		{matcher{}, "1.0-1", "1.0-1"},
		{matcher{}, "1.0", ""},
		{matcher{}, "0.5*", "1:0.5-1"},
		{matcher{ignoreEpoch: bind.Some(false)}, "0.5*", ""},
		{matcher{}, ">=1", "1.5-1"},
		{matcher{}, "> 2", "1:0.5-1"},
		{matcher{ignoreEpoch: bind.Some(true)}, ">2", "2.0-1"},
		{matcher{}, "<2, !=1.5*", "1.0-1"},
		{matcher{allowUpdates: true}, "1.0-1", "1.0-1"},
		{matcher{allowUpdates: true}, "1.2", "1.5-1"},
	} {
		c.compare = pkgversion.Debian
		if got := c.pick(c.wanted, "1.5-1", available); got != c.want {
			t.Errorf("%q gives %q, want %q", c.wanted, got, c.want)
		}
	}
}
