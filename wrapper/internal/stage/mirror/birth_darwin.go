package mirror

import "golang.org/x/sys/unix"

// birthTime is in nanoseconds, or 0 where the filesystem does not tell.
func birthTime(name string) int64 {
	var stat unix.Stat_t
	if unix.Stat(name, &stat) != nil {
		return 0
	}
	return stat.Btim.Nano()
}
