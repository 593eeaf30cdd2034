package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/go-multierror"
)

func TestStatusFollowsFromTheErrorsType(t *testing.T) {
	unwritten := errors.New("cannot write")
	for _, c := range []struct {
		err     error
		status  int
		printed string
	}{
		{nil, 0, ""},
		{errors.New("exit status 3"), 1, "pinch: exit status 3\n"},
		{multierror.Append(nil, errors.New("one"), errors.New("two")), 1, "pinch: one\npinch: two\n"},
		{errNotReady, 1, ""},
		{&usageError{}, 2, ""},
		{fmt.Errorf("wrapped: %w", usageErrorf("no such option")), 2, "pinch: no such option\n"},
		{changesFound{"a", "b"}, 3, "pinch: --fail-on-changes: there are changes on a, b\n"},
		{&passedStatus{status: 7}, 7, ""},
		{&hostsFailed{}, 20, ""},
		{&hostsFailed{unwritten}, 20, "pinch: cannot write\n"},
	} {
		var printed strings.Builder
		status := report(c.err, &printed)
		if status != c.status || printed.String() != c.printed {
			t.Errorf("%v: got %d and %q, want %d and %q", c.err, status, &printed, c.status, c.printed)
		}
	}
}
