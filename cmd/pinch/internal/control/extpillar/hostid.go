package extpillar

import (
	"fmt"
	"strings"
)

// checkPathElement refuses an ID that, in a path, would name something other than one entry of a folder.
func checkPathElement(id string) error {
	if id == "" || id == "." || id == ".." || strings.ContainsAny(id, "/\x00") {
		return refuseID(id, "it is not one element of a path")
	}
	return nil
}

func refuseID(id, reason string) error {
	return fmt.Errorf("the host's ID %q is refused: %s", id, reason)
}
