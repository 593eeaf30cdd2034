//go:build !embed

package executors

import "io/fs"

func embedded() fs.FS { return nil }
