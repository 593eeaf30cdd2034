package python

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"

	"pinch/executor/internal/core/host"
	"pinch/executor/internal/system/proc"
	"pinch/internal/base/excerpt"
	"pinch/internal/base/fault"
	"pinch/internal/lang/value"
	"pinch/internal/proto/wire"
)

// quotedOutputBytes is how much of what a process printed last is in the error that says it has ended.
const quotedOutputBytes = 4 << 10

// A process is one running Python. pinch_runtime/link.py describes the messages.
type process struct {
	*proc.Coprocess
	replies *bufio.Reader
	program string
	// tree is the folder of the tree's files.
	tree string
	told told
	// ended is why it can no longer be asked.
	ended error
}

// A peer is what a process talks to during a request.
type peer interface {
	logsTo() *host.Host
	news(p *process) *value.Dict
	hear(p *process, news *value.Dict)
	serve(ctx context.Context, operation string, arguments *value.Dict) (value.Value, error)
}

func startProcess(program, tree string, start proc.Starter) (*process, error) {
	c, err := proc.StartCoprocess(start)
	if err != nil {
		return nil, err
	}
	return &process{Coprocess: c, replies: bufio.NewReader(c.Replies), program: program, tree: tree}, nil
}

// reference is how the process knows a plug-in.
func (p *process) reference(plugin wire.Plugin) value.Value {
	path := plugin.Path
	if inTree(plugin) {
		path = filepath.Join(p.tree, path)
	}
	return value.Tuple{plugin.Kind, plugin.Name, path}
}

func inTree(plugin wire.Plugin) bool { return strings.HasSuffix(plugin.Path, ".py") }

// ask sends a request, and serves the process's own until the answer comes. If ctx ends first, so does the process.
func (p *process) ask(ctx context.Context, with peer, operation string, arguments *value.Dict) (value.Value, error) {
	if err := errors.Join(p.ended, context.Cause(ctx)); err != nil {
		return nil, err
	}
	request, err := marshal(value.Tuple{operation, arguments})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, p.Unblock)()
	err = p.send("ask", with.news(p), request)
	for err == nil {
		var kind string
		var body value.Value
		if kind, body, err = p.receive(with); err != nil {
			break
		}
		logOutput(with.logsTo(), p.Output())
		switch parts, _ := value.Items(body); {
		case ctx.Err() != nil:
			err = ctx.Err()
		case kind == "ok":
			return body, nil
		case kind == "error":
			return nil, failure(body)
		case len(parts) != 2:
			err = errMalformed
		case kind == "log":
			with.logsTo().Logf(goLevel(parts[0]), "%s", value.Str(parts[1]))
		default:
			err = p.answer(ctx, with, value.Str(parts[0]), value.AsDict(parts[1]))
		}
	}
	return nil, p.end(ctx, err)
}

func (p *process) answer(ctx context.Context, with peer, operation string, arguments *value.Dict) error {
	answer, err := with.serve(ctx, operation, arguments)
	if stopped := errors.Join(p.ended, ctx.Err()); stopped != nil {
		return stopped
	}
	var body []byte
	if err == nil {
		body, err = marshal(value.From(answer))
	}
	if err == nil {
		return p.send("ok", with.news(p), body)
	}
	kind := ""
	if errors.Is(err, fault.Argument) {
		kind = "argument"
	}
	if body, err = marshal(value.DictOf("kind", kind, "message", err.Error())); err != nil {
		return err
	}
	return p.send("error", with.news(p), body)
}

func marshal(v value.Value) ([]byte, error) { return wire.Marshal(&v) }

// send takes a body that is encoded already, since news must not be made for a message that cannot be sent.
func (p *process) send(kind string, news *value.Dict, body []byte) error {
	head, err := marshal(value.Tuple{kind, news, nil})
	if err != nil {
		return err
	}
	head = head[:len(head)-1] // The body takes the place of None.
	message := binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(head)+len(body)), uint32(len(head)+len(body)))
	_, err = p.Requests.Write(append(append(message, head...), body...))
	return err
}

var errMalformed = errors.New("it wrote something other than a message to descriptor 4")

func (p *process) receive(with peer) (kind string, body value.Value, err error) {
	var length uint32
	if err := binary.Read(p.replies, binary.BigEndian, &length); err != nil {
		return "", nil, err
	}
	if length > 2*wire.MaxMessageBytes {
		return "", nil, errMalformed
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(p.replies, data); err != nil {
		return "", nil, err
	}
	var message value.Value
	if err := wire.Unmarshal(data, &message); err != nil {
		return "", nil, unreadable{err}
	}
	parts, _ := value.Items(message)
	if len(parts) != 3 {
		return "", nil, errMalformed
	}
	with.hear(p, value.AsDict(parts[1]))
	return value.Str(parts[0]), parts[2], nil
}

// unreadable is a message that is past a limit, or is none.
type unreadable struct{ error }

// end stops the process and says why. That is never for Python to decide, which may have caught the interrupt.
func (p *process) end(ctx context.Context, cause error) error {
	if p.ended != nil {
		return p.ended
	}
	_, refused := errors.AsType[unreadable](cause)
	refused = refused || errors.Is(cause, errMalformed)
	if ctx.Err() == nil && !refused {
		p.AwaitExit()
	}
	how, output := p.Stop()
	switch {
	case ctx.Err() != nil:
		p.ended = fmt.Errorf("%s was stopped: %w", p.program, context.Cause(ctx))
	case refused:
		p.ended = fmt.Errorf("%s was stopped: %w", p.program, cause)
	default:
		p.ended = fmt.Errorf("%s %s before it had answered", p.program, how)
	}
	if output = strings.TrimSpace(output); output != "" {
		p.ended = fmt.Errorf("%w\n%s", p.ended, excerpt.Of(output, quotedOutputBytes))
	}
	return p.ended
}

func (p *process) close(h *host.Host) {
	if p.ended == nil {
		p.ended = errors.New("Python has been closed")
		logOutput(h, p.Close())
	}
}

// failure is the error for an exception.
func failure(report value.Value) error {
	d := value.AsDict(report)
	line, _ := d.At("line").(int64)
	f := fault.Place{File: d.StringAt("file"), Line: int(line)}.Errorf("%s", d.StringAt("message"))
	f.Excerpt = d.StringAt("trace")
	if value.Truth(d.At("unsupported")) {
		f.Err = unsupported{f.Err}
	}
	return f
}

// unsupported is something of Salt's that Python used and pinch lacks.
type unsupported struct{ error }

// logOutput logs the text in one piece, so that a secret of several lines is still masked.
func logOutput(h *host.Host, output string) {
	if output = strings.TrimRight(output, "\n"); output != "" {
		h.Logf(slog.LevelInfo, "Python printed: %s", output)
	}
}

// Python's levels are 10 apart, with INFO at 20, and slog's 4 apart, with Info at 0.
func pythonLevel(level slog.Level) int { return 20 + int(level)*10/4 }

func goLevel(level value.Value) slog.Level {
	n, _ := level.(int64)
	return min(slog.Level(n/10-2)*4, slog.LevelError)
}
