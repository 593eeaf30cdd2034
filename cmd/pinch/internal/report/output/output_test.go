package output

import (
	"encoding/xml"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/dev/recorded"
	"pinch/internal/lang/value"
)

func format(t *testing.T, name string, data value.Value) (string, error) {
	t.Helper()
	if IsReport(name) {
		var hosts []result.Result
		for id, v := range data.(*value.Dict).All() {
			hosts = append(hosts, result.Result{ID: value.Str(id), Return: v})
		}
		return Job{Title: "job", Hosts: hosts}.Report(name)
	}
	o, err := New(name, Options{StateVerbose: true, StateOutputProfile: true})
	if err != nil {
		t.Fatal(err)
	}
	return o.Format(data)
}

func TestAgreesWithSalt(t *testing.T) {
	for i, c := range recorded.Cases(t, "output-cases.jsonl") {
		given := c.DictAt("options")
		options := Options{
			Color: given.At("color") == true, StateOutput: given.StringAt("state_output"),
			StateVerbose: given.At("state_verbose") != false, StateOutputProfile: given.At("state_output_profile") != false,
			StateOutputDiff: given.Has("state_output_diff"), StateOutputPct: given.Has("state_output_pct"), StateTabular: given.Has("state_tabular"),
			StateOutputTerse:   value.Strings(value.OneOrMany(given.At("state_output_terse"))),
			StateOutputExclude: value.Strings(value.OneOrMany(given.At("state_output_exclude"))),
		}
		if n, ok := given.At("output_indent").(int64); ok {
			options.Indent = new(int(n))
		}
		o, err := New(c.StringAt("out"), options)
		if err != nil {
			t.Fatal(err)
		}
		if given.At("failed") == true {
			o = o.Failed()
		}
		if got, err := o.Format(c.At("data")); err != nil || got != c.At("text") {
			t.Errorf("line %d: %v\n got %q\nwant %q", i+1, err, got, c.At("text"))
		}
	}
}

func TestNoControlCharacterGetsThrough(t *testing.T) {
	const hostile = "a\x1b]0;title\a\r\b\u009b2J\x9b\x7f\x00z"
	odd := []value.Value{hostile, nil, true, int64(1), value.Bytes(hostile), value.ListOf[value.Value](hostile, 1),
		value.ListOf(hostile), value.DictOf(hostile, hostile, "diff", hostile, 1, nil), value.SetOf(hostile), value.Tuple{}}
	returns := odd
	for _, field := range []string{"result", "changes", "comment", "warnings", "data", "duration", "start_time", "__sls__", "__run_num__"} {
		for _, v := range odd {
			result := value.DictOf("result", false, "start_time", "now", field, v)
			returns = append(returns, value.DictOf(strings.Repeat(hostile+"_|-", 3)+"x"+hostile, result), value.DictOf("short", result))
		}
	}
	for _, name := range Names() {
		for _, v := range returns {
			text, err := format(t, name, value.DictOf(hostile, v))
			if err != nil || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
				t.Fatalf("%s of %s: %q, %v", name, value.Repr(v), text, err)
			}
		}
	}
	if text, _ := format(t, "nested", value.DictOf("a\nb", "\x1b[2J")); text != "a\\x0ab:\n    \\x1b[2J\n" {
		t.Errorf("got %q", text)
	}
}

func TestHighstateShowsOtherDataNested(t *testing.T) {
	data := value.DictOf("a", value.DictOf("pkg", value.DictOf("__sls__", "x")), "b", true, "c", value.ListOf(value.DictOf("k", 1)))
	got, _ := format(t, "highstate", data)
	if want, _ := format(t, "nested", data); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRefusals(t *testing.T) {
	loop := value.NewDict()
	loop.Set("self", loop)
	if _, err := format(t, "nested", loop); !errors.Is(err, value.ErrTooDeep) {
		t.Errorf("got %v", err)
	}
	if _, err := New("jsno", Options{}); err == nil || !strings.Contains(err.Error(), "did you mean json?") {
		t.Errorf("got %v", err)
	}
	if _, err := New("highstate", Options{StateOutput: "brief"}); err == nil {
		t.Error("an unknown state output was taken")
	}
}

func job() []result.Result {
	run := value.DictOf(
		"cmd_|-check_|-false_|-run", value.DictOf("result", false, "comment", "<b> & ]]>", "__run_num__", 2),
		"pkg_|-nginx_|-nginx_|-installed", value.DictOf("result", true, "comment", "Present", "__run_num__", 0),
		"file_|-conf_|-/etc/x_|-managed", value.DictOf("result", true, "comment", "Updated", "__run_num__", 1, "__sls__", "site",
			"duration", 1500.0, "changes", value.DictOf("diff", "-a\n+```\n", "mode", "0644")))
	return []result.Result{
		{ID: "web|1", Return: run, Retcode: 2, Duration: 1500 * time.Millisecond},
		{ID: "db", Return: "connection refused", Retcode: 255, Unreachable: true},
		{ID: "late", Skipped: true},
		{ID: "cut", Return: value.NewDict(), Retcode: 1},
	}
}

func TestJUnit(t *testing.T) {
	text, err := Job{Title: "state.apply", Hosts: job()}.Report("junit")
	var got junitJob
	if err = errors.Join(err, xml.Unmarshal([]byte(text), &got)); err != nil {
		t.Fatal(err)
	}
	if totals := fmt.Sprint(got.junitTotals); totals != "{state.apply 6 2 1 1 1.500}" {
		t.Errorf("totals are %s", totals)
	}
	cases := got.Suites[3].Cases
	if c := cases[1]; c.Name != "conf: file.managed /etc/x" || c.Class != "web|1.site" || c.Time != "1.500" || cases[2].Failure.Text != "<b> & ]]>" {
		t.Errorf("got %s", text)
	}
}

func TestMarkdown(t *testing.T) {
	want := strings.ReplaceAll(`## 'state.apply'

| Host | Result | OK | Changed | Failed | Time |
|---|---|--:|--:|--:|--:|
| 'cut' | **failed** | 0 | 0 | 0 | 0s |
| 'db' | **unreachable** |  |  |  | 0s |
| 'late' | skipped |  |  |  | 0s |
| 'web\|1' | **failed** | 1 | 1 | 1 | 1.5s |

### 'cut'

The job failed with return code 1.

### 'db'

'''text
connection refused
'''

### 'web|1'

**Changed** 'conf' ('file.managed' '/etc/x')

'''text
Updated
'''

''''diff
-a
+'''
''''

'''text
mode:
    0644
'''

**Failed** 'check' ('cmd.run' 'false')

'''text
<b> & ]]>
'''
`, "'", "`")
	if got, err := (Job{Title: "state.apply", Hosts: job()}).Report("markdown"); err != nil || got != want {
		t.Errorf("%v\n%s", err, got)
	}
}
