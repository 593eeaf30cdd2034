package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// inputReaders are the functions that run one command and wait for it.
func inputReaders() []string {
	return []string{"cmd.run", "cmd.run_all", "cmd.run_stdout", "cmd.run_stderr", "cmd.retcode", "cmd.shell", "cmd.script", "cmd.script_retcode"}
}

// checkLive refuses what --stream and --stdin cannot go with, whatever the job is.
func (in *invocation) checkLive() error {
	s := in.settings
	switch {
	case s.Stream && s.Async:
		return usageErrorf("--stream shows nothing of a job that --async puts in the background; leave one out")
	case !s.Stdin.Value:
		return nil
	case !s.Stdin.OnCommandLine():
		return usageErrorf("%s: %s cannot be a setting; remove it, and give --stdin where you pipe something to pinch", s.Stdin.Origin.File, s.Stdin.Name)
	case s.Async:
		return usageErrorf("--stdin cannot feed a job that --async puts in the background; leave one out")
	case s.Plan+s.PlanOut != "":
		return usageErrorf("--stdin is for one command, and a plan is for states, which do not read it; leave one out")
	case isTerminal(os.Stdin):
		return usageErrorf("--stdin sends what is piped to pinch, and this is a terminal\nhint: add `<FILE`, or put `cat |` in front to type the input")
	}
	return nil
}

// attachInput gives the job what is piped to pinch, under --stdin.
func (in *invocation) attachInput(job *rollout.Job) (release func(), err error) {
	request := &job.Request
	switch {
	case !in.settings.Stdin.Value || len(job.Hosts) == 0:
		return func() {}, nil
	case request.Raw == "" && !slices.Contains(inputReaders(), request.Function):
		return nil, usageErrorf("%s would not read --stdin\nhint: it is for -r and %s", request.Function, strings.Join(inputReaders(), ", "))
	case request.Args.Keywords.At("stdin") != nil:
		return nil, usageErrorf("--stdin and stdin= both give the command's input; leave one out")
	case bind.Truth(request.Args.Keywords.At("bg")):
		return nil, usageErrorf("--stdin needs to wait for the command, and bg=True does not; leave one out")
	}
	input, err := controller.NewInput(os.Stdin, len(job.Hosts), in.config.CacheDir())
	if err != nil {
		return nil, fmt.Errorf("--stdin: %w", err)
	}
	request.Input = input
	// From here on a question, such as for a password, is answered on the terminal, if there is one.
	if terminal, err := os.Open("/dev/tty"); err == nil {
		os.Stdin = terminal
	}
	return func() { input.Close() }, nil
}

// refuseWithoutInput keeps a command such as `cat >FILE` from being run again with nothing to read.
func (in *invocation) refuseWithoutInput(earlier *rerun, request controller.Request) error {
	hadInput := earlier.Settings().At(rollout.StdinSetting) == true
	if !hadInput || in.settings.Stdin.Value || request.Function != earlier.Function() {
		return nil
	}
	// A command that the history has withheld may be the same.
	if before, err := repeat(earlier.Job); err == nil && commandOf(before) != commandOf(request) {
		return nil
	}
	return usageErrorf("job %s read --stdin, and the history does not keep that data\nhint: pipe it to pinch again, and add --stdin", earlier.JID)
}

func commandOf(request controller.Request) string {
	if len(request.Args.Positional) == 0 {
		return request.Raw
	}
	return value.Str(request.Args.Positional[0])
}
