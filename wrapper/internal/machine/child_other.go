//go:build !linux

package machine

import (
	"errors"
	"syscall"
)

func dieWithParent() *syscall.SysProcAttr { return nil }

func followParent() error { return errors.ErrUnsupported }
