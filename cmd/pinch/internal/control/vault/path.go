package vault

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// Path is the elements of a path in Vault. None is empty, holds a slash, or is "." or "..".
type Path []string

// ParsePath splits a path. Slashes at its ends mean nothing.
func ParsePath(text string) (Path, error) { return split(strings.Trim(text, "/")) }

// split refuses an empty element too, since a variable without a value would lead to the path above it.
func split(text string) (Path, error) {
	path := Path(strings.Split(text, "/"))
	for _, element := range path {
		if element == "" || element == "." || element == ".." {
			return nil, fmt.Errorf("%q is not a path in Vault: it has an element that is empty, . or ..", text)
		}
	}
	return path, nil
}

func (p Path) String() string { return strings.Join(p, "/") }

func (p Path) escaped() string {
	elements := make([]string, len(p))
	for i, element := range p {
		elements[i] = url.PathEscape(element)
	}
	return strings.Join(elements, "/")
}

func (p Path) startsWith(prefix Path) bool {
	return len(prefix) <= len(p) && slices.Equal(p[:len(prefix)], prefix)
}
