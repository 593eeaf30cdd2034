// Package sdburi reads Salt's sdb:// references, and finds them in data. It looks none up, and touches nothing.
package sdburi

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pinch/internal/lang/value"
)

const scheme = "sdb://"

// ErrNoProfile says that nothing defines the profile of a URI. Salt takes such a URI for plain text.
var ErrNoProfile = errors.New("there is no sdb profile of that name")

// URI is sdb://PROFILE/QUERY.
type URI struct{ Profile, Query string }

func (u URI) String() string { return scheme + u.Profile + "/" + u.Query }

// Parse reports false for any other value. As in Salt, a URI without a query is plain text.
func Parse(v value.Value) (URI, bool) {
	text, _ := v.(string)
	rest, hasScheme := strings.CutPrefix(text, scheme)
	profile, query, _ := strings.Cut(rest, "/")
	return URI{profile, query}, hasScheme && query != ""
}

// ProfileIn returns the URI's profile from the first of the places that defines it, or nil.
func (u URI) ProfileIn(places ...*value.Dict) *value.Dict {
	for _, place := range places {
		if profile := place.DictAt(u.Profile); profile.Has("driver") {
			return profile
		}
	}
	return nil
}

// Within reports whether v is a URI, or has one among its values at any depth.
func Within(v value.Value) bool { return within(v, 0) }

func within(v value.Value, depth int) bool {
	if _, ok := Parse(v); ok {
		return true
	}
	items, _ := value.Items(v)
	if d, ok := v.(*value.Dict); ok {
		items = d.Values()
	}
	return depth < value.MaxDepth && slices.ContainsFunc(items, func(item value.Value) bool { return within(item, depth+1) })
}

// Replace returns a copy of v in which each URI has given way to its value. A URI for which
// lookup fails stays, and is named in the error. What lookup gives is not searched again.
func Replace(v value.Value, lookup func(URI) (value.Value, error)) (value.Value, error) {
	var errs []error
	var walk func(value.Value) value.Value
	depth := 0
	walk = func(v value.Value) value.Value {
		if uri, ok := Parse(v); ok {
			found, err := lookup(uri)
			if err == nil {
				return found
			}
			errs = append(errs, fmt.Errorf("%s: %w", uri, err))
		}
		if depth > value.MaxDepth {
			errs = append(errs, value.ErrTooDeep)
			return v
		}
		depth++
		defer func() { depth-- }()
		switch v := v.(type) {
		case *value.Dict:
			return v.CopyWith(walk)
		case *value.List:
			list := value.NewList()
			for _, item := range v.Items {
				list.Append(walk(item))
			}
			return list
		}
		return v
	}
	replaced := walk(v)
	return replaced, errors.Join(errs...)
}
