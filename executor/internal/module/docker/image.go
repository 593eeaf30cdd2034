package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"pinch/executor/internal/core/fileclient"
	"pinch/internal/lang/value"
)

func (c *client) findImage(ctx context.Context, name string) (*value.Dict, error) {
	return c.find(ctx, "/images/"+name+"/json")
}

func (c *client) image(ctx context.Context, name string) (*value.Dict, error) {
	return c.get(ctx, "/images/"+name+"/json")
}

// splitTag takes a name without a tag for latest. The engine would pull every tag.
func splitTag(image string) (repository, tag string) {
	if repository, digest, found := strings.Cut(image, "@"); found {
		return repository, digest
	}
	repository, tag = cutLast(image, ":")
	if repository == "" || strings.Contains(tag, "/") {
		return image, "latest"
	}
	return repository, tag
}

func (c *client) pull(ctx context.Context, image, platform string) (*value.Dict, error) {
	began := time.Now()
	credentials, err := c.credentials(ctx)
	if err != nil {
		return nil, err
	}
	auth, err := headerText(credentials.DictAt(registryOf(image)))
	if err != nil {
		return nil, err
	}
	repository, tag := splitTag(image)
	events, err := c.events(ctx, request{
		method: http.MethodPost, path: "/images/create",
		query:  url.Values{"fromImage": {repository}, "tag": {tag}, "platform": {platform}},
		header: http.Header{"X-Registry-Auth": {auth}},
	})
	if err != nil {
		return nil, withHelperHint(err, registryOf(image))
	}
	result := value.DictOf("Time_Elapsed", time.Since(began).Seconds(), "retcode", 0)
	noteLayers(result, events)
	return result, nil
}

func noteLayers(result *value.Dict, events []*value.Dict) {
	for _, event := range events {
		switch status := event.StringAt("status"); {
		case status == "Already exists":
			addTo(within(result, "Layers"), "Already_Pulled", event.At("id"))
		case status == "Pull complete":
			addTo(within(result, "Layers"), "Pulled", event.At("id"))
		case strings.HasPrefix(status, "Status: "):
			result.Set("Status", strings.TrimPrefix(status, "Status: "))
		}
	}
}

func (c *client) tag(ctx context.Context, image, repository, tag string) error {
	return c.post(ctx, "/images/"+image+"/tag", url.Values{"repo": {repository}, "tag": {tag}}, nil)
}

// inventory returns the IDs and the tags of all images.
func (c *client) inventory(ctx context.Context) (ids, tags []string, err error) {
	images, err := c.list(ctx, "/images/json", url.Values{"all": {"1"}})
	for _, image := range images {
		ids = append(ids, image.StringAt("Id"))
		tags = append(tags, tagsOf(image)...)
	}
	slices.Sort(tags)
	return ids, tags, err
}

func tagsOf(image *value.Dict) []string {
	return without(textsOf(image.At("RepoTags")), []string{"<none>:<none>"})
}

func without(all, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(unwanted, item) })
}

// load reads an archive of `docker save`. With a repository, it gives the archive's image that name.
func (c *client) load(ctx context.Context, file *fileclient.File, repository, tag string) (*value.Dict, error) {
	began := time.Now()
	before, _, err := c.inventory(ctx)
	if err != nil {
		return nil, err
	}
	content, err := file.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	events, err := c.events(ctx, request{
		method: http.MethodPost, path: "/images/load", query: url.Values{"quiet": {"1"}},
		header: http.Header{"Content-Type": {"application/x-tar"}}, body: io.NopCloser(content),
	})
	if err != nil {
		return nil, err
	}
	after, _, err := c.inventory(ctx)
	if err != nil {
		return nil, err
	}
	layers := value.NewList()
	for _, id := range without(after, before) {
		layers.Append(id[:min(len(id), 12)]) // Salt counts "sha256:" among the twelve.
	}
	result := value.DictOf("Time_Elapsed", time.Since(began).Seconds(), "Path", file.URL, "Layers", layers)
	if repository == "" {
		return result, nil
	}
	result.Set("Image", repository+":"+tag)
	return result, c.tagLoaded(ctx, events, repository, tag)
}

func (c *client) tagLoaded(ctx context.Context, events []*value.Dict, repository, tag string) error {
	var ids []string
	for _, event := range events {
		for line := range strings.Lines(event.StringAt("stream")) {
			lead, name, _ := strings.Cut(strings.TrimSpace(line), ": ")
			if lead != "Loaded image" && lead != "Loaded image ID" {
				continue
			}
			if name == repository+":"+tag {
				return nil
			}
			image, err := c.image(ctx, name)
			if err != nil {
				return err
			}
			ids = append(ids, image.StringAt("Id"))
		}
	}
	slices.Sort(ids)
	if ids = slices.Compact(ids); len(ids) != 1 {
		return fmt.Errorf("the archive holds %d images, so none was tagged as %s:%s", len(ids), repository, tag)
	}
	return c.tag(ctx, ids[0], repository, tag)
}

// removeImages returns what has gone, also if the engine has refused some.
func (c *client) removeImages(ctx context.Context, names []string, force, prune bool) (*value.Dict, error) {
	ids, tags, err := c.inventory(ctx)
	if err != nil {
		return nil, err
	}
	var failures []string
	query := url.Values{"force": {strconv.FormatBool(force)}, "noprune": {strconv.FormatBool(!prune)}}
	for _, name := range names {
		if err := c.delete(ctx, "/images/"+name, query); err != nil {
			failures = append(failures, err.Error())
		}
	}
	idsLeft, tagsLeft, err := c.inventory(ctx)
	if err != nil {
		return nil, err
	}
	result := value.DictOf("Layers", value.ListOf(without(ids, idsLeft)...), "Tags", value.ListOf(without(tags, tagsLeft)...), "retcode", min(len(failures), 1))
	if len(failures) > 0 {
		result.Set("Errors", value.ListOf(failures...))
		err = errors.New(strings.Join(failures, "; "))
	}
	return result, err
}
