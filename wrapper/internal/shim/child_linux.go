package shim

import "syscall"

// dieWithParent makes killing the shim the same as killing the real command.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
