package place

import (
	"context"
	"net/http"
	"os"
	"strings"
	"time"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
)

// Revalidate asks the server whether the cached copy of a download is current, by its ETag. If so it makes that
// copy the file's content and returns nil. Otherwise it returns the function that fetches it again.
func Revalidate(ctx context.Context, h *host.Host, f *fileclient.File) (refresh func(context.Context) error) {
	path := f.CachePath()
	tag, isCurrent := askETag(ctx, h, f, storedETag(path))
	if isCurrent {
		f.Local = path
		return nil
	}
	return func(ctx context.Context) error {
		// The file client fetches a URL once in a job, and what it kept from earlier may be older than the tag.
		if err := os.Remove(path); err != nil && IsFile(path) {
			return err
		}
		if _, err := f.Cache(ctx); err != nil {
			return err
		}
		return h.Files.Store(path+".etag", strings.NewReader(tag))
	}
}

// storedETag is "" for a copy that has been written since, by a state that does not use tags.
func storedETag(path string) string {
	content, contentErr := os.Stat(path)
	note, noteErr := os.Stat(path + ".etag")
	if contentErr != nil || noteErr != nil || note.ModTime().Before(content.ModTime()) {
		return ""
	}
	tag, _ := os.ReadFile(path + ".etag") // Without it the file is fetched.
	return string(tag)
}

// askETag reads only the head of the answer. Whatever goes wrong is left for the download to report.
func askETag(ctx context.Context, h *host.Host, f *fileclient.File, known string) (tag string, isCurrent bool) {
	client, err := h.Files.HTTP(ctx, f.Insecure)
	if err != nil {
		return "", false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.URL, nil) // Some servers give HEAD no tag.
	if err != nil {
		return "", false
	}
	request.Header.Set("User-Agent", "pinch")
	if known != "" {
		request.Header.Set("If-None-Match", known)
	}
	response, err := client.Do(request)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	return response.Header.Get("ETag"), known != "" && response.StatusCode == http.StatusNotModified
}
