package secret

import "pinch/internal/lang/value"

// IsSopsFile reports whether data is what a file that sops has encrypted parses to.
func IsSopsFile(data value.Value) bool {
	top, _ := data.(*value.Dict)
	return top.DictAt("sops").Has("mac")
}
