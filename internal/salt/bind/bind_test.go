package bind

import (
	"reflect"
	"testing"
	"time"

	"pinch/internal/lang/value"
)

type shared struct {
	Timeout time.Duration `arg:"timeout" default:"2"`
}

type sample struct {
	Name    string         `arg:"name,required"`
	Mode    Optional[Mode] `arg:"mode,alias=dir_mode"`
	Replace bool           `arg:"replace" default:"true"`
	_       Lacking        `arg:"win_owner"`
	_       Inert          `arg:"use_vt"`
	Pkgs    []string       `arg:"pkgs"`
	shared
}

func TestBinds(t *testing.T) {
	got, err := Strict(sample{}, value.ArgsOf(80).With("dir_mode", 2755).With("use_vt", true).With("pkgs", "vim"))
	want := sample{Name: "80", Mode: Some[Mode](0o2755), Replace: true, Pkgs: []string{"vim"}, shared: shared{2 * time.Second}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	got, _ = Strict(sample{}, value.ArgsOf("x").With("mode", "0600").With("dir_mode", 755).With("replace", "False"))
	if got.Mode.Value != 0o600 || got.Replace {
		t.Errorf("got %+v", got)
	}
}

func TestComplaints(t *testing.T) {
	for want, args := range map[string]value.Args{
		"missing required argument 'name'":                           value.ArgsOf(nil),
		"argument 'name' is given twice":                             value.ArgsOf("a").With("name", "b"),
		"argument 'name' must be text, not a list":                   value.ArgsOf([]int{1}),
		"argument 'win_owner' is not supported by pinch":             value.ArgsOf("a").With("win_owner", "x"),
		"unknown argument 'pkg'; did you mean pkgs?":                 value.ArgsOf("a").With("pkg", "x"),
		"argument 'mode' must be an octal mode such as 644, not 999": value.ArgsOf("a", 999),
		"takes at most 7 positional arguments, but 8 were given":     value.ArgsOf("a", nil, nil, nil, nil, nil, nil, 1),
	} {
		if _, err := Strict(sample{}, args); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestRest(t *testing.T) {
	type variadic struct {
		First    value.Value           `arg:"first,required"`
		Rest     []value.Value         `arg:"*args"`
		Default  Optional[value.Value] `arg:"default"`
		Keywords *value.Dict           `arg:"**kwargs"`
	}
	got, err := Strict(variadic{}, value.ArgsOf(nil, 2, 3).With("default", nil).With("x", 1))
	if err != nil || len(got.Rest) != 2 || !got.Default.Set || value.Repr(got.Keywords) != "{'x': 1}" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOrder(t *testing.T) {
	type reordered struct {
		sample
		_ Order `arg:"name,timeout,mode"`
	}
	got, err := Strict(reordered{}, value.ArgsOf("a", 5, 644).With("pkgs", "vim"))
	if err != nil || got.Timeout != 5*time.Second || got.Mode.Value != 0o644 || len(got.Pkgs) != 1 {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := Strict(reordered{}, value.ArgsOf("a", 5, 644, true)); err == nil {
		t.Error("a fourth argument was taken by position")
	}
}

func TestEmptyValuesOfTheWrongTypeAreSlips(t *testing.T) {
	type declaration struct {
		Name  string      `arg:"name,required"`
		Depth int         `arg:"depth" default:"3"`
		Env   *value.Dict `arg:"env"`
		Mode  Mode        `arg:"dir_mode"`
		_     Lacking     `arg:"sign"`
		_     Lacking     `arg:"verify" default:"true"`
	}
	for _, c := range []struct {
		argument  string
		v         value.Value
		slips     int
		isRefused bool
	}{
		{"depth", "", 1, false}, {"depth", "None", 1, false}, {"depth", value.NewList(), 1, false}, {"env", false, 1, false},
		{"depth", "deep", 0, true}, {"name", value.NewDict(), 0, true}, {"dir_mode", false, 0, true},
		{"sign", false, 0, false}, {"sign", int64(0), 0, true}, {"verify", false, 0, true},
	} {
		args := value.Args{Keywords: value.DictOf("name", "x", c.argument, c.v)}
		bound, _, slips, err := Tolerant(declaration{}, args)
		_, strictErr := Strict(declaration{}, args)
		if len(slips) != c.slips || (err != nil) != c.isRefused || (strictErr != nil) != (c.isRefused || c.slips > 0) || err == nil && bound.Depth != 3 {
			t.Errorf("%+v: depth %d, %v, %v, %v", c, bound.Depth, slips, err, strictErr)
		}
	}
}
