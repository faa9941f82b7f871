package mirror

import (
	"archive/tar"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/placement"
)

// A Delta is what a send has to do.
type Delta struct {
	// Copy is in order, so that a folder comes before what it holds.
	Copy   []string
	Delete []string
	Bytes  int64

	home  map[string]stamp
	there listing
}

// Send brings the peer's folder up to date with home's as it was at the time of the call or later.
// Callers that wait together share one send.
func (s *Set) Send(ctx context.Context, peer Peer, folder placement.Folder) error {
	asked := time.Now()
	t, err := s.takeTurn(ctx, peer, folder.Prefix)
	if err != nil {
		return err
	}
	defer t.release()
	if t.sentAsOf.After(asked) {
		return nil
	}
	began := time.Now()
	e := s.begin(peer, folder)
	delta, err := e.compare(ctx)
	if err == nil {
		err = e.apply(ctx, delta)
	}
	if err = errors.Join(err, e.save()); err == nil {
		t.sentAsOf = began
	}
	return err
}

// Preview returns what Send would do, and changes nothing.
func (s *Set) Preview(ctx context.Context, peer Peer, folder placement.Folder) (Delta, error) {
	return s.begin(peer, folder).compare(ctx)
}

func (e *exchange) compare(ctx context.Context) (Delta, error) {
	home, err := e.walk(ctx)
	if err != nil {
		return Delta{}, err
	}
	names := slices.Sorted(maps.Keys(home))
	var removed []string
	for name := range e.manifest {
		if _, present := home[name]; !present {
			if _, err := os.Lstat(filepath.Join(e.Home, name)); os.IsNotExist(err) {
				removed = append(removed, name)
			}
		}
	}
	delta := Delta{home: home}
	if delta.there, err = e.stat(ctx, slices.Concat(names, removed)); err != nil {
		return Delta{}, err
	}
	for _, name := range removed {
		if delta.there.stamps[name] == e.manifest[name].There {
			delta.Delete = append(delta.Delete, name)
		} else {
			e.forget(name)
		}
	}

	var doubtful, differing []string
	for _, name := range names {
		ours, theirs := home[name], delta.there.stamps[name]
		switch {
		case !theirs.exists():
			delta.Copy = append(delta.Copy, name)
		case ours.Kind != kindFile && ours == theirs || ours.Kind == kindFolder && delta.there.linksFolder[name]:
			e.remember(name, ours, stamp{Kind: ours.Kind, Target: ours.Target})
		default:
			switch atHome, onPeer := e.unchanged(name, ours, theirs); {
			case atHome:
			case onPeer && (ours.Kind == kindFolder) == (theirs.Kind == kindFolder):
				delta.Copy = append(delta.Copy, name)
			case ours.Kind == kindFile && theirs.Kind == kindFile && ours.Size == theirs.Size:
				doubtful = append(doubtful, name)
			default:
				differing = append(differing, name)
			}
		}
	}
	if len(differing) == 0 {
		differing, err = e.settleByContent(ctx, doubtful, delta)
	}
	for _, name := range delta.Copy {
		delta.Bytes += home[name].Size
	}
	switch {
	case err != nil:
	case len(differing) > 0:
		err = RefusedError{fmt.Sprintf("%s differs from %s there, and jobrace did not put that version there; remove or update one of them%s",
			filepath.Join(e.Home, differing[0]), filepath.Join(e.There, differing[0]), andMore(len(differing)-1))}
	case len(delta.Copy) > maxFiles:
		err = tooLarge(e.Home, fmt.Sprint(maxFiles, " files"))
	case delta.Bytes > maxBytes:
		err = tooLarge(e.Home, "1 GiB")
	}
	return delta, err
}

func andMore(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", n)
}

// settleByContent records the files that are the same on both sides, and returns the others.
func (e *exchange) settleByContent(ctx context.Context, names []string, delta Delta) ([]string, error) {
	digests, err := e.digests(ctx, names)
	if err != nil {
		return nil, err
	}
	var differing []string
	for i, name := range names {
		ours, err := localDigest(filepath.Join(e.Home, name))
		switch {
		case err != nil:
			return nil, err
		case ours == digests[i]:
			e.remember(name, delta.home[name], delta.there.stamps[name])
		default:
			differing = append(differing, name)
		}
	}
	return differing, nil
}

