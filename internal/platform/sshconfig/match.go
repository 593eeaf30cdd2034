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

	"pinch/internal/platform/address"
)

// remoteCommand is how the commands of a job begin.
const remoteCommand = "exec /bin/sh"

// clientVersion is that of the user's own ssh, if it is new enough to know `Match version`.
var clientVersion = sync.OnceValue(func() string {
	said, _ := exec.Command("ssh", "-V").CombinedOutput()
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
			if args = args[1:]; len(args) == 0 {
				return false, fmt.Errorf("%s needs an argument", criterion)
			}
			argument = args[0]
		}
		if criterion == "exec" && !result {
			continue
		}
		s.wantsFinal = s.wantsFinal || criterion == "final" && !negated
		holds, err := s.holds(ctx, criterion, argument)
		if err != nil {
			return false, err
		}
		result = result && holds != negated
	}
	return result, nil
}

func (s *Settings) holds(ctx context.Context, criterion, argument string) (bool, error) {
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
		err = exec.CommandContext(ctx, Shell(), "-c", command).Run()
		if _, failed := errors.AsType[*exec.ExitError](err); failed {
			return false, ctx.Err()
		}
		return err == nil, err
	}
	return false, fmt.Errorf("%q is not supported; try --transport=openssh", criterion)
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
