package machine

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent makes killing the shim the same as killing the real command. The signal comes when the thread
// that started the child ends, and Go ends only threads that a goroutine has locked.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// followParent does the same for this process. The setting is a thread's, and only that of the thread that calls exec
// outlasts it.
func followParent() error {
	runtime.LockOSThread()
	return unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0, 0)
}
