package machine

import (
	"cmp"
	"os/exec"
	"syscall"
)

// Tie makes a command that has not started die with this process, where the system can do that.
func Tie(cmd *exec.Cmd) {
	tied := cmp.Or(dieWithParent(), &syscall.SysProcAttr{})
	tied.Setsid = cmd.SysProcAttr != nil && cmd.SysProcAttr.Setsid
	cmd.SysProcAttr = tied
}
