// Package filecopy is the controller's end of pinch cp. A host is offered only what the command has named,
// and what it sends stays in its own folder.
// It reads the sources and the state tree, and writes under the folder that a fetch names.
package filecopy

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"sync"

	"pinch/cmd/pinch/internal/control/controller"
	"pinch/cmd/pinch/internal/control/rollout"
	"pinch/cmd/pinch/internal/report/result"
	"pinch/internal/base/memo"
	"pinch/internal/lang/value"
	"pinch/internal/proto/transfer"
	"pinch/internal/proto/wire"
	"pinch/roster"
)

// Options are those of a copy in either direction.
type Options struct {
	Preview, KeepTimes, MakeDirs bool
	// Strict fails a host for what is left out.
	Strict bool
	// Saltenv is for a salt:// URL that names none.
	Saltenv string
	// AsSalt gives the results of salt-cp. IgnoreModes is for that command without --chunked.
	AsSalt, IgnoreModes bool
}

// Copy is one run of pinch cp.
type Copy struct {
	Options
	controller *controller.Controller
	function   string
	// words are the sources and the destination, as the history shows them.
	words []string
	// dest is a path on the hosts or, for a fetch, a folder here.
	dest string

	// A copy to hosts has local and served, and a fetch has the paths on each host.
	local  []transfer.Source
	served []served
	remote map[string][]string
	// digests are those of large files, which every host would otherwise have hashed again.
	digests memo.Map[version, string]
}

// Send returns a copy of local paths and salt:// URLs to dest on each host. It fails if a source is not there.
func Send(ctx context.Context, c *controller.Controller, sources []string, dest string, o Options) (*Copy, error) {
	send := &Copy{Options: o, controller: c, function: wire.CopyToHost, words: append(sources[:len(sources):len(sources)], dest), dest: dest}
	return send, send.findSources(ctx, sources)
}

// Fetch returns a copy of each host's paths and globs into its own folder in dir. written are those as they were typed.
func Fetch(c *controller.Controller, paths map[string][]string, written []string, dir string, o Options) (*Copy, error) {
	fetch := &Copy{Options: o, controller: c, function: wire.CopyFromHost, words: append(written[:len(written):len(written)], dir), dest: dir, remote: paths}
	return fetch, checkFolder(dir)
}

// Describe makes the job one that runs this copy.
func (c *Copy) Describe(job *rollout.Job) {
	job.Request = controller.Request{Function: c.function, Args: value.Args{Positional: value.ListOf(c.words...).Items, Keywords: value.NewDict()}}
	if c.Preview {
		job.Request.Args.Keywords.Set("test", true)
	}
	job.Through = func(hosts rollout.Hosts) rollout.Hosts { return through{c, hosts} }
}

// through serves each host its pipe, and makes its result from what went through that.
type through struct {
	*Copy
	hosts rollout.Hosts
}

func (t through) Run(ctx context.Context, hosts []roster.Host, request controller.Request, observer controller.Observer) {
	var tallies sync.Map
	request.Pipes = func(id string) wire.Pipes {
		account := &tally{keepsAll: t.AsSalt}
		tallies.Store(id, account)
		var once sync.Once
		return wire.Pipes{wire.CopyPipe: func(ctx context.Context, pipe *wire.Pipe) {
			once.Do(func() { t.serve(ctx, id, pipe, account, &meter{id: id, show: observer.State}) })
		}}
	}
	done := observer.Done
	observer.Done = func(r result.Result) {
		if account, reached := tallies.LoadAndDelete(r.ID); reached {
			r = t.resultOf(r, account.(*tally))
		}
		done(r)
	}
	t.hosts.Run(ctx, hosts, request, observer)
}

func (c *Copy) serve(ctx context.Context, id string, pipe *wire.Pipe, account *tally, progress *meter) {
	var err error
	if c.function == wire.CopyToHost {
		err = c.send(ctx, id, pipe, account, progress)
	} else {
		err = c.fetch(ctx, id, pipe, account, progress)
	}
	account.whole = err == nil
	if errors.Is(err, transfer.ErrMalformed) || errors.Is(err, transfer.ErrGivenUp) {
		account.brokenOff = err
	}
	if account.brokenOff != nil {
		pipe.HangUp()
	}
}

func (c *Copy) send(ctx context.Context, id string, pipe *wire.Pipe, account *tally, progress *meter) error {
	isFolder, isContents := strings.HasSuffix(c.dest, "/") || strings.HasSuffix(c.dest, "/."), c.namesContents()
	order := wire.CopyOrder{
		Dest: c.dest, Into: isFolder || isContents || len(c.local)+len(c.served) > 1, MakeDest: isFolder || isContents,
		MakeParents: c.MakeDirs, Preview: c.Preview, KeepTimes: c.KeepTimes, IgnoreModes: c.IgnoreModes,
	}
	if c.AsSalt && c.MakeDirs && c.sendsFolder() {
		order.Into = true // salt-cp never gives a folder another name.
	}
	if err := pipe.Queue(order); err != nil {
		return err
	}
	sender := transfer.Sender{Pipe: pipe, Preview: c.Preview, Watcher: progress, Report: account.add}
	return sender.Send(ctx, c.items(ctx, id))
}

func (c *Copy) fetch(ctx context.Context, id string, pipe *wire.Pipe, account *tally, progress *meter) error {
	store, err := openFolder(c.dest, id)
	if err != nil {
		account.brokenOff = err
		return err
	}
	defer store.Close()
	if err := pipe.Send(wire.CopyOrder{Sources: c.remote[id], Preview: c.Preview}); err != nil {
		return err
	}
	receiver := transfer.Receiver{Pipe: pipe, Order: wire.CopyOrder{Preview: c.Preview, KeepTimes: c.KeepTimes}, Store: store, Watcher: progress}
	receiver.Report = func(outcome wire.CopyOutcome) {
		if outcome.Path != "" {
			outcome.Path = filepath.Join(store.path, outcome.Path)
		}
		account.add(outcome)
	}
	return receiver.Receive(ctx)
}
