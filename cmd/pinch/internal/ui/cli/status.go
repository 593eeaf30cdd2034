package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/hashicorp/go-multierror"

	"pinch/cmd/pinch/internal/control/jobs"
	"pinch/cmd/pinch/internal/control/runner"
	"pinch/cmd/pinch/internal/report/output"
)

// The exit statuses.
const (
	statusCannotStart = 1
	statusUsage       = 2
	statusChanges     = 3
	statusHostFailed  = 20
	statusInterrupted = 130
	// saltCallFailed is what salt-call gives for any failure of its function.
	saltCallFailed = 1
)

var (
	errInterrupted = errors.New("interrupted")
	// errNotReady ends a check whose findings have been printed.
	errNotReady = errors.New("the check found errors")
)

// A usageError is a wrong command line. Without a cause, the help has been printed.
type usageError struct{ cause error }

func (e *usageError) Error() string { return fmt.Sprint(e.cause) }

func usageErrorf(format string, args ...any) error { return &usageError{fmt.Errorf(format, args...)} }

// hostsFailed ends a job whose results have been printed. also is what else went wrong, if anything.
type hostsFailed struct{ also error }

func (*hostsFailed) Error() string { return "the job did not succeed on every host" }

// changesFound names the hosts that fail --fail-on-changes.
type changesFound []string

func (ids changesFound) Error() string {
	return "--fail-on-changes: there are changes on " + strings.Join(ids, ", ")
}

// A passedStatus is that of a function or of a detached pinch, which has said why. also is what else went wrong, if anything.
type passedStatus struct {
	status int
	also   error
}

func (e *passedStatus) Error() string { return fmt.Sprint("exit status ", e.status) }

// statusOf is the one place where an error gets its exit status. It also returns what remains to be said.
func statusOf(err error) (status int, unsaid error) {
	if err == nil {
		return 0, nil
	}
	if stopped, ok := errors.AsType[jobs.Stopped](err); ok {
		return statusInterrupted, stopped
	}
	if usage, ok := errors.AsType[*usageError](err); ok {
		return statusUsage, usage.cause
	}
	if _, ok := errors.AsType[*runner.UsageError](err); ok {
		return statusUsage, err
	}
	if failed, ok := errors.AsType[*hostsFailed](err); ok {
		return statusHostFailed, failed.also
	}
	if _, ok := errors.AsType[changesFound](err); ok {
		return statusChanges, err
	}
	if passed, ok := errors.AsType[*passedStatus](err); ok {
		return passed.status, passed.also
	}
	if errors.Is(err, errNotReady) {
		return statusCannotStart, nil
	}
	return statusCannotStart, err
}

// report prints an error, and returns its exit status.
func report(err error, stderr io.Writer) int {
	status, unsaid := statusOf(err)
	if h, ok := unsaid.(*hinted); ok { //nolint:errorlint // Only the outermost hides a list of errors.
		unsaid = h.error
	}
	for _, err := range multierror.Append(nil, multierror.Flatten(unsaid)).Errors {
		fmt.Fprintln(stderr, "pinch: "+strings.TrimRight(output.Escape(err.Error()), "\n"))
	}
	if h, ok := errors.AsType[*hinted](err); ok {
		printHint(stderr, h.hint)
	}
	return status
}
