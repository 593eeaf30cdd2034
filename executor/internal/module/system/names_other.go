//go:build !linux

package system

import "errors"

func setHostname(string) error { return errors.ErrUnsupported }
