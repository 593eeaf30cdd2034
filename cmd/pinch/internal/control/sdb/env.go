package sdb

import (
	"os"

	"pinch/internal/lang/value"
)

func fromEnvironment(name string) value.Value {
	if text, isSet := os.LookupEnv(name); isSet {
		return text
	}
	return nil
}
