package mirror

import (
	"context"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/placement"
)

// listingFormat makes find print what parseListing reads. %Y is the kind behind a link.
const listingFormat = `-printf '%p\0%y%Y\0%s\0%T@\0%m\0%l\0'`

// slowCommand is the patience for commands that may work on many files before they print anything.
const slowCommand = 10 * time.Minute

// A listing is stamps on the peer, and which of its links lead to folders.
type listing struct {
	stamps      map[string]stamp
	linksFolder map[string]bool
}

// parseListing drops every name that is not inside the folder, whatever the peer says.
func parseListing(output []byte) listing {
	l := listing{stamps: map[string]stamp{}, linksFolder: map[string]bool{}}
	for f := strings.Split(string(output), "\x00"); len(f) > 6; f = f[6:] {
		name, found := strings.CutPrefix(f[0], "./")
		if !found || name != path.Clean(name) || name == "." || name == ".." || strings.HasPrefix(name, "../") || path.IsAbs(name) {
			continue
		}
		s := stamp{Kind: kindOther}
		switch {
		case strings.HasPrefix(f[1], kindFolder):
			s = stamp{Kind: kindFolder}
		case strings.HasPrefix(f[1], kindLink):
			s = stamp{Kind: kindLink, Target: strconv.Quote(f[5])}
			l.linksFolder[name] = f[1] == kindLink+kindFolder
		case strings.HasPrefix(f[1], kindFile):
			size, _ := strconv.ParseInt(f[2], 10, 64)
			mode, _ := strconv.ParseUint(f[4], 8, 32)
			s = stamp{Kind: kindFile, Size: size, MTime: parseNanoseconds(f[3]), Mode: uint32(mode) & 0o777}
		}
		l.stamps[name] = s
	}
	return l
}

func parseNanoseconds(text string) int64 {
	whole, fraction, _ := strings.Cut(text, ".")
	seconds, _ := strconv.ParseInt(whole, 10, 64)
	nanoseconds, _ := strconv.ParseInt((fraction + "000000000")[:9], 10, 64)
	return seconds*1e9 + nanoseconds
}

func nameList(names []string) io.Reader {
	var list strings.Builder
	for _, name := range names {
		list.WriteString("./" + name + "\x00")
	}
	return strings.NewReader(list.String())
}

// run runs a command in the peer's folder.
func (e *exchange) run(ctx context.Context, command remote.Command) ([]byte, error) {
	command.Script = "cd -- " + shell.Quote(e.There) + " || exit\n" + command.Script
	return remote.Output(ctx, e.peer.Runner, command)
}

// stat stamps the named files on the peer. Those that are missing are left out, as all are if the folder is.
func (e *exchange) stat(ctx context.Context, names []string) (listing, error) {
	if len(names) == 0 {
		return parseListing(nil), nil
	}
	find := `find "$@" -maxdepth 0 ` + listingFormat + ` 2>/dev/null; :`
	script := "cd -- " + shell.Quote(e.There) + " || exit 0\nxargs -0 sh -c " + shell.Quote(find) + " find"
	output, err := remote.Output(ctx, e.peer.Runner, remote.Command{Script: script, Stdin: nameList(names)})
	return parseListing(output), err
}

// digests returns the SHA-256 of each named file on the peer, in order.
func (e *exchange) digests(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	output, err := e.run(ctx, remote.Command{Script: "xargs -0 sha256sum", Stdin: nameList(names), Patience: slowCommand})
	var digests []string
	for line := range strings.Lines(string(output)) {
		// A line starts with a backslash if the name in it is escaped.
		digest, _, _ := strings.Cut(strings.TrimPrefix(line, `\`), " ")
		digests = append(digests, digest)
	}
	if err == nil && len(digests) != len(names) {
		err = fmt.Errorf("sha256sum gave %d answers for %d files", len(digests), len(names))
	}
	return digests, err
}

// IsShared reports whether the two paths are one file or folder. A network filesystem shows the same
// inode number and change time on all its clients, and nobody can set the latter.
func IsShared(ctx context.Context, runner remote.Runner, folder placement.Prefix) (bool, error) {
	inode, before := identify(folder.Home)
	script := "find -H " + shell.Quote(folder.There) + ` -maxdepth 0 -printf '%i %C@' 2>/dev/null; :`
	output, err := remote.Output(ctx, runner, remote.Command{Script: script})
	theirInode, changed, _ := strings.Cut(string(output), " ")
	_, after := identify(folder.Home)
	at := parseNanoseconds(changed)
	return inode != "" && theirInode == inode && before <= at && at <= after, err
}

func identify(name string) (inode string, changed int64) {
	var stat unix.Stat_t
	if unix.Stat(name, &stat) != nil {
		return "", 0
	}
	return fmt.Sprint(stat.Ino), stat.Ctim.Nano()
}
