package mirror

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// An extent is a range of bytes.
type extent struct {
	At   int64 `json:"at"`
	Size int64 `json:"size"`
}

func (e extent) end() int64 { return e.At + e.Size }

// A part is an extent of a file, and a piece is bytes for a file's end.
type (
	part struct {
		name string
		extent
	}
	piece struct {
		name string
		data []byte
	}
)

// copies is one side's files, as a merge needs them. Each call is one command at most.
type copies interface {
	stat(ctx context.Context, names []string) (listing, error)
	// read fails if a file has become too short.
	read(ctx context.Context, parts []part) ([][]byte, error)
	// sums takes parts that start at 0.
	sums(ctx context.Context, parts []part) ([]string, error)
	// add appends each piece in one write, and says where as much of it landed as did.
	// After an error it may say so of fewer.
	add(ctx context.Context, pieces []piece) ([]extent, error)
}

func readOne(ctx context.Context, from copies, p part) ([]byte, error) {
	contents, err := from.read(ctx, []part{p})
	if err != nil {
		return nil, err
	}
	return contents[0], nil
}

// sumLength is how many digits of a SHA-256 a manifest keeps.
const sumLength = 32

func sumOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data))[:sumLength] }

type homeCopies struct{ folder string }

func (h homeCopies) path(name string) string { return filepath.Join(h.folder, name) }

func (h homeCopies) stat(_ context.Context, names []string) (listing, error) {
	found := listing{}
	for _, name := range names {
		found[name] = localEntry(h.path(name))
	}
	return found, nil
}

func (h homeCopies) read(_ context.Context, parts []part) ([][]byte, error) {
	return readLocal(h.path, parts)
}

func (h homeCopies) sums(_ context.Context, parts []part) ([]string, error) {
	return sumLocal(h.path, parts)
}

func (h homeCopies) add(_ context.Context, pieces []piece) (landings []extent, err error) {
	for _, p := range pieces {
		flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND | syscall.O_NOFOLLOW | syscall.O_NONBLOCK
		file, err := os.OpenFile(h.path(p.name), flags, 0o666)
		if err != nil {
			return landings, err
		}
		written, writeErr := file.Write(p.data)
		end, seekErr := file.Seek(0, io.SeekCurrent)
		// What could not be flushed may or may not be there, which the next try finds out.
		if err := errors.Join(seekErr, file.Sync(), file.Close()); err != nil {
			return landings, err
		}
		landings = append(landings, extent{At: end - int64(written), Size: int64(written)})
		if writeErr != nil {
			return landings, writeErr
		}
	}
	return landings, nil
}

func readLocal(path func(string) string, parts []part) ([][]byte, error) {
	contents := make([][]byte, len(parts))
	for i, p := range parts {
		contents[i] = readAt(path(p.name), p.At, p.Size)
		if int64(len(contents[i])) < p.Size {
			return nil, fmt.Errorf("cannot read all of %s", path(p.name))
		}
	}
	return contents, nil
}

func sumLocal(path func(string) string, parts []part) ([]string, error) {
	sums := make([]string, len(parts))
	for i, p := range parts {
		digest, err := digestOfStart(path(p.name), p.Size)
		if err != nil {
			return nil, err
		}
		sums[i] = digest[:sumLength]
	}
	return sums, nil
}

// downloads are files of the peer that have come home whole, and are not yet in their places.
type downloads struct {
	peerCopies
	versions listing
	path     func(name string) string
}

func (d *downloads) stat(context.Context, []string) (listing, error) { return d.versions, nil }

func (d *downloads) read(_ context.Context, parts []part) ([][]byte, error) {
	return readLocal(d.path, parts)
}

func (d *downloads) sums(_ context.Context, parts []part) ([]string, error) {
	return sumLocal(d.path, parts)
}

type peerCopies struct{ *exchange }

