package host

import (
	"cmp"
	"context"
	"errors"
	"io"

	"pinch/internal/proto/wire"
)

// OpenInput returns what is piped to pinch under --stdin. Only a clean end of that gives io.EOF. Reads fail once ctx has ended.
func (h *Host) OpenInput(ctx context.Context) (io.Reader, error) {
	link, ok := h.Controller.(*wire.Link)
	if !ok {
		return nil, errors.New("this job has no input")
	}
	// It is not closed, which would drain it. It ends with the job.
	pipe, err := link.OpenPipe(ctx, wire.PipeStdin)
	if err != nil {
		return nil, err
	}
	var granted bool
	if err := pipe.Receive(&granted); err != nil {
		return nil, cmp.Or(h.Halted(ctx), err)
	}
	return pipe.Content(), nil
}
