package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"pinch/internal/proto/wire"
)

// Receiver is the other end of a copy.
type Receiver struct {
	Pipe  *wire.Pipe
	Order wire.CopyOrder
	Store Store
	// Watcher may be nil. Without Report, the outcomes are told to the sender.
	Watcher Watcher
	Report  func(wire.CopyOutcome)

	// folders holds the one that the last entry is in, and those above it. left are those that have just been left.
	folders, left []folder
	hasher        Hasher

	mu       sync.Mutex
	outcomes []wire.CopyOutcome
}

// Receive takes all that is offered. A file that fails is an outcome, and not an error.
func (r *Receiver) Receive(ctx context.Context) error {
	if err := r.enterDest(); err != nil {
		return err
	}
	err := r.receiveBatches(ctx)
	r.leave(0)
	r.finishFolders(r.left)
	_ = r.answer(nil) // It can arrive and yet fail, if the job ends at once. A sender that misses it knows.
	return err
}

func (r *Receiver) receiveBatches(ctx context.Context) error {
	var earlier *batch
	for {
		var entries []wire.CopyEntry
		if err := r.Pipe.Receive(&entries); err != nil {
			return err
		} else if len(entries) > batchSize {
			return ErrMalformed
		}
		var later *batch
		if len(entries) > 0 {
			files, err := r.takeAll(entries)
			if err != nil {
				return err
			}
			later, r.left = &batch{files, r.left}, nil
			if err := r.Pipe.Send(r.digestsOf(ctx, files)); err != nil {
				return err
			}
		}
		if earlier != nil {
			if err := r.receive(ctx, earlier); err != nil {
				return err
			}
		}
		if earlier = later; later == nil {
			return nil
		}
	}
}

// A batch is what is still to do for entries that have been answered: their files, and then the folders that those fill up.
type batch struct {
	files []file
	left  []folder
}

func (r *Receiver) receive(ctx context.Context, b *batch) error {
	coming, err := r.sortOut(b.files)
	if err != nil {
		return err
	}
	defer r.finishFolders(b.left)
	return r.writeAll(ctx, coming)
}

// takeAll deals with the folders and the links, answers, and returns the files that may be needed.
func (r *Receiver) takeAll(entries []wire.CopyEntry) (files []file, err error) {
	needs := make([]wire.CopyNeed, len(entries))
	for i, entry := range entries {
		isName := entry.Name != "" && entry.Name != "." && entry.Name != ".." && !strings.ContainsAny(entry.Name, "/\x00")
		if !isName || entry.Depth < 0 || entry.Depth >= len(r.folders) || entry.Kind > wire.CopyUnreadable {
			return nil, fmt.Errorf("%w: it offers %.200q", ErrMalformed, entry.Name)
		}
		if f := r.take(entry); f.need != wire.NeedNothing {
			files, needs[i] = append(files, f), f.need
		}
	}
	return files, r.answer(needs)
}

func (r *Receiver) answer(needs []wire.CopyNeed) error {
	answer := wire.CopyAnswer{Needs: needs, Outcomes: r.outcomes}
	r.outcomes = nil
	return r.Pipe.Send(answer)
}

func (r *Receiver) report(outcome wire.CopyOutcome, err error) {
	if err != nil {
		outcome.Change, outcome.Size, outcome.Why = wire.CopyFailed, 0, reason(outcome.Path, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Report != nil {
		r.Report(outcome)
	} else {
		r.outcomes = append(r.outcomes, outcome)
	}
}

// reason leaves out the path that the outcome has anyway.
func reason(path string, err error) string {
	if failed, ok := errors.AsType[*fs.PathError](err); ok && strings.HasSuffix(path, failed.Path) {
		return failed.Err.Error()
	}
	return err.Error()
}

func (r *Receiver) digestsOf(ctx context.Context, files []file) (digests []string) {
	for _, f := range files {
		if f.need == wire.NeedContentIfOther {
			digest, _ := r.hasher.Digest(ctx, func() (io.ReadCloser, error) { return r.Store.Open(f.path) }) // What cannot be read is replaced.
			digests = append(digests, digest)
		}
	}
	return digests
}

// sortOut returns the files whose content will come, and is done with the others.
func (r *Receiver) sortOut(files []file) (coming []file, err error) {
	var differs []bool
	if err := r.Pipe.Receive(&differs); err != nil {
		return nil, err
	}
	for _, f := range files {
		isSame := false
		if f.need == wire.NeedContentIfOther {
			if len(differs) == 0 {
				return nil, ErrMalformed
			}
			isSame, differs = !differs[0], differs[1:]
		}
		switch {
		case isSame:
			r.adjust(f)
		case r.Order.Preview:
			r.report(f.outcome(f.Size), r.Store.Writable(f.path, r.newMode(f)))
		default:
			coming = append(coming, f)
		}
	}
	return coming, nil
}
