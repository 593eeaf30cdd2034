// Package data keeps values on the target between jobs.
package data

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{}
