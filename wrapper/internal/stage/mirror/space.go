package mirror

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"jobrace/shared/federation"
)

// spareRoom is left free at home, where the state folder may need it to say that the disk is full.
const spareRoom = 256 << 10

// haveRoom fails as a write would, before the disk has been filled. A quota may not show here.
func haveRoom(folder string, needed int64) error {
	var disk unix.Statfs_t
	if unix.Statfs(folder, &disk) != nil || disk.Blocks == 0 {
		return nil //nolint:nilerr // the write will tell
	}
	free := int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the types differ between systems
	if needed+spareRoom > free {
		return fmt.Errorf("%w: %s more must be free", syscall.ENOSPC, federation.FormatSize(needed+spareRoom-free))
	}
	return nil
}

func isFull(err error) bool {
	if err == nil {
		return false
	}
	said := strings.ToLower(err.Error())
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		strings.Contains(said, "no space left") ||
		strings.Contains(said, "quota exceeded") || strings.Contains(said, "wrote only")
}

func fullAtHome(err error, folder string) error {
	if !isFull(err) {
		return err
	}
	return fmt.Errorf("the disk or quota of %s at home is full; "+
		"the results are safe on the peer, and come within a minute once you free some space (%w)", folder, err)
}

// FullOnPeer adds advice to an error that comes from a full disk or quota there, and not from a file of this machine.
func FullOnPeer(err error, folder string) error {
	if _, isHere := errors.AsType[*fs.PathError](err); isHere || !isFull(err) {
		return err
	}
	return fmt.Errorf("the disk or quota of %s there is full; "+
		"free some space there, or map the folder to another disk with `paths` (%w)", folder, err)
}
