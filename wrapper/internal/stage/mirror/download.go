package mirror

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"jobrace/shared/remote"
)

// download brings the named versions home, and notes those that have changed on the peer meanwhile.
func (f *fetch) download(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	staging, err := f.newStaging()
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	var files []string
	var bytes int64
	if err := f.expect(names); err != nil {
		return err
	}
	var links []string
	for _, name := range names {
		switch theirs := f.changes[name]; theirs.Kind {
		case kindFolder:
			if _, err := f.makeFolder(name); err != nil {
				return err
			}
		case kindLink:
			links = append(links, name)
		default:
			files, bytes = append(files, name), bytes+theirs.Size
		}
	}
	f.progress.Expect(bytes)
	// Whatever says that a result is there is a small file or a link.
	small, large := f.bySize(files, f.size)
	for _, names := range split(large, f.size, largeBatch) {
		if err := f.downloadLarge(ctx, names); err != nil {
			return err
		}
	}
	getSmall := func(names []string) error { return f.downloadSmall(ctx, names, staging) }
	if err := f.pace.inSlices(small, f.size, getSmall); err != nil {
		return err
	}
	for _, name := range links {
		link := filepath.Join(staging, "link")
		if err := os.Symlink(f.changes[name].target(), link); err != nil {
			return err
		}
		if err := f.install(name, link); err != nil {
			return err
		}
	}
	return nil
}

// expect stores which versions are about to arrive.
func (f *fetch) expect(names []string) error {
	f.locked(func() {
		for _, name := range names {
			r := f.manifest.records[name]
			r.Got = f.changes[name].stamp
			f.manifest.put(name, r)
		}
	})
	return f.save()
}

// newStaging makes a folder for files on their way.
func (f *fetch) newStaging() (string, error) {
	if err := os.MkdirAll(f.stagingPlace(), 0o777); err != nil {
		return "", err
	}
	f.clearStaging()
	return os.MkdirTemp(f.stagingPlace(), f.stagingPrefix())
}

func (f *fetch) stagingPrefix() string { return tempPrefix + filepath.Base(f.manifest.file)[:8] + "-" }

// clearStaging removes what a killed fetch of this mirror left, and what any other left over a day ago.
func (f *fetch) clearStaging() {
	own, place := f.stagingPrefix(), f.stagingPlace()
	children, _ := os.ReadDir(place)
	for _, child := range children {
		if !strings.HasPrefix(child.Name(), tempPrefix) {
			continue
		}
		info, err := child.Info()
		if strings.HasPrefix(child.Name(), own) || err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			_ = os.RemoveAll(filepath.Join(place, child.Name()))
		}
	}
}

func (f *fetch) downloadSmall(ctx context.Context, names []string, staging string) error {
	temps := map[string]string{}
	var bytes int64
	for i, name := range names {
		temps[name], bytes = filepath.Join(staging, strconv.Itoa(i)), bytes+f.size(name)
	}
	if err := haveRoom(staging, bytes); err != nil {
		return err
	}
	archive, archiving := io.Pipe()
	unpacked := make(chan error, 1)
	go func() {
		err := f.unpack(archive, temps)
		archive.CloseWithError(err)
		unpacked <- err
	}()
	// Status 1 says that a file changed while it was read, which the next listing shows too.
	script := `tar -c -b 512 -f - --no-recursion --hard-dereference --ignore-failed-read --null -T -; [ $? -le 1 ]`
	_, err := f.run(ctx, remote.Command{
		Script: script, Stdin: strings.NewReader(nameList(names)), Stdout: archiving, Patience: transferPatience,
	})
	archiving.CloseWithError(err)
	if unpackErr := <-unpacked; unpackErr != nil {
		return unpackErr
	}
	if err != nil {
		return err
	}
	return f.installSteady(ctx, names, func(name string) string { return temps[name] })
}

// unpack takes from the archive only the regular files that were asked for, at the sizes that were listed.
func (f *fetch) unpack(from io.Reader, temps map[string]string) error {
	archive := tar.NewReader(from)
	buffer := make([]byte, 128<<10)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, from)
			return err
		}
		if err != nil {
			return err
		}
		name := strings.TrimPrefix(header.Name, "./")
		if temps[name] == "" || header.Typeflag != tar.TypeReg || header.Size != f.size(name) {
			continue
		}
		file, err := os.OpenFile(temps[name], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, archive, buffer)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		f.progress.Advance(header.Size)
	}
}

