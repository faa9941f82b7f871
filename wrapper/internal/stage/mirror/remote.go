package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

const (
	// versionFormat makes find print what tells versions apart;
	// listingFormat adds the kind behind a link, the change time and the inode.
	versionFormat = `-printf '%p\0%y\0%s\0%T@\0%m\0%l\0'`
	listingFormat = `-printf '%p\0%y\0%s\0%T@\0%m\0%l\0%Y\0%C@\0%i\0'`

	// slowCommand is the patience for commands that may work on many files before they print anything.
	slowCommand = 10 * time.Minute
	// transferPatience is how long a transfer may stand still.
	transferPatience = 2 * time.Minute
)

// An entry is a name on either side.
type entry struct {
	stamp
	mode              uint32
	modified, changed time.Time
	inode             uint64
	// linked says that a file at home has other names too.
	linked      bool
	linksFolder bool
	// unmapped says that a link names a folder of home that has another name there.
	unmapped bool
	// leadsOut says that it is one of jobrace's links out of a tree.
	leadsOut bool
	// version is find's own text, in versionFormat.
	version string
}

// written allows for a file that is dated in the future.
func (e entry) written() time.Time {
	if e.changed.Before(e.modified) {
		return e.changed
	}
	return e.modified
}

type listing map[string]entry

// parseListing drops every name that is not the folder or inside it, whatever the peer says.
func (e *exchange) parseListing(output string) listing {
	l := listing{}
	toPeer := placement.Placement{Prefixes: e.peer.Prefixes}
	toHome := toPeer.Reversed()
	for {
		var f [9]string
		var whole bool
		start := output
		for i := range f {
			f[i], output, whole = strings.Cut(output, "\x00")
			if !whole {
				return l
			}
		}
		name, found := strings.CutPrefix(f[0], "./")
		leadsOut := name == ".." || strings.HasPrefix(name, "../") || path.IsAbs(name)
		if !found || name != path.Clean(name) || name == "." && f[1] != kindFolder || leadsOut {
			continue
		}
		mode, _ := strconv.ParseUint(f[4], 8, 32)
		n := entry{
			stamp: stamp{Kind: f[1]}, mode: uint32(mode) & 0o777, modified: parseTime(f[3]), changed: parseTime(f[7]),
			version: start[:len(start)-len(output)-len(f[6])-len(f[7])-len(f[8])-3],
		}
		n.inode, _ = strconv.ParseUint(f[8], 10, 64)
		switch f[1] {
		case kindFolder:
		case kindLink:
			n.Target, n.linksFolder = strconv.Quote(toHome.Relink(f[5])), f[6] == kindFolder
			n.unmapped = toPeer.Relink(toHome.Relink(f[5])) != f[5]
			n.leadsOut = strings.HasPrefix(f[5], placement.LinkMark+"/")
		case kindFile:
			n.Size, _ = strconv.ParseInt(f[2], 10, 64)
			n.MTime, n.Mode = n.modified.UnixNano(), n.mode
		default:
			n.Kind = kindOther
		}
		l[name] = n
	}
}

func parseTime(text string) time.Time {
	whole, fraction, _ := strings.Cut(strings.TrimSpace(text), ".")
	seconds, _ := strconv.ParseInt(whole, 10, 64)
	nanoseconds, _ := strconv.ParseInt((fraction + "000000000")[:9], 10, 64)
	return time.Unix(seconds, nanoseconds)
}

func nameList(names []string) string {
	var list strings.Builder
	for _, name := range names {
		list.WriteString("./" + name + "\x00")
	}
	return list.String()
}

// findEach is a command that prints those of the names on its input that exist.
func findEach(format string) string {
	return "xargs -0r sh -c " + shell.Quote(`find "$@" -maxdepth 0 `+format+` 2>/dev/null; :`) + " find"
}

// run runs a command in the peer's folder, with messages in English and none of the user's settings for tar.
func (e *exchange) run(ctx context.Context, command remote.Command) (string, error) {
	command.Script = "export LC_ALL=C TAR_OPTIONS=; cd -- " + shell.Quote(e.There) + " || exit\n" + command.Script
	output, err := remote.Output(ctx, e.peer.Runner, command)
	return string(output), err
}

// awaitLandings is a command after which no backend moves a job's files into the folder, until the script ends.
func (e *exchange) awaitLandings() string {
	return fmt.Sprintf("[[ ! -e %[1]s ]] || { exec 9>>%[1]s && flock 9; } || exit\n",
		shell.Quote(gate.LandingLock(e.peer.Spool)))
}

// stat lists the named files on the peer. Those that are missing are left out, as all are if the folder is.
func (e *exchange) stat(ctx context.Context, names []string) (listing, error) {
	if len(names) == 0 {
		return listing{}, nil
	}
	script := "cd -- " + shell.Quote(e.There) + " || exit 0\n" + findEach(listingFormat)
	output, err := remote.Output(ctx, e.peer.Runner, remote.Command{
		Script: script, Stdin: strings.NewReader(nameList(names)), Patience: transferPatience,
	})
	return e.parseListing(string(output)), err
}

// digests returns the SHA-256 of each named file on the peer, in order. It is empty for one that cannot be read.
func (e *exchange) digests(ctx context.Context, names []string) ([]string, error) {
	output, err := e.run(ctx, remote.Command{
		Script: "xargs -0r sha256sum 2>/dev/null; :", Stdin: strings.NewReader(nameList(names)), Patience: slowCommand,
	})
	byName := map[string]string{}
	for line := range strings.Lines(output) {
		// A line starts with a backslash if the name in it is escaped.
		line, isEscaped := strings.CutPrefix(strings.TrimSuffix(line, "\n"), `\`)
		digest, name, _ := strings.Cut(line, "  ./")
		if isEscaped {
			name = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r").Replace(name)
		}
		byName[name] = digest
	}
	digests := make([]string, len(names))
	for i, name := range names {
		digests[i] = byName[name]
	}
	return digests, err
}

// clockLead returns how far the peer's clock is ahead of home's.
func (e *exchange) clockLead(ctx context.Context) (time.Duration, error) {
	output, err := remote.Output(ctx, e.peer.Runner, remote.Command{Script: "date +%s.%N"})
	return time.Until(parseTime(string(output))), err
}

// readPiece copies at most size bytes of a file on the peer, from offset on.
func readPiece(ctx context.Context, runner remote.Runner, name string, offset, size int64, to io.Writer) error {
	script := fmt.Sprintf("LC_ALL=C dd if=%s bs=256K iflag=skip_bytes,count_bytes skip=%d count=%d status=none",
		shell.Quote(name), offset, size)
	_, err := remote.Output(ctx, runner, remote.Command{
		Script: script, Stdout: &limitedWriter{to, size}, Patience: transferPatience,
	})
	return err
}

// A limitedWriter keeps a peer from filling home's memory or disk with more than was asked for.
type limitedWriter struct {
	to   io.Writer
	left int64
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	w.left -= int64(len(p))
	if w.left < 0 {
		return 0, errors.New("the peer sent more than was asked for")
	}
	return w.to.Write(p)
}
