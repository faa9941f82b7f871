package mirror

import "golang.org/x/sys/unix"

// birthTime is in nanoseconds, or 0 where the filesystem does not tell.
func birthTime(name string) int64 {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, name, 0, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return 0
	}
	return stat.Btime.Sec*1e9 + int64(stat.Btime.Nsec)
}
