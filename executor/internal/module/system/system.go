// Package system has the functions for the machine's clock, name and power.
package system

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{}
