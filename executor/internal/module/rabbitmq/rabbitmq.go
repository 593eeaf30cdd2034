// Package rabbitmq manages a RabbitMQ server.
package rabbitmq

import "pinch/executor/internal/core/host"

// Functions are the execution functions of this package.
var Functions = host.Functions{}

// States are the states of this package.
var States = host.States{}