// downloadLarge keeps what has arrived for the next try, unless it fills the disk.
func (f *fetch) downloadLarge(ctx context.Context, names []string) error {
	staging := filepath.Join(f.stagingPlace(),
		lastingStaging(names, func(name string) stamp { return f.changes[name].stamp }))
	if f.isPull() {
		// Nothing is sure to try again, or to remove it.
		staging = filepath.Join(f.stagingPlace(), f.stagingPrefix()+"large")
		defer os.RemoveAll(staging)
	}
	err := f.fetchLarge(ctx, names, staging)
	if err != nil && !isFull(err) && f.allSteady(ctx, names) {
		return err
	}
	defer os.RemoveAll(staging)
	if isFull(err) {
		return err
	}
	if err != nil {
		f.tryAgain(names...)
		return nil
	}
	return f.installSteady(ctx, names, func(name string) string { return filepath.Join(staging, name) })
}

// tryAgain notes that the versions that were on their way have not arrived.
func (f *fetch) tryAgain(names ...string) {
	f.restless = append(f.restless, names...)
	f.unexpect(names...)
}

func (f *fetch) unexpect(names ...string) {
	f.locked(func() {
		for _, name := range names {
			r := f.manifest.records[name]
			r.Got = stamp{}
			f.manifest.put(name, r)
		}
	})
}

// allSteady reports false if the peer says that one of the files has changed, and then notes how.
func (f *fetch) allSteady(ctx context.Context, names []string) bool {
	now, err := f.stat(ctx, names)
	steady := true
	for _, name := range names {
		if err == nil && now[name].stamp != f.changes[name].stamp {
			f.changes[name], steady = now[name], false
		}
	}
	return steady
}

// installSteady puts in place the files that are on the peer as they were before they were read.
func (f *fetch) installSteady(ctx context.Context, names []string, temp func(name string) string) error {
	now, err := f.stat(ctx, names)
	if err != nil {
		return err
	}
	var steady []string
	for _, name := range names {
		if now[name].stamp == f.changes[name].stamp {
			steady = append(steady, name)
		} else {
			f.changes[name] = now[name]
			f.tryAgain(name)
		}
	}
	return f.installArrived(ctx, steady, temp)
}

// installArrived puts in place the files that have come as they are listed.
func (f *fetch) installArrived(ctx context.Context, names []string, temp func(name string) string) error {
	var steady []string
	jobs := f.activeRuns(f.labels...)
	for _, name := range names {
		arrived := localStamp(temp(name))
		admitted, err := arrived.Kind == kindFile && arrived.Size == f.size(name), error(nil)
		switch {
		case !admitted && !f.isPull():
			err = fmt.Errorf("cannot read %s there; make it readable or remove it", filepath.Join(f.There, name))
		case admitted && f.isPull():
			admitted, err = f.admits(name, temp(name))
		}
		if err != nil {
			return err
		}
		if admitted {
			steady = append(steady, name)
		} else {
			f.unexpect(name)
			_ = os.Remove(temp(name))
		}
	}
	// The files must be on the disk before the manifest says so, or a power cut would pass for an edit.
	var flushing errgroup.Group
	flushing.SetLimit(16)
	for _, name := range steady {
		flushing.Go(func() error {
			if !f.isPull() {
				if err := f.relocate(name, temp(name), jobs); err != nil {
					return err
				}
			}
			return finishFile(temp(name), f.changes[name].stamp)
		})
	}
	if err := flushing.Wait(); err != nil {
		return err
	}
	grown := slices.DeleteFunc(slices.Clone(steady), func(name string) bool {
		return !f.mayHaveGrown(name, temp(name))
	})
	if f.isPull() {
		// It has cut its texts at a line's end already.
		jobs.here = nil
	}
	copies := &downloads{peerCopies{f.exchange}, f.changes, temp}
	merged, err := f.passOnAppends(ctx, onPeer, grown, jobs, copies)
	if err != nil {
		return err
	}
	return f.betweenMerges(ctx, func() (err error) {
		for _, name := range steady {
			if merged[name] {
				_ = os.Remove(temp(name))
			} else if err == nil {
				err = f.install(name, temp(name))
			}
		}
		return err
	})
}

// mayHaveGrown reports whether the peer's version starts as home's does, and is longer.
func (f *fetch) mayHaveGrown(name, temp string) bool {
	full := filepath.Join(f.Home, name)
	ours := localStamp(full)
	isNoLonger := ours.Kind != kindFile || ours.Size >= f.size(name)
	if isNoLonger || f.rewritten[name] || localStamp(temp).Size != f.size(name) || !f.liesInFolders(name) {
		return false
	}
	start := readAt(full, 0, min(ours.Size, overlap))
	return slices.Equal(start, readAt(temp, 0, min(ours.Size, overlap)))
}

// finishFile gives a file its mode and time, and flushes it.
func finishFile(name string, s stamp) error {
	file, err := openPlain(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Chmod(os.FileMode(s.Mode)), file.Close(), setModified(name, s.modified()))
}
