package mirror

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// snapshots brings home files that may be growing, each as far as it went at the last look.
func (p *pull) snapshots(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	staging, err := p.newStaging()
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	// The fetches of other jobs wait for a round. One that is cut short must not always leave out the same files.
	const longestRound = 20 * time.Second
	if p.Depth == Growing {
		rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	}
	began := time.Now()
	for i, name := range names {
		if p.Depth == Growing && time.Since(began) > longestRound {
			break
		}
		temp := filepath.Join(staging, strconv.Itoa(i))
		taken, err := p.snapshot(ctx, name, temp)
		if taken && err == nil {
			if err = p.expect([]string{name}); err == nil {
				err = p.installArrived(ctx, []string{name}, func(string) string { return temp })
			}
		}
		if os.Remove(temp); err != nil {
			return err
		}
	}
	return nil
}

// snapshot reports whether temp holds a start of the peer's file that is worth having. The listing is then of that.
// Only the bytes that home lacks travel.
func (p *pull) snapshot(ctx context.Context, name, temp string) (taken bool, err error) {
	full, theirs := filepath.Join(p.Home, name), p.changes[name]
	ours, r := localStamp(full), p.record(name)
	if err := haveRoom(filepath.Dir(temp), theirs.Size); err != nil {
		return false, err
	}
	if ours.Kind == kindFile && 0 < ours.Size && ours.Size < theirs.Size && r.Home.Size == r.There.Size {
		if taken, err = p.readFrom(ctx, name, temp, ours.Size); !taken && err == nil && !p.mayReplace(name) {
			if !p.early.isNew(name) {
				p.watch.refuse(name)
			}
			return false, nil
		}
	}
	isAddition := taken || !ours.exists()
	if !taken && err == nil {
		taken, err = p.readFrom(ctx, name, temp, 0)
	}
	if !taken || err != nil || p.Depth == Everything || p.isAtRest(name) && (!isAddition || !p.isAppendedTo(name)) {
		return taken, err
	}
	// Half a line would show a wrong figure, and a job at home might add its own to it.
	from := max(theirs.Size-overlap, 0)
	end := readAt(temp, from, theirs.Size-from)
	if lines := bytes.LastIndexByte(end, '\n') + 1; !slices.Contains(end, 0) && (lines > 0 || from == 0) {
		theirs.Size = from + int64(lines)
	}
	p.changes[name] = theirs
	return theirs.Size > ours.Size, os.Truncate(temp, theirs.Size)
}

// readFrom fills temp with the start of home's file, and from that offset on with the peer's.
// It reports whether the peer's file then begins with all of that.
func (p *pull) readFrom(ctx context.Context, name, temp string, offset int64) (bool, error) {
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if ours, err := openPlain(filepath.Join(p.Home, name)); err == nil {
		_, err = io.Copy(file, io.LimitReader(ours, offset))
		if err := errors.Join(err, ours.Close()); err != nil {
			return false, err
		}
	}
	size, word := p.size(name), shell.Quote("./"+name)
	read := fmt.Sprintf(`[[ ! -f %[1]s || -L %[1]s ]] || `+
		`dd if=%[1]s bs=256K iflag=skip_bytes,count_bytes skip=%d count=%d status=none 2>/dev/null; :`,
		word, offset, size-offset)
	_, err = p.run(ctx, remote.Command{
		Script: read, Stdout: &limitedWriter{file, size - offset}, Patience: transferPatience,
	})
	if err != nil || localStamp(temp).Size != size {
		return false, err
	}
	check := fmt.Sprintf(`head -c %d %s 2>/dev/null | sha256sum; find %[2]s -maxdepth 0 %s 2>/dev/null; :`,
		size, word, listingFormat)
	output, err := p.run(ctx, remote.Command{Script: check, Patience: transferPatience})
	if err != nil {
		return false, err
	}
	sum, listed, _ := bytes.Cut([]byte(output), []byte("\n"))
	if p.parseListing(string(listed))[name].stamp != p.changes[name].stamp {
		p.open[name] = true
	}
	digest, err := localDigest(temp)
	return bytes.HasPrefix(sum, []byte(digest)), err
}
