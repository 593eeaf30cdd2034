package pkgrepo

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"pinch/executor/internal/module/pkgrepo/pgpkey"
)

// keyServerURL returns the HKP request for a key.
func keyServerURL(server, id string) (string, error) {
	if !strings.Contains(server, "://") {
		server = "hkp://" + server
	}
	u, err := url.Parse(server)
	if err != nil {
		return "", fmt.Errorf("keyserver: %w", err)
	}
	switch u.Scheme {
	case "hkps", "https":
		u.Scheme = "https"
	case "hkp":
		u.Scheme = "http"
		if u.Port() == "" {
			u.Host += ":11371"
		}
	case "http":
	default:
		return "", fmt.Errorf("keyserver: %s:// is not supported", u.Scheme)
	}
	u.Path, u.RawQuery = "/pks/lookup", "op=get&options=mr&search=0x"+id
	return u.String(), nil
}

// receive asks a key server, and keeps only the keys that were asked for.
func (s aptStore) receive(ctx context.Context, server string, ids []string) (pgpkey.Ring, error) {
	var all pgpkey.Ring
	for _, id := range ids {
		request, err := keyServerURL(server, id)
		if err != nil {
			return nil, err
		}
		text, err := fetch(ctx, s.host, request, "")
		if err != nil {
			return nil, fmt.Errorf("key retrieval failed: %w", err)
		}
		ring, err := parseKey(text, server)
		if err != nil {
			return nil, fmt.Errorf("key retrieval failed: %w", err)
		}
		if ring = slices.DeleteFunc(ring, func(k pgpkey.Key) bool { return !k.Is(id) }); len(ring) != 1 {
			return nil, fmt.Errorf("%s sent %d keys with the ID %s, where one was expected", server, len(ring), id)
		}
		all = append(all, ring...)
	}
	return all, nil
}
