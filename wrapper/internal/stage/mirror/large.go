package mirror

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// bySize sets apart the files that are worth a transfer that can be resumed, and with rsync one of their changes only.
func (e *exchange) bySize(names []string, size func(string) int64) (small, large []string) {
	threshold := int64(8 << 20)
	if e.hasRsync() {
		threshold = 1 << 20
	}
	for _, name := range names {
		if size(name) < threshold {
			small = append(small, name)
		} else {
			large = append(large, name)
		}
	}
	return small, large
}

// lastingStaging names a folder for just these versions, so that the next try finds what has arrived of them.
func lastingStaging(names []string, version func(string) stamp) string {
	hash := sha256.New()
	for _, name := range names {
		fmt.Fprintf(hash, "%q %v\n", name, version(name))
	}
	return fmt.Sprintf("%s%x", tempPrefix, hash.Sum(nil)[:12])
}

func (u *upload) sendLarge(ctx context.Context, names []string) error {
	staging := lastingStaging(names, func(name string) stamp { return u.home[name].stamp })
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		file, err := openPlain(filepath.Join(u.Home, name))
		if os.IsPermission(err) {
			u.unreadable = append(u.unreadable, name)
		} else if err == nil {
			file.Close()
		}
		return err != nil
	})
	note, err := u.noteLeftover(staging)
	if err != nil {
		return err
	}
	folders := []string{"mkdir", "-p", "--", staging + "/new"}
	for _, name := range names {
		folders = append(folders, path.Dir(staging+"/new/"+name))
	}
	if _, err := u.run(ctx, remote.Command{Script: "umask 077; " + shell.Join(folders...)}); err != nil {
		return err
	}
	if !u.byRsync(ctx, names, u.size, true, staging+"/new") {
		for _, name := range names {
			if err := u.sendInPieces(ctx, name, staging+"/new/"+name); err != nil {
				if isFull(err) {
					_, _ = u.run(ctx, remote.Command{Script: "rm -rf " + staging})
				}
				return err
			}
		}
	}
	err = u.install(ctx, staging, nil, slices.DeleteFunc(names, func(name string) bool {
		changed := localStamp(filepath.Join(u.Home, name)) != u.home[name].stamp
		if changed {
			u.restless = append(u.restless, name)
		}
		return changed
	}), nil)
	if err == nil {
		_ = os.Remove(note)
	}
	return err
}

func (u *upload) sendInPieces(ctx context.Context, name, partial string) error {
	content, err := openPlain(filepath.Join(u.Home, name))
	if err != nil {
		return err
	}
	defer content.Close()
	found, err := u.stat(ctx, []string{partial})
	if err != nil {
		return err
	}
	s, word := u.home[name].stamp, shell.Quote(partial)
	source := filepath.Join(u.Home, name)
	err = u.inPieces(ctx, found[partial].Size, s.Size, source, partial, func(offset, size int64) error {
		script := fmt.Sprintf("[ -w %[1]s ] || chmod -f u+w %[1]s; "+
			"dd of=%[1]s bs=256K oflag=seek_bytes seek=%d conv=notrunc status=none", word, offset)
		_, err := u.run(ctx, remote.Command{
			Script: script, Stdin: io.NewSectionReader(content, offset, size), Patience: transferPatience,
		})
		return err
	})
	if err == nil {
		at := s.modified()
		finish := fmt.Sprintf("chmod %o %s && touch -d @%d.%09d %[2]s", s.Mode, word, at.Unix(), at.Nanosecond())
		_, err = u.run(ctx, remote.Command{Script: finish})
	}
	return err
}

// inPieces moves a file from the offset that an earlier try reached. What that try left is trusted only
// once the whole file has the same digest on both sides.
func (e *exchange) inPieces(
	ctx context.Context, offset, size int64, here, there string, move func(offset, size int64) error,
) error {
	resumed := offset > 0
	for e.progress.Advance(offset); offset < size; {
		piece := min(e.pace.slice(), size-offset)
		if err := e.pace.timed(piece, func() error { return move(offset, piece) }); err != nil {
			return err
		}
		offset += piece
		e.progress.Advance(piece)
	}
	if !resumed {
		return nil
	}
	theirs, err := e.digests(ctx, []string{there})
	if err != nil {
		return err
	}
	if ours, err := localDigest(here); err != nil || ours == theirs[0] {
		return err
	}
	e.progress.Advance(-size)
	return e.inPieces(ctx, 0, size, here, there, move)
}

// fetchLarge leaves the files under their names in the staging folder.
func (f *fetch) fetchLarge(ctx context.Context, names []string, staging string) error {
	var needed int64
	for _, name := range names {
		needed += f.size(name) - localStamp(filepath.Join(staging, name)).Size
		if err := os.MkdirAll(filepath.Dir(filepath.Join(staging, name)), 0o700); err != nil {
			return err
		}
	}
	if err := haveRoom(staging, needed); err != nil {
		return err
	}
	if f.byRsync(ctx, names, f.size, false, staging) {
		return nil
	}
	for _, name := range names {
		partial := filepath.Join(staging, name)
		if localStamp(partial).Size > f.size(name) {
			_ = os.Remove(partial)
		}
		_ = os.Chmod(partial, 0o600)
		file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE, 0o600)
		if err != nil {
			return err
		}
		err = f.inPieces(ctx, localStamp(partial).Size, f.size(name), partial, name, func(offset, size int64) error {
			target := io.NewOffsetWriter(file, offset)
			return readPiece(ctx, f.peer.Runner, path.Join(f.There, name), offset, size, target)
		})
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
