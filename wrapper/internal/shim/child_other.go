//go:build !linux

package shim

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
