package docker

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"pinch/executor/internal/core/state"
	"pinch/internal/lang/value"
)

// deploy creates the container, or replaces it. The new one is complete before the old one is touched.
func (d *deployment) deploy(ctx context.Context, r *report) error {
	if d.image == nil {
		pulled, err := d.client.pull(ctx, d.Image, d.spec.platform)
		if err != nil {
			return fmt.Errorf("Failed to pull %s: %w", d.Image, err)
		}
		r.changes.Set("image", pulled)
		if d.image, err = d.client.image(ctx, d.Image); err != nil {
			return err
		}
	}
	name := d.Name
	if d.old.exists() {
		name = spareName(d.old.name(), "new")
	}
	_, fresh, err := d.client.prepare(ctx, name, d.spec, d.endpoints)
	if err != nil {
		return err
	}
	if d.old.exists() {
		return d.replace(ctx, fresh, r)
	}
	noteNetworks(r, endpointChanges(fresh, d.endpoints))
	r.changes.Set("container_id", value.DictOf("added", fresh.id()))
	r.say("Created container '%s'", d.Name)
	if err := d.start(ctx, fresh.id()); err != nil {
		return err
	}
	return d.conclude(ctx, fresh.id(), r)
}

// prepare creates a container and puts it on its networks, or leaves nothing behind.
// It returns the engine's answer, and the container as it was before it was connected.
func (c *client) prepare(ctx context.Context, name string, s spec, endpoints *value.Dict) (*value.Dict, container, error) {
	answer, err := c.create(ctx, name, s)
	if err != nil {
		return nil, container{}, err
	}
	for _, warning := range textsOf(answer.At("Warnings")) {
		c.host.WarnOnce("docker: " + warning)
	}
	fresh, err := c.container(ctx, answer.StringAt("Id"))
	if err == nil {
		_, err = c.rewire(ctx, fresh, endpoints)
	}
	if err != nil {
		return nil, container{}, errors.Join(err, c.discard(ctx, answer.StringAt("Id")))
	}
	return answer, fresh, nil
}

func (d *deployment) replace(ctx context.Context, fresh container, r *report) error {
	var differences *value.Dict
	if !d.Force && !d.hasNewImage() {
		// The plan may have taken a default that the engine does not tell for a difference. The real container settles it.
		differences = d.spec.differences(d.old, fresh.Dict)
		if differences.Len() == 0 {
			if err := d.client.discard(ctx, fresh.id()); err != nil {
				return err
			}
			return d.adjust(ctx, r)
		}
	}
	// An interrupt must not leave the service stopped, or under another name.
	ctx = context.WithoutCancel(ctx)
	if err := d.swap(ctx, fresh); err != nil {
		return errors.Join(err, d.client.discard(ctx, fresh.id()), d.restore(ctx, r))
	}
	if differences != nil {
		r.changes.Set("container", differences)
	}
	noteNetworks(r, endpointChanges(d.old, d.endpoints))
	r.changes.Set("container_id", value.DictOf("added", fresh.id()))
	r.say("Replaced container '%s'", d.Name)
	if d.hasNewImage() {
		r.changes.Set("image", state.Change(d.old.At("Image"), d.image.At("Id")))
		r.say("Container has a new image")
	}
	if err := d.client.remove(ctx, d.old, false, false); err != nil {
		return fmt.Errorf("Failed to remove the old container %s: %w", shortID(d.old.id()), err)
	}
	within(r.changes, "container_id").Set("removed", value.ListOf(d.old.id()))
	return d.conclude(ctx, fresh.id(), r)
}

// swap gives the new container the old one's name and starts it. The old one is kept under another name.
func (d *deployment) swap(ctx context.Context, fresh container) error {
	if err := d.client.stop(ctx, d.old, d.ShutdownTimeout); err != nil {
		return fmt.Errorf("Failed to stop container '%s': %w", d.Name, err)
	}
	err := d.client.act(ctx, d.old.id(), "rename", url.Values{"name": {spareName(d.old.name(), "old")}})
	if err != nil && !hasStatus(err, http.StatusNotFound) {
		return err
	}
	if err := d.client.act(ctx, fresh.id(), "rename", url.Values{"name": {d.old.name()}}); err != nil || !d.Start {
		return err
	}
	return d.start(ctx, fresh.id())
}

// restore undoes a swap that has failed.
func (d *deployment) restore(ctx context.Context, r *report) error {
	now, err := d.client.findContainer(ctx, d.old.id())
	if err != nil {
		return err
	}
	if !now.exists() {
		r.changes.Set("container_id", value.DictOf("removed", value.ListOf(d.old.id())))
		return errors.New("The old container has removed itself, since it had auto_remove")
	}
	if now.name() != d.old.name() {
		err = d.client.act(ctx, now.id(), "rename", url.Values{"name": {d.old.name()}})
	}
	if d.old.state() != isStopped && now.state() == isStopped {
		err = errors.Join(err, d.client.act(ctx, now.id(), "start", nil))
	}
	if err != nil {
		return fmt.Errorf("Failed to put the old container %s back: %w", now.name(), err)
	}
	r.say("The old container was put back")
	return nil
}
