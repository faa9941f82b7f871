package software

import (
	"archive/tar"
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// A Peer is the cluster that gets a bundle.
type Peer struct {
	Runner remote.Runner
	// Disk, if it is known, differs between two clusters whose folders of one name are not the same.
	Disk string
	// Own maps the system's files.
	Own placement.Placement
	// InUse says that a job runs there with the bundle, which must then stay as it is.
	InUse bool
	// Advance, which may be nil, is told of the bytes that have been sent.
	Advance func(bytes int64)
}

// A Load is what a cluster lacks of a bundle.
type Load struct {
	Files int
	Bytes int64
	// Free is the room there, by the disk and by the user's quota.
	Free int64

	isWhole bool
	// earlier is the folder of another version, from which shared can be taken.
	earlier string
	shared  []file
	missing []file
	// begun holds the sizes of the large files that have been sent in part, and extra the names that do not belong.
	begun map[string]int64
	extra []string
}

const (
	patience = 10 * time.Minute
	// listNames digests the names in a folder, which a purge or an installation changes.
	listNames = `find . -name __pycache__ -prune -o ! -name .jobrace-seen -printf '%P\n' | LC_ALL=C sort | cksum`
	// look takes the bundle's folder, the start of the names of its versions, and for how many minutes a folder that
	// was whole is trusted to be so still.
	look = `folder=%s family=%s
if [[ -f $folder.done ]] && cd -- "$folder" 2>/dev/null; then
  if [[ $(find .jobrace-seen -mmin -%d 2>/dev/null) ]] ||
    { [[ $(%s) == "$(<"$folder.done")" ]] && touch .jobrace-seen; }
  then touch -- "$folder.done"; echo whole; exit; fi
fi
at=$folder
until [[ -d $at ]]; do at=$(dirname -- "$at"); done
df -Pk -- "$at" 2>/dev/null | sed 1d | {
  read -r _ _ _ free _ mount
  echo "$free"
  quota -v -w -f "$mount" | awk '$2 ~ /^[0-9]/ && $3 + $4 { printf "%%.0f\n", ($3 ? $3 : $4) - $2 }'
} 2>/dev/null | grep . | sort -n | head -n 1 | tr -d '\n'
printf '\n%%s\n' "$(ls -td -- "$family"*.done 2>/dev/null | grep -vxF -- "$folder.done" | head -n 1)"
cd -- "$folder" 2>/dev/null && find . -mindepth 1 -printf '%%P\0%%s %%T@\0'; :`
)

// Weigh finds what Carry would send.
func (s *Set) Weigh(ctx context.Context, peer Peer, b *Bundle, mayHaveChanged bool) (Load, error) {
	trusted := 60
	switch {
	case peer.InUse:
		trusted = 1 << 20
	case mayHaveChanged:
		trusted = 0
	}
	family := path.Join(path.Dir(b.Folder()), b.family()) + "-"
	output, err := remote.Output(ctx, peer.Runner, remote.Command{
		Script: fmt.Sprintf(look, shell.Quote(b.Folder()), shell.Quote(family), trusted, listNames), Patience: patience,
	})
	lines := strings.SplitN(string(output), "\n", 3)
	if err != nil || lines[0] == "whole" {
		return Load{isWhole: true}, err
	}
	if len(lines) < 3 {
		return Load{}, fmt.Errorf("looking for %s gave %q", b.Folder(), output)
	}
	load := Load{Free: 1 << 62, earlier: strings.TrimSuffix(lines[1], ".done"), begun: map[string]int64{}}
	if kilobytes, err := strconv.ParseInt(lines[0], 10, 64); err == nil {
		load.Free = max(kilobytes, 0) << 10
	}
	present := map[string]string{}
	for fields := strings.Split(lines[2], "\x00"); len(fields) > 2; fields = fields[2:] {
		present[fields[0]], _, _ = strings.Cut(fields[1], ".")
	}
	earlier := map[string]file{}
	if len(present) == 0 && strings.HasPrefix(load.earlier, family) {
		for _, f := range s.load(path.Base(load.earlier)).Files {
			earlier[f.Name] = f
		}
	}
	for _, f := range b.content.Files {
		size, seconds, isThere := strings.Cut(present[f.Name], " ")
		delete(present, f.Name)
		was := earlier[f.Name]
		// A file gets its time last.
		switch isWhole := seconds == fmt.Sprint(f.MTime/1e9) && (f.IsBaked || size == fmt.Sprint(f.Size)); {
		case isThere && (isWhole || !f.Mode.IsRegular()):
		case f.Mode.IsRegular() && was.Sum == f.Sum && was.MTime == f.MTime && was.Mode == f.Mode && was.Size == f.Size:
			load.shared = append(load.shared, f)
		default:
			if sent, _ := strconv.ParseInt(size, 10, 64); f.isLarge() && sent < f.Size {
				load.begun[f.Name] = sent
			}
			load.missing, load.Bytes = append(load.missing, f), load.Bytes+f.Size-load.begun[f.Name]
			if f.Mode.IsRegular() {
				load.Files++
			}
		}
	}
	for name := range present {
		if !(file{Name: name}).isBytecode() {
			load.extra = append(load.extra, name)
		}
	}
	return load, nil
}

// isLarge reports whether a file goes in pieces, so that a cut loses little.
func (f file) isLarge() bool { return f.Size > largestText }

// Carry makes the bundle whole on the cluster. allow is asked before anything is sent.
func (s *Set) Carry(ctx context.Context, peer Peer, b *Bundle, mayHaveChanged bool, allow func(Load) error) error {
	stored, _ := s.turns.LoadOrStore(peer.Disk+b.There, semaphore.NewWeighted(1))
	turn := stored.(*semaphore.Weighted)
	if err := turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer turn.Release(1)
	load, err := s.Weigh(ctx, peer, b, mayHaveChanged)
	if err != nil || load.isWhole {
		return err
	}
	if err := allow(load); err != nil {
		return err
	}
	c := carrier{Peer: peer, ctx: ctx, Bundle: b, mover: b.mover(peer.Own), slice: 4 << 20}
	if err := c.begin(load); err != nil {
		return err
	}
	if load.shared != nil {
		if err := c.share(load, s.load(path.Base(load.earlier))); err != nil {
			return err
		}
		// Whatever the earlier version has lost is sent too.
		if load, err = s.Weigh(ctx, peer, b, true); err != nil {
			return err
		}
	}
	if err := c.send(load); err != nil {
		return err
	}
	listing := *b.content
	listing.Places = c.places()
	if err := s.save(path.Base(b.Folder()), listing); err != nil {
		return err
	}
	return c.run(`touch .jobrace-seen && `+listNames+` >"$PWD.done.$$" && mv -- "$PWD.done"{.$$,}`, nil)
}

type carrier struct {
	Peer
	*Bundle
	ctx   context.Context
	mover mover
	// slice is how many bytes take about a second, so that other commands get their turn.
	slice int64
}

func (c *carrier) run(script string, input io.Reader) error {
	_, err := remote.Output(c.ctx, c.Runner, remote.Command{
		Script: "export LC_ALL=C TAR_OPTIONS=; umask 077; cd -- " + shell.Quote(c.Folder()) + " || exit\n" + script,
		Stdin:  input, Patience: patience,
	})
	return err
}

func nameList(names []string) io.Reader {
	var list strings.Builder
	for _, name := range names {
		list.WriteString("./" + name + "\x00")
	}
	return strings.NewReader(list.String())
}

func (c *carrier) begin(load Load) error {
	script := fmt.Sprintf("umask 077; rm -f -- %[1]s.done && mkdir -p -- %[1]s && cd -- %[1]s && xargs -0r rm -rf",
		shell.Quote(c.Folder()))
	_, err := remote.Output(c.ctx, c.Runner,
		remote.Command{Script: script, Stdin: nameList(load.extra), Patience: patience})
	return err
}

// places returns the paths that are written into the bundle's files, by what they are at home.
func (c *carrier) places() map[string]string {
	places := map[string]string{}
	for _, prefix := range c.mover {
		places[prefix.Home] = prefix.There
	}
	return places
}

// share takes the unchanged files from an earlier version: by a hard link, or if they hold its place, by a copy with
// this one's, which is as long.
func (c *carrier) share(load Load, earlier *content) error {
	places := c.places()
	var edits []string
	canEdit := len(places) == len(earlier.Places)
	for home, now := range places {
		if was := earlier.Places[home]; len(was) != len(now) || path.Dir(was) != path.Dir(now) {
			canEdit = false
		} else if was != now && shell.IsPlain(path.Base(was)+path.Base(now)) {
			edits = with(edits, "s/"+path.Base(was)+"/"+path.Base(now)+"/g")
		}
	}
	var folders, linked, edited []string
	for _, f := range c.content.Files {
		if f.Mode.IsDir() {
			folders = append(folders, f.Name)
		}
	}
	for _, f := range load.shared {
		if !f.IsBaked {
			linked = append(linked, f.Name)
		} else if canEdit {
			edited = append(edited, f.Name)
		}
	}
	from := "to=$PWD; cd -- " + shell.Quote(load.earlier) + " 2>/dev/null || exit 0\n"
	const edit = `for name in "${@:3}"; do
  sed -e "$2" -- "$name" >"$1/$name" && chmod --reference="$name" "$1/$name" && touch -r "$name" "$1/$name"
done`
	for _, step := range []struct {
		script string
		names  []string
	}{
		{"xargs -0r mkdir -p", folders},
		{from + `xargs -0r cp -lP --parents -t "$to" 2>/dev/null; :`, linked},
		{from + "xargs -0r bash -c " + shell.Quote(edit) + ` edit "$to" ` + shell.Quote(strings.Join(edits, ";")) +
			" 2>/dev/null; :", edited},
	} {
		if err := c.run(step.script, nameList(step.names)); err != nil {
			return err
		}
	}
	return nil
}

// timed runs a command that sends that many bytes, and learns from how long it took.
func (c *carrier) timed(script string, input io.Reader, bytes int64) error {
	began := time.Now()
	err := c.run(script, input)
	if perSecond := int64(float64(bytes) / time.Since(began).Seconds()); bytes > c.slice/2 {
		c.slice = min(max(perSecond, 256<<10), 128<<20)
	}
	if c.Advance != nil {
		c.Advance(bytes)
	}
	return err
}

func (c *carrier) send(load Load) error {
	// fileCost is what creating a file takes, in the bytes that could be sent meanwhile.
	const fileCost = 4 << 10
	var batch, large []file
	var bytes int64
	for i, f := range load.missing {
		if f.isLarge() {
			large = append(large, f)
		} else {
			batch, bytes = append(batch, f), bytes+f.Size
		}
		if batch == nil || bytes+fileCost*int64(len(batch)) < c.slice && i < len(load.missing)-1 {
			continue
		}
		from, to := io.Pipe()
		packed := make(chan error, 1)
		go func(batch []file) {
			err := c.pack(to, batch)
			packed <- err
			to.CloseWithError(err)
		}(batch)
		err := c.timed("tar -x -p -o -f -", from, bytes)
		from.Close()
		if failure := <-packed; failure != nil && failure != io.ErrClosedPipe { //nolint:errorlint // a pipe's own
			return failure
		} else if err != nil {
			return err
		}
		batch, bytes = nil, 0
	}
	for _, f := range large {
		if err := c.sendLarge(f, load.begun[f.Name]); err != nil {
			return err
		}
	}
	return nil
}

// withContent hands over a file as the cluster is to have it. It fails if that is not the version that was read.
func (c *carrier) withContent(f file, use func(*io.SectionReader) error) error {
	opened, err := os.Open(c.source(f))
	if err != nil {
		return err
	}
	defer opened.Close()
	if info, err := opened.Stat(); err != nil || info.Size() != f.Size || info.ModTime().UnixNano() != f.MTime {
		return fmt.Errorf("%s changed while it was being sent", c.source(f))
	}
	moved, err := c.mover.moved(opened, f)
	if err != nil {
		return err
	}
	return use(moved)
}

func (c *carrier) pack(to io.Writer, files []file) error {
	buffered := bufio.NewWriterSize(to, 256<<10)
	archive, buffer := tar.NewWriter(buffered), make([]byte, 128<<10)
	for _, f := range files {
		header := &tar.Header{
			Name: "./" + f.Name, Mode: int64(f.Mode.Perm() | 0o400), ModTime: time.Unix(f.MTime/1e9, 0),
			Format: tar.FormatGNU,
		}
		var err error
		switch {
		case f.Mode.IsDir():
			header.Typeflag, header.Mode, header.ModTime = tar.TypeDir, 0o700, time.Now()
			err = archive.WriteHeader(header)
		case f.Mode&fs.ModeSymlink != 0:
			header.Typeflag, header.Linkname, header.ModTime = tar.TypeSymlink, c.mover.target(c.Bundle, f), time.Now()
			err = archive.WriteHeader(header)
		default:
			err = c.withContent(f, func(moved *io.SectionReader) error {
				header.Size = moved.Size()
				if err := archive.WriteHeader(header); err != nil {
					return err
				}
				_, err := io.CopyBuffer(archive, moved, buffer)
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

func (c *carrier) sendLarge(f file, offset int64) error {
	name := shell.Quote("./" + f.Name)
	return c.withContent(f, func(moved *io.SectionReader) error {
		for offset < f.Size {
			size := min(c.slice, f.Size-offset)
			script := fmt.Sprintf("dd of=%s bs=256K oflag=seek_bytes seek=%d status=none", name, offset)
			if offset == 0 {
				script = "rm -f " + name + " && " + script
			}
			if err := c.timed(script, io.NewSectionReader(moved, offset, size), size); err != nil {
				return err
			}
			offset += size
		}
		return c.run(fmt.Sprintf("[[ $(stat -c %%s %[1]s) == %[2]d ]] && chmod %[3]o %[1]s && touch -d @%[4]d %[1]s",
			name, f.Size, f.Mode.Perm()|0o400, f.MTime/1e9), nil)
	})
}
