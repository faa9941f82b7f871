package mirror

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// IsShared reports whether the two paths are one file or folder. A network filesystem shows the same
// inode number and change time on all its clients, and nobody can set the latter.
func IsShared(ctx context.Context, runner remote.Runner, folder placement.Prefix) (bool, error) {
	inode, before := identify(folder.Home)
	// Opening it makes an NFS client drop the change time that it has cached.
	script := fmt.Sprintf(`{ [ -p %[1]s ] || true <%[1]s; `+
		`find -H %[1]s -maxdepth 0 -printf '%%i %%C@'; } 2>/dev/null; :`, shell.Quote(folder.There))
	output, err := remote.Output(ctx, runner, remote.Command{Script: script})
	theirInode, changed, _ := strings.Cut(string(output), " ")
	_, after := identify(folder.Home)
	at := parseTime(changed).UnixNano()
	return inode != "" && theirInode == inode && before <= at && at <= after, err
}

func identify(name string) (inode string, changed int64) {
	var stat unix.Stat_t
	if unix.Stat(name, &stat) != nil {
		return "", 0
	}
	return fmt.Sprint(stat.Ino), stat.Ctim.Nano()
}
