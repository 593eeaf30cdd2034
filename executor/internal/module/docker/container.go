package docker

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// A container is the engine's description of one. The zero container is one that does not exist.
type container struct{ *value.Dict }

// The states of a container, as Salt tells them apart.
const (
	isRunning = "running"
	isPaused  = "paused"
	isStopped = "stopped"
)

func (c container) exists() bool { return c.Dict != nil }

func (c container) id() string { return c.StringAt("Id") }

func (c container) name() string { return strings.TrimPrefix(c.StringAt("Name"), "/") }

// state is None for a container that does not exist.
func (c container) state() value.Value {
	switch {
	case !c.exists():
		return nil
	case c.DictAt("State").At("Paused") == true:
		return isPaused
	case c.DictAt("State").At("Running") == true:
		return isRunning
	}
	return isStopped
}

func (c container) removesItself() bool { return c.DictAt("HostConfig").At("AutoRemove") == true }

func (c container) endpoints() *value.Dict { return c.DictAt("NetworkSettings").DictAt("Networks") }

func (c container) hasMAC(address string) bool {
	for _, holder := range append(c.endpoints().Values(), c.At("Config")) {
		if strings.EqualFold(value.AsDict(holder).StringAt("MacAddress"), address) {
			return true
		}
	}
	return false
}

// isNamed guards against the engine's taking a name such as "db" for the start of another object's ID.
func isNamed(found *value.Dict, name string) bool {
	isID := len(name) >= 12 && strings.HasPrefix(found.StringAt("Id"), name)
	return isID || strings.TrimPrefix(found.StringAt("Name"), "/") == name
}

func (c *client) findContainer(ctx context.Context, name string) (container, error) {
	name = strings.TrimPrefix(name, "/")
	found, err := c.find(ctx, "/containers/"+name+"/json")
	if err != nil || !isNamed(found, name) {
		return container{}, err
	}
	return container{found}, nil
}

// container is findContainer for one that must exist.
func (c *client) container(ctx context.Context, name string) (container, error) {
	found, err := c.findContainer(ctx, name)
	if err == nil && !found.exists() {
		err = &apiError{http.StatusNotFound, "No such container: " + name}
	}
	return found, err
}

// act posts an action such as start.
func (c *client) act(ctx context.Context, id, action string, query url.Values) error {
	return c.post(ctx, "/containers/"+id+"/"+action, query, nil)
}

// create returns the engine's answer, with Id and Warnings. An empty name has the engine choose one.
func (c *client) create(ctx context.Context, name string, s spec) (*value.Dict, error) {
	body := under(value.DictOf("Image", s.image, "HostConfig", s.hostConfig), s.config)
	mode := s.hostConfig.StringAt("NetworkMode")
	if endpoint := s.networks.DictAt(mode); endpoint != nil {
		body.Set("NetworkingConfig", value.DictOf("EndpointsConfig", value.DictOf(mode, endpoint)))
	}
	answer, err := c.call(ctx, http.MethodPost, "/containers/create", url.Values{"name": {name}, "platform": {s.platform}}, body)
	return value.AsDict(answer), err
}

// discard removes a container that was just made, also when the job is being interrupted.
func (c *client) discard(ctx context.Context, id string) error {
	err := c.delete(context.WithoutCancel(ctx), "/containers/"+id, url.Values{"force": {"1"}, "v": {"1"}})
	if hasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// halt stops or restarts a container. Without a timeout, the container's own counts.
func (c *client) halt(ctx context.Context, target container, action string, timeout bind.Optional[int]) error {
	seconds, own := target.DictAt("Config").At("StopTimeout").(int64)
	if timeout.Set || !own {
		seconds = int64(timeout.Or(10))
	}
	if seconds >= 0 { // A negative one waits for ever.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout+time.Duration(seconds)*time.Second)
		defer cancel()
	}
	query := url.Values{"t": {strconv.FormatInt(seconds, 10)}}
	_, err := c.await(ctx, http.MethodPost, "/containers/"+target.id()+"/"+action, query, nil)
	return err
}

// stop also waits until a container that removes itself has gone, and so has freed its name.
func (c *client) stop(ctx context.Context, target container, timeout bind.Optional[int]) error {
	if target.state() == isStopped {
		return nil
	}
	if err := c.halt(ctx, target, "stop", timeout); err != nil || !target.removesItself() {
		return err
	}
	return c.awaitRemoval(ctx, target.id())
}

func (c *client) awaitRemoval(ctx context.Context, id string) error {
	err := c.act(ctx, id, "wait", url.Values{"condition": {"removed"}})
	if hasStatus(err, http.StatusNotFound) {
		return nil
	}
	return err
}

// remove takes a container that has gone by itself for removed.
func (c *client) remove(ctx context.Context, target container, force, volumes bool) error {
	query := url.Values{"force": {strconv.FormatBool(force)}, "v": {strconv.FormatBool(volumes)}}
	err := c.delete(ctx, "/containers/"+target.id(), query)
	switch {
	case hasStatus(err, http.StatusNotFound):
		return nil
	case hasStatus(err, http.StatusConflict) && force && target.removesItself():
		return c.awaitRemoval(ctx, target.id())
	}
	return err
}

// logs returns both streams, or those that the query names, in the order in which they were written.
func (c *client) logs(ctx context.Context, target container, query url.Values) (string, error) {
	answer, err := c.open(ctx, request{method: http.MethodGet, path: "/containers/" + target.id() + "/logs", query: query})
	if err != nil {
		return "", err
	}
	defer answer.Close()
	var text strings.Builder
	if target.DictAt("Config").At("Tty") == true {
		_, err = io.Copy(&text, answer)
		return text.String(), err
	}
	// Without a terminal, each piece follows eight bytes that end with its length.
	for {
		var header [8]byte
		if _, err := io.ReadFull(answer, header[:]); errors.Is(err, io.EOF) {
			return text.String(), nil
		} else if err != nil {
			return "", err
		}
		if _, err := io.CopyN(&text, answer, int64(binary.BigEndian.Uint32(header[4:]))); err != nil {
			return "", err
		}
	}
}

// spareName is a name for a container while another has the real one.
func spareName(name, role string) string {
	return name + "_" + role + "_" + strings.ToLower(rand.Text()[:8])
}
