package result

import (
	"testing"
	"time"

	"pinch/internal/lang/value"
)

func TestFieldsAreReadBack(t *testing.T) {
	for _, r := range []Result{
		{ID: "a", Return: false, Duration: 1500 * time.Millisecond},
		{ID: "b", Return: "x", Retcode: 2, Reason: "why", Outputter: "highstate"},
		{ID: "c", Return: "refused", Retcode: 255, Unreachable: true},
		{ID: "d", Return: "not started", Retcode: 1, Skipped: true},
	} {
		if got := FromFields(r.ID, r.Fields()); got != r {
			t.Errorf("got %+v, want %+v", got, r)
		}
	}
}

func TestRetcodeOfARowThatLacksFields(t *testing.T) {
	for fields, want := range map[*value.Dict]int{
		value.DictOf("return", true):                                 0,
		value.DictOf("return", false):                                1,
		value.DictOf("return", false, "retcode", 0):                  0,
		value.DictOf("return", false, "success", true):               0,
		value.DictOf("return", true, "retcode", 0, "success", false): 1,
		value.DictOf("return", true, "retcode", 2, "success", true):  2,
	} {
		if got := FromFields("a", fields).Retcode; got != want {
			t.Errorf("%s: got %d, want %d", value.Repr(fields), got, want)
		}
	}
}
