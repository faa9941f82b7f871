package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"jobrace/wrapper/internal/atomicfile"
)

// leaseLife is how long an agent on another node counts as alive after its last Beat. The lease only
// saves work: if clocks disagree and two agents run, the claims still let one sibling through.
const leaseLife = 30 * time.Second

const vacant = "vacant"

// A Holder is the agent that a lease names.
type Holder struct {
	Host string
	PID  int
	// Runtime is the agent's private folder on its own node, which holds its wake pipe.
	Runtime string

	generation int
}

// WakePipe returns the path of the named pipe that the agent reads.
func (h Holder) WakePipe() string { return filepath.Join(h.Runtime, "bell") }

func (h Holder) String() string { return fmt.Sprintf("%s %d %s", h.Host, h.PID, h.Runtime) }

// IsHere reports whether the holder ran on this node.
func (h Holder) IsHere() bool {
	host, _ := os.Hostname()
	return h.Host != "" && h.Host == host
}

// Wake rouses a holder on this node, and reports whether it lives: a pipe that nobody reads cannot be opened.
func (h Holder) Wake() bool { return h.reach(true) }

func (h Holder) reach(wake bool) bool {
	fd, err := syscall.Open(h.WakePipe(), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(fd)
	var stat syscall.Stat_t
	if syscall.Fstat(fd, &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFIFO || int(stat.Uid) != os.Getuid() {
		return false
	}
	if wake {
		// A full pipe means that the agent has been woken already.
		_, _ = syscall.Write(fd, []byte{0})
	}
	return true
}

func (s Store) lease(name any) string { return s.file("lease", fmt.Sprint(name)) }

// Agent returns the last holder of the lease and whether it lives. One on this node is woken.
func (s Store) Agent() (holder Holder, alive bool) { return s.findAgent(true) }

func (s Store) findAgent(wake bool) (holder Holder, alive bool) {
	for _, entry := range s.list("lease") {
		generation, _ := strconv.Atoi(entry)
		holder.generation = max(holder.generation, generation)
	}
	content, _ := os.Readlink(s.lease(holder.generation))
	fields := strings.SplitN(content, " ", 3)
	if len(fields) != 3 {
		return holder, false
	}
	holder.Host, holder.Runtime = fields[0], fields[2]
	holder.PID, _ = strconv.Atoi(fields[1])
	if holder.IsHere() {
		return holder, holder.reach(wake)
	}
	silence := min(time.Since(written(s.lease("beat"))), time.Since(written(s.lease(holder.generation))))
	return holder, silence < leaseLife
}

// ErrLeaseTaken says that another agent is serving.
var ErrLeaseTaken = errors.New("another agent holds the lease")

// drafts returns the folder through which a holder stores races. Its successor removes that before it reads any.
// A filesystem may hide the new lease from the old holder for a while, but a rename is decided by the file server.
func (s Store) drafts(holder Holder) string {
	return s.lease(fmt.Sprint(holder.generation, ".", filepath.Base(holder.Runtime)))
}

// TakeLease makes me the successor of previous, unless somebody else was quicker.
// No earlier holder can store a race afterwards.
func (s Store) TakeLease(previous, me Holder) (Holder, error) {
	me.generation = previous.generation + 1
	// The folder comes first, so that whoever sees the lease finds it.
	if err := s.WithReserve(func() error { return os.MkdirAll(s.drafts(me), 0o700) }); err != nil {
		return me, err
	}
	standing, err := atomicfile.Decide(s.lease(me.generation), me.String())
	if err == nil && standing != me.String() {
		err = ErrLeaseTaken
	}
	if err != nil {
		os.Remove(s.drafts(me))
		return me, err
	}
	// A few old links stay, so that an agent that was slow to start cannot take a number that has been used.
	const kept = 16
	for _, entry := range s.list("lease") {
		number, _, isDrafts := strings.Cut(entry, ".")
		switch generation, err := strconv.Atoi(number); {
		case err != nil:
		case isDrafts && generation < me.generation:
			removeDrafts(s.lease(entry))
		case generation < me.generation-kept:
			os.Remove(s.lease(entry))
		}
	}
	return me, nil
}

// removeDrafts tries several times, since the folder's owner may be adding to it.
func removeDrafts(folder string) {
	for range 100 {
		if os.RemoveAll(folder) == nil {
			return
		}
	}
}

// Holds reports whether the lease is still that holder's.
func (s Store) Holds(holder Holder) bool {
	atomicfile.Revalidate(s.lease(""))
	content, err := os.Readlink(s.lease(holder.generation))
	_, next := os.Lstat(s.lease(holder.generation + 1))
	return err == nil && content == holder.String() && next != nil && exists(s.drafts(holder))
}

// Beat shows other nodes that the holder lives.
func (s Store) Beat() error { return os.WriteFile(s.lease("beat"), []byte{'\n'}, 0o600) }

// Vacate ends the holder's lease. An agent that finds its lease ended exits.
func (s Store) Vacate(holder Holder) error {
	_, err := atomicfile.Decide(s.lease(holder.generation+1), vacant)
	if err == nil {
		removeDrafts(s.drafts(holder))
	}
	return err
}