// forParts runs a command for each part, with $name, $at and $size set.
func (p peerCopies) forParts(ctx context.Context, parts []part, command string, answer io.Writer) (string, error) {
	var list strings.Builder
	for _, part := range parts {
		fmt.Fprintf(&list, "%d %d ./%s\x00", part.At, part.Size, part.name)
	}
	script := `while IFS= read -r -d '' name; do at=${name%% *} name=${name#* }; size=${name%% *} name=${name#* }; ` +
		command + "; done"
	return p.run(ctx, remote.Command{
		Script: script, Stdin: strings.NewReader(list.String()), Stdout: answer, Patience: slowCommand,
	})
}

func (p peerCopies) read(ctx context.Context, parts []part) ([][]byte, error) {
	var total int64
	for _, part := range parts {
		total += part.Size
	}
	var answer bytes.Buffer
	if total > 0 {
		const command = `dd if="$name" bs=256K iflag=skip_bytes,count_bytes skip="$at" count="$size" status=none`
		if _, err := p.forParts(ctx, parts, command, &limitedWriter{&answer, total}); err != nil {
			return nil, err
		}
	}
	if int64(answer.Len()) != total {
		return nil, fmt.Errorf("a file in %s has shrunk while it was read", p.There)
	}
	contents := make([][]byte, len(parts))
	for i, part := range parts {
		contents[i] = answer.Next(int(part.Size))
	}
	return contents, nil
}

func (p peerCopies) sums(ctx context.Context, parts []part) (sums []string, err error) {
	if len(parts) == 0 {
		return nil, nil
	}
	output, err := p.forParts(ctx, parts, `head -c "$size" "$name" 2>/dev/null | sha256sum`, nil)
	for line := range strings.Lines(output) {
		sums = append(sums, line[:min(len(line), sumLength)])
	}
	if err == nil && len(sums) != len(parts) {
		err = fmt.Errorf("sha256sum gave %d answers for %d files", len(sums), len(parts))
	}
	return sums, err
}

// appendPiece prints the offset after the write, which only the kernel knows while jobs append too,
// and the bytes written.
const appendPiece = `add() {
  [[ -f $2 && ! -L $2 ]] || exit
  { written=$(dd if="$1" bs=4M 2>&1 >&3 | sed -n 's/ byte.*//p'); read -r _ end </proc/$$/fdinfo/3; } 3>>"$2" || exit
  echo "$end $written"
}
`

func (p peerCopies) add(ctx context.Context, pieces []piece) (landings []extent, err error) {
	if len(pieces) == 0 {
		return nil, nil
	}
	var packed bytes.Buffer
	archive, script := tar.NewWriter(&packed), p.awaitLandings()+appendPiece
	for i, piece := range pieces {
		script += fmt.Sprintf("add \"$1\"/%d %s\n", i, shell.Quote("./"+piece.name))
		err = errors.Join(err, packBytes(archive, fmt.Sprint(i), piece.data))
	}
	// The script is the archive's last member, so an archive that is cut short appends nothing.
	if err := errors.Join(err, packBytes(archive, "add", []byte(script)), archive.Close()); err != nil {
		return nil, err
	}
	output, err := p.run(ctx, remote.Command{
		Script: `pieces=$(mktemp -d) || exit; ` + removeOnExit(`"$pieces"`) +
			`tar -xmo -f - -C "$pieces" && bash "$pieces/add" "$pieces"`,
		Stdin: &packed, Patience: transferPatience,
	})
	for line := range strings.Lines(output) {
		var end, written int64
		if _, unread := fmt.Sscan(line, &end, &written); unread != nil || len(landings) == len(pieces) {
			break
		}
		written = min(max(written, 0), int64(len(pieces[len(landings)].data)), max(end, 0))
		landings = append(landings, extent{At: max(end, 0) - written, Size: written})
	}
	if err == nil && len(landings) < len(pieces) {
		err = fmt.Errorf("appending to %s there gave %q", pieces[len(landings)].name, output)
	}
	return landings, err
}

func packBytes(archive *tar.Writer, name string, data []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err := archive.Write(data)
	return err
}
