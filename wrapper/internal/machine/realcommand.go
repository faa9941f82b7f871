package machine

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/store"
)

// A site's wrapper may call sbatch by PATH again, and so reach a shim again. Each shim therefore leaves
// the command that it ran open, on one of these descriptors: a trail that, unlike a variable, does not
// end up in the job's environment. They are below 64, because Linux can take milliseconds to enlarge the table of a
// process that has threads.
const (
	firstTrailFD = 40
	trailLength  = 8
	// trailDepth is how many ancestors are searched, for wrappers that close descriptors.
	trailDepth = 6
)

// A Command is the command that a shim stands in front of.
type Command struct {
	// Path is empty if there is none.
	Name, Path string
	// Nested says that a shim further out is already handling this call.
	Nested bool
}

// FindReal searches PATH for the first program with that name that is no shim, and is not already running this call.
func FindReal(name string) Command {
	if name == "sbatch" && adopted != "" {
		return Command{Name: name, Path: adopted}
	}
	found := Command{Name: name}
	passedShim := false
	for _, dir := range filepath.SplitList(store.CommandPath()) {
		path := filepath.Join(dir, name)
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || unix.Access(path, unix.X_OK) != nil {
			continue
		}
		// Behind a shim, a renamed copy of this program would be run once, and then find itself on the trail.
		if tree.IsShim(path) || !passedShim && isThisProgram(info) {
			passedShim = true
			continue
		}
		if !onTrail(path, info) {
			found.Path, _ = filepath.Abs(path)
			break
		}
		found.Nested = true
	}
	// A wrapper may also have taken itself off PATH.
	var stat syscall.Stat_t
	found.Nested = found.Nested || syscall.Fstat(firstTrailFD, &stat) == nil && isTrail(firstTrailFD)
	return found
}

func isThisProgram(info os.FileInfo) bool {
	path, _ := os.Executable()
	self, err := os.Stat(path)
	return err == nil && os.SameFile(info, self)
}

// isTrail tells a shim's descriptor from a lock file that a script keeps on the same number.
func isTrail(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	offset, _ := syscall.Seek(fd, 0, io.SeekCurrent)
	return err == nil && flags&unix.O_ACCMODE == unix.O_RDONLY && offset == trailOffset
}

const trailOffset = 0x6a72

func onTrail(path string, info os.FileInfo) bool {
	wanted := info.Sys().(*syscall.Stat_t)
	for fd := firstTrailFD; fd < firstTrailFD+trailLength; fd++ {
		var stat syscall.Stat_t
		if syscall.Fstat(fd, &stat) == nil && stat.Dev == wanted.Dev && stat.Ino == wanted.Ino {
			return true
		}
	}
	if !isScript(path) {
		return false
	}
	for pid, depth := os.Getppid(), 0; pid > 1 && depth < trailDepth; pid, depth = parentOf(pid), depth+1 {
		for fd := firstTrailFD; fd < firstTrailFD+trailLength; fd++ {
			held, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, fd))
			if err != nil {
				break
			}
			if os.SameFile(held, info) {
				return true
			}
		}
	}
	return false
}

// IsScript reports whether the command is a script, and so a site's wrapper.
func (c Command) IsScript() bool { return isScript(c.Path) }

func isScript(path string) bool { return string(smallfile.Head(path, 2)) == "#!" }

func parentOf(pid int) int {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(fields[1])
	return parent
}

// markTrail records that the real command is about to be run. The returned function takes the mark
// off this process, once the command has inherited it.
func (c Command) markTrail() (unmark func()) {
	fd, err := syscall.Open(c.Path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return func() {}
	}
	defer syscall.Close(fd)
	_, _ = syscall.Seek(fd, trailOffset, io.SeekStart)
	mark, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD, firstTrailFD)
	if err != nil {
		return func() {}
	}
	return func() { syscall.Close(mark) }
}
