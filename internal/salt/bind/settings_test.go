package bind

import (
	"reflect"
	"testing"
	"time"

	"pinch/internal/lang/value"
)

func TestSettings(t *testing.T) {
	type shared struct {
		Strict bool `setting:"strict"`
	}
	type options struct {
		shared
		Top     string        `setting:"state_top" default:"top.sls"`
		Order   bool          `setting:"state_auto_order" default:"true"`
		Envs    []string      `setting:"env_order"`
		Timeout time.Duration `setting:"timeout"`
		Port    Optional[int] `setting:"ssh_port"`
		Own     int
	}
	defaults := options{Top: "top.sls", Order: true}
	for _, c := range []struct {
		opts *value.Dict
		want options
	}{
		{nil, defaults},
		{value.DictOf("state_top", nil, "ssh_port", nil, "other", 1), defaults},
		{value.DictOf("state_top", value.NewDict(), "ssh_port", "none"), defaults},
		{
			value.DictOf("strict", true, "state_top", "t.sls", "state_auto_order", false, "env_order", "dev", "timeout", 1.5, "ssh_port", 0),
			options{shared: shared{true}, Top: "t.sls", Envs: []string{"dev"}, Timeout: 1500 * time.Millisecond, Port: Some(0)},
		},
	} {
		if got := Settings[options](c.opts); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v, want %+v", value.Repr(c.opts), got, c.want)
		}
	}
}
