package python

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/proc"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// A Pool starts one interpreter for all the sessions of a job, which must have the same plug-ins. That one only
// imports their files; each session gets a fork of it. The zero Pool is ready, and it is safe for concurrent use.
type Pool struct {
	once sync.Once
	// turn is held while the parent is talked to.
	turn      chan struct{}
	parent    *process
	control   *os.File // The socket through which the parent is given a fork's pipes.
	preloaded map[string]bool
	log       *host.Host

	// learned are the plug-ins that forks have loaded for themselves, by their Path.
	learned sync.Map
}

func (p *Pool) learn(plugin wire.Plugin) {
	if p != nil {
		p.learned.Store(plugin.Path, plugin)
	}
}

func (p *Pool) take(ctx context.Context) (release func(), err error) {
	p.once.Do(func() { p.turn = make(chan struct{}, 1) })
	select {
	case p.turn <- struct{}{}:
		return func() { <-p.turn }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("stopped while Python was starting: %w", context.Cause(ctx))
	}
}

// Close ends the interpreter. It is started again if another session needs it.
func (p *Pool) Close() {
	release, _ := p.take(context.Background())
	defer release()
	p.dropParent()
}

func (p *Pool) dropParent() {
	if p.parent != nil {
		p.control.Close()
		p.parent.close(p.log)
		p.parent = nil
	}
}

func (p *Pool) fork(ctx context.Context, r *Runtime, first wire.Plugin) (*process, error) {
	release, err := p.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if p.parent == nil || p.parent.ended != nil {
		if err := p.startParent(ctx, r, first); err != nil {
			return nil, err
		}
	}
	wanted := []wire.Plugin{first}
	for _, plugin := range p.learned.Range {
		wanted = append(wanted, plugin.(wire.Plugin))
	}
	for _, plugin := range wanted {
		if plugin.Path == "" || p.preloaded[plugin.Path] {
			continue
		}
		p.preloaded[plugin.Path] = true
		// A module that fails here fails again in the fork, which reports it.
		_, err := p.parent.ask(ctx, bystander{r.host}, "preload", value.DictOf("plugin", p.parent.reference(plugin)))
		if p.parent.ended != nil {
			return nil, fmt.Errorf("%s: %w", plugin.Origin, err)
		}
	}
	return startProcess(p.parent.program, p.parent.tree, p.starter(ctx, r.host))
}

func (p *Pool) startParent(ctx context.Context, r *Runtime, first wire.Plugin) error {
	p.dropParent()
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "control"), os.NewFile(uintptr(ends[1]), "control")
	defer theirs.Close()
	if p.parent, err = r.launch(ctx, first.Origin, theirs); err != nil {
		ours.Close()
		return err
	}
	p.control, p.preloaded, p.log = ours, map[string]bool{}, r.host
	return nil
}

// starter hands pipes to the parent. The fork's ID comes back on one more, and later how it ended.
func (p *Pool) starter(ctx context.Context, h *host.Host) proc.Starter {
	return func(pipes proc.Pipes) (pid int, wait func() syscall.WaitStatus, err error) {
		ours, theirs, err := os.Pipe()
		if err != nil {
			return 0, nil, err
		}
		rights := syscall.UnixRights(int(pipes.Requests.Fd()), int(pipes.Replies.Fd()), int(pipes.Output.Fd()), int(theirs.Fd()))
		err = syscall.Sendmsg(int(p.control.Fd()), []byte{0}, rights, nil, 0)
		theirs.Close()
		if err == nil {
			// The parent serves all hosts, so the end of one's time must not end it in so short a request.
			_, err = p.parent.ask(context.WithoutCancel(ctx), bystander{h}, "fork", nil)
		}
		status := bufio.NewReader(ours)
		if err == nil {
			_, err = fmt.Fscanln(status, &pid)
		}
		if err != nil {
			ours.Close()
			return 0, nil, fmt.Errorf("Python could not fork: %w", err)
		}
		return pid, func() syscall.WaitStatus {
			defer ours.Close()
			ended := syscall.WaitStatus(syscall.SIGKILL)
			_, _ = fmt.Fscanln(status, &ended) // Without a word, its supervisor was killed too.
			return ended
		}, nil
	}
}
