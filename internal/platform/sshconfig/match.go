package sshconfig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"pinch/internal/platform/address"
)

// remoteCommand is how the commands of a job begin.
const remoteCommand = "exec /bin/sh"

const (
	// execLimit bounds the command of a `Match exec`. It may fetch a certificate, and wait for the user to approve that.
	execLimit    = 5 * time.Minute
	versionLimit = 10 * time.Second
)

// clientVersion is that of the user's own ssh, if it is new enough to know `Match version`.
var clientVersion = sync.OnceValue(func() string {
	ctx, cancel := context.WithTimeout(context.Background(), versionLimit)
	defer cancel()
	ssh := exec.CommandContext(ctx, "ssh", "-V")
	ssh.WaitDelay = time.Second
	said, _ := ssh.CombinedOutput()
	version, _, _ := strings.Cut(string(said), ",")
	var major int
	if _, err := fmt.Sscanf(version, "OpenSSH_%d", &major); err == nil && major >= 10 {
		return strings.TrimSpace(version)
	}
	return "OpenSSH_10.0p2"
})

func (s *Settings) match(ctx context.Context, args []string) (bool, error) {
	result := true
	for ; len(args) > 0; args = args[1:] {
		word, negated := strings.CutPrefix(args[0], "!")
		criterion, argument, joined := strings.Cut(word, "=")
		criterion = strings.ToLower(criterion)
		if !joined && !slices.Contains([]string{"all", "canonical", "final"}, criterion) {
			args = args[1:]
			if len(args) == 0 {
				return false, fmt.Errorf("%s needs an argument", criterion)
			}
			argument = args[0]
		}
		if criterion == "exec" && !result {
			continue
		}
		s.wantsFinal = s.wantsFinal || criterion == "final" && !negated
		met, err := s.meets(ctx, criterion, argument)
		if err != nil {
			return false, err
		}
		result = result && met != negated
	}
	return result, nil
}

func (s *Settings) meets(ctx context.Context, criterion, argument string) (bool, error) {
	patterns := strings.Split(argument, ",")
	switch criterion {
	case "all":
		return true, nil
	case "final", "canonical":
		return s.final, nil
	case "host":
		return MatchList(strings.Split(strings.ToLower(argument), ","), strings.ToLower(s.HostName())), nil
	case "originalhost":
		return MatchList(strings.Split(strings.ToLower(argument), ","), strings.ToLower(s.Alias)), nil
	case "user":
		return MatchList(patterns, s.User()), nil
	case "localuser":
		return MatchList(patterns, localUser()), nil
	case "tagged":
		if s.Get("tag") == "" {
			return argument == "", nil
		}
		return MatchList(patterns, s.Get("tag")), nil
	case "command":
		return MatchList(patterns, remoteCommand), nil
	case "version":
		return MatchList(patterns, clientVersion()), nil
	case "sessiontype":
		return MatchList(patterns, "exec"), nil
	case "localnetwork":
		return onLocalNetwork(patterns)
	case "exec":
		command, err := s.Command(argument)
		if err != nil {
			return false, err
		}
		return succeeds(ctx, command, execLimit)
	}
	return false, fmt.Errorf("%q is not supported; try --transport=openssh", criterion)
}

// succeeds runs the command of a `Match exec`. One that had to be ended has given no answer, which is an error.
func succeeds(ctx context.Context, command string, limit time.Duration) (bool, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the command %q did not finish within %s", command, limit))
	defer cancel()
	err := exec.CommandContext(ctx, Shell(), "-c", command).Run()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return false, context.Cause(ctx)
	}
	return err == nil, err
}

func onLocalNetwork(subnets []string) (bool, error) {
	own, err := net.InterfaceAddrs()
	for _, text := range subnets {
		subnet, ok := address.ParseSubnet(text)
		if !ok {
			return false, fmt.Errorf("%q is not a subnet", text)
		}
		for _, a := range own {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && subnet.Contains(prefix.Addr()) {
				return true, nil
			}
		}
	}
	return false, err
}
