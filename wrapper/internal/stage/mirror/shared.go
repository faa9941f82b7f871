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
// inode number and change time on all its clients, and nobody can set the latter. The inode alone says little,
// since the roots of all filesystems of a kind have the same one.
func IsShared(ctx context.Context, runner remote.Runner, folder placement.Prefix) (bool, error) {
	const mostLooks = 20
	// Opening it makes an NFS client drop the change time that it has cached.
	script := fmt.Sprintf(`{ [ -p %[1]s ] || true <%[1]s; `+
		`find -H %[1]s -maxdepth 0 -printf '%%i %%C@'; } 2>/dev/null; :`, shell.Quote(folder.There))
	for range mostLooks {
		inode, before := identify(folder.Home)
		output, err := remote.Output(ctx, runner, remote.Command{Script: script})
		theirInode, changed, _ := strings.Cut(string(output), " ")
		_, after := identify(folder.Home)
		switch at := parseTime(changed).UnixNano(); {
		case err != nil || inode == "" || theirInode != inode || at < before || at > after:
			return false, err
		case at == before || at == after:
			return true, nil
		}
		// A time in between may be that of a change which was not seen here, or another folder's.
	}
	return false, fmt.Errorf("%s changes too often to tell whether it is %s there", folder.Home, folder.There)
}

func identify(name string) (inode string, changed int64) {
	var stat unix.Stat_t
	if unix.Stat(name, &stat) != nil {
		return "", 0
	}
	return fmt.Sprint(stat.Ino), stat.Ctim.Nano()
}
