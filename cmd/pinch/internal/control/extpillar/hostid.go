package extpillar

import (
	"fmt"
	"strings"
)

// isPathElement reports whether a name, put into a path, names one entry of a folder.
func isPathElement(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

func checkPathElement(id string) error {
	if !isPathElement(id) {
		return refuseID(id, "it is not one element of a path")
	}
	return nil
}

func refuseID(id, reason string) error {
	return fmt.Errorf("the host's ID %q is refused: %s", id, reason)
}
