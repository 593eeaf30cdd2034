// Package apache manages the Apache HTTP server's modules, sites and password files.
package apache

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{}

// States are the states of this package.
var States = host.States{}
