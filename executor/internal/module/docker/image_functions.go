package docker

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
)

// images returns the images that have a name, by their IDs.
//
//	docker.images
type images struct {
	Verbose bool `arg:"verbose"` // Add what docker.inspect_image gives, as Info.
	All     bool `arg:"all"`     // Also those without a name.
}

func (f images) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	c, err := connect(ctx, h, 0)
	if err != nil {
		return nil, err
	}
	listed, err := c.list(ctx, "/images/json", url.Values{"all": {strconv.FormatBool(f.All)}})
	if err != nil {
		return nil, err
	}
	if !f.All {
		listed = slices.DeleteFunc(listed, func(image *value.Dict) bool { return len(tagsOf(image)) == 0 })
	}
	return c.byID(ctx, "images", listed, f.Verbose)
}

// listTags returns the names of all images.
//
//	docker.list_tags
type listTags struct{}

func (listTags) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	c, err := connect(ctx, h, 0)
	if err != nil {
		return nil, err
	}
	_, tags, err := c.inventory(ctx)
	return tags, err
}

// inspectImage returns the engine's description of an image.
//
//	docker.inspect_image nginx:1.27
type inspectImage struct {
	Name string `arg:"name,required"` // The name or ID of the image.
}

func (f inspectImage) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	c, err := connect(ctx, h, 0)
	if err != nil {
		return nil, err
	}
	image, err := c.image(ctx, f.Name)
	return withHumanSizes(image), err
}

// resolveImageID returns the ID of an image, or False if the host lacks it.
//
//	docker.resolve_image_id nginx:1.27
type resolveImageID struct {
	Name string `arg:"name,required"` // The name or ID of the image.
}

func (f resolveImageID) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	c, err := connect(ctx, h, 0)
	if err != nil {
		return nil, err
	}
	image, err := c.findImage(ctx, f.Name)
	if image == nil {
		return false, err
	}
	return image.At("Id"), nil
}

// pullImage pulls an image, and returns its Layers and Status. It takes credentials as docker_image.present does.
//
//	docker.pull nginx:1.27
//
// Unlike Salt, a pull that breaks off is an error.
type pullImage struct {
	Image string       `arg:"image,required"` // The image. The default tag is latest.
	_     bind.Lacking `arg:"insecure_registry,api_response"`
	_     bind.Inert   `arg:"client_timeout"`
}

func (f pullImage) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	c, err := connect(ctx, h, 0)
	if err != nil {
		return nil, err
	}
	return c.pull(ctx, f.Image, "")
}

// tagImage gives an image one more name.
//
//	docker.tag nginx:1.27 example/web 1
type tagImage struct {
	Name       string     `arg:"name,required"`        // The name or ID of the image.
	Repository string     `arg:"repository,required"`  // The new name.
	Tag        string     `arg:"tag" default:"latest"` // Its tag.
	_          bind.Inert `arg:"force"`
}

func (f tagImage) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	c, err := connect(ctx, h, 0)
	if err != nil {
		return nil, err
	}
	return true, c.tag(ctx, f.Name, f.Repository, f.Tag)
}

// loadImage loads an archive of `docker save`, and returns the new Layers.
//
//	docker.load salt://app.tar repository=example/app tag=2
//
// Unlike Salt, an image that the host had already gets the name too.
type loadImage struct {
	Path       string `arg:"path,required"` // A path, or a URL such as salt://.
	Repository string `arg:"repository"`    // A name for the image.
	Tag        string `arg:"tag"`           // Its tag.
}

func (f loadImage) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	c, err := connect(ctx, h, 0)
	if err != nil {
		return nil, err
	}
	if (f.Repository == "") != (f.Tag == "") {
		return nil, errors.New("If tagging, both a repository and tag are required")
	}
	file, err := h.Files.Locate(ctx, fileclient.Source{URL: f.Path, Saltenv: h.Saltenv("")})
	if err != nil {
		return nil, err
	}
	return c.load(ctx, file, f.Repository, f.Tag)
}

// removeImage removes images, and returns the Layers and Tags that have gone.
//
//	docker.rmi example/app:1
//
// Unlike Salt, an image that has other names stays under those.
type removeImage struct {
	Names []string `arg:"*args"`                // Their names or IDs.
	Force bool     `arg:"force"`                // Remove a name even if a container uses the image.
	Prune bool     `arg:"prune" default:"true"` // Also remove their parents that have no name.
}

func (f removeImage) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	c, err := connect(ctx, h, 0)
	if err != nil {
		return nil, err
	}
	result, err := c.removeImages(ctx, f.Names, f.Force, f.Prune)
	if err != nil && result != nil {
		return host.Unsuccessful(result, err)
	}
	return result, err
}