// apply unpacks beside the files and then renames, so that a job running there never reads half a file.
func (e *exchange) apply(ctx context.Context, delta Delta) error {
	mode := os.FileMode(0o700)
	if info, err := os.Stat(e.Home); err == nil {
		mode |= info.Mode().Perm()
	}
	create := fmt.Sprintf("mkdir -p -m %o -- %s", mode, shell.Quote(e.There))
	if len(delta.there.stamps) == 0 {
		if _, err := remote.Output(ctx, e.peer.Runner, remote.Command{Script: create}); err != nil {
			return err
		}
	}
	if len(delta.Copy)+len(delta.Delete) == 0 {
		return nil
	}
	staging := tempPrefix + rand.Text()
	if err := e.upload(ctx, staging, &delta); err != nil {
		return err
	}
	// The upload may have been long. What has changed there in the meantime is left alone.
	now, err := e.stat(ctx, slices.Concat(delta.Copy, delta.Delete))
	if err != nil {
		return err
	}
	result, err := e.peer.Runner.Run(ctx, remote.Command{
		Script: "cd -- " + shell.Quote(e.There) + " && bash", Stdin: strings.NewReader(installScript(staging, delta, now)), Patience: slowCommand,
	})
	if err != nil {
		return err
	}
	for _, name := range delta.Delete {
		e.forget(name)
	}
	if now, err = e.stat(ctx, delta.Copy); err != nil {
		return err
	}
	for _, name := range delta.Copy {
		ours, theirs := delta.home[name], now.stamps[name]
		// Some filesystems keep whole seconds only.
		switch {
		case ours.Kind == theirs.Kind && ours.Size == theirs.Size && ours.Target == theirs.Target && ours.MTime/1e9 == theirs.MTime/1e9:
			e.remember(name, ours, theirs)
		case result.Status != 0:
			err = errors.New(result.Complaint())
		default:
			err = fmt.Errorf("%s changed there while it was being copied", filepath.Join(e.There, name))
		}
	}
	return err
}

// upload updates delta for files that change or vanish at home before they are read.
func (e *exchange) upload(ctx context.Context, staging string, delta *Delta) error {
	archive, archiving := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := e.pack(archiving, delta)
		archiving.CloseWithError(err)
		packed <- err
	}()
	// Staging folders older than a day were left by uploads that were cut off.
	script := fmt.Sprintf(`find . -maxdepth 1 -name '%s*' -mtime +0 -exec rm -rf {} + 2>/dev/null
trap 'rm -rf %[2]s' TERM
mkdir -m 700 %[2]s && tar -xpo --warning=no-timestamp -f - -C %[2]s || { rm -rf %[2]s; exit 1; }`, tempPrefix, staging)
	_, err := e.run(ctx, remote.Command{Script: script, Stdin: archive, Patience: 2 * time.Minute})
	archive.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return packErr
	}
	return err
}

func (e *exchange) pack(to io.Writer, delta *Delta) error {
	archive := tar.NewWriter(to)
	var packed []string
	for _, name := range delta.Copy {
		s, err := packOne(archive, filepath.Join(e.Home, name), name)
		switch {
		case os.IsNotExist(err):
		case os.IsPermission(err):
			return RefusedError{"cannot copy the folder: " + err.Error()}
		case err != nil:
			return err
		default:
			delta.home[name], packed = s, append(packed, name)
		}
	}
	delta.Copy = packed
	return archive.Close()
}

func packOne(archive *tar.Writer, full, name string) (stamp, error) {
	info, err := os.Lstat(full)
	if err != nil {
		return stamp{}, err
	}
	var content *os.File
	if info.Mode().IsRegular() {
		if content, err = os.Open(full); err != nil {
			return stamp{}, err
		}
		defer content.Close()
		if info, err = content.Stat(); err != nil {
			return stamp{}, err
		}
	}
	s := stampOf(full, info)
	header := &tar.Header{Name: "./" + name, Mode: int64(info.Mode().Perm()), Size: s.Size, ModTime: info.ModTime(), Format: tar.FormatPAX}
	switch s.Kind {
	case kindFolder:
		header.Typeflag, header.Mode = tar.TypeDir, header.Mode|0o700
	case kindLink:
		header.Typeflag = tar.TypeSymlink
		header.Linkname, _ = strconv.Unquote(s.Target)
	}
	if err := archive.WriteHeader(header); err != nil || content == nil {
		return s, err
	}
	if _, err = io.CopyN(archive, content, s.Size); errors.Is(err, io.EOF) {
		err = fmt.Errorf("%s shrank while it was being copied", full)
	}
	return s, err
}

// installScript moves the staged files into place with one command for each folder, and a new folder whole.
func installScript(staging string, delta Delta, now listing) string {
	const perCommand = 200
	groups := map[string][]string{}
	add := func(command, name string) { groups[command] = append(groups[command], name) }
	copied := map[string]bool{}
	for _, name := range delta.Copy {
		copied[name] = true
		parent, before := filepath.Dir(name), delta.there.stamps[name]
		switch {
		case copied[parent] || now.stamps[name] != before:
		case before.exists():
			add("mv -f -t "+shell.Quote("./"+parent), staging+"/"+name)
		default:
			add("mv -n -t "+shell.Quote("./"+parent), staging+"/"+name)
		}
	}
	// In reverse order, a folder comes after what it held.
	slices.SortFunc(delta.Delete, func(a, b string) int { return strings.Compare(b, a) })
	for _, name := range delta.Delete {
		switch before := delta.there.stamps[name]; {
		case now.stamps[name] != before:
		case before.Kind == kindFolder:
			add("rmdir --ignore-fail-on-non-empty", "./"+name)
		default:
			add("rm -f", "./"+name)
		}
	}
	script := []string{"failed=0"}
	for _, command := range slices.Sorted(maps.Keys(groups)) {
		for names := range slices.Chunk(groups[command], perCommand) {
			script = append(script, command+" "+shell.Join(names...)+" || failed=1")
		}
	}
	return strings.Join(append(script, "rm -rf "+staging, "exit $failed\n"), "\n")
}
