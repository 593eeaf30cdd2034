//go:build embed

package executors

import (
	"embed"
	"io/fs"
)

//go:embed embedded
var files embed.FS

func embedded() fs.FS { return files }
