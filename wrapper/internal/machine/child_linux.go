package machine

import "syscall"

// dieWithParent makes killing the shim the same as killing the real command. The signal comes when the thread
// that started the child ends, and Go ends only threads that a goroutine has locked.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
