package mirror

import (
	"archive/tar"
	"context"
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

// A Run is the job whose files are fetched.
type Run struct {
	// Label goes into the names of conflict copies: CLUSTER-ID.
	Label string
	// Began is when the script began, by the peer's clock.
	Began time.Time
	// Outputs names the job's streams within the folder. No rule leaves them out.
	Outputs []string
}

// clockSlack covers coarse timestamps, and a spool and a working folder on different file servers.
const clockSlack = 2 * time.Second

const (
	statusMissing = 44
	statusIsFile  = 45
)

// Fetch brings home what has changed on the peer since the run began. It deletes nothing, follows no
// link, and writes only inside the folder. It returns what the user should know about the result.
func (s *Set) Fetch(ctx context.Context, peer Peer, folder placement.Folder, run Run) (remarks []string, err error) {
	t, err := s.takeTurn(ctx, peer, folder.Prefix)
	if err != nil {
		return nil, err
	}
	defer t.release()
	f := fetch{exchange: s.begin(peer, folder), job: run}
	err = f.bringHome(ctx)
	if len(f.conflicts) > 0 {
		remarks = append(remarks, "changed on both sides, so the job's version is "+f.conflicts[0]+andMore(len(f.conflicts)-1))
	}
	if len(f.hidden) > 0 {
		remarks = append(remarks, fmt.Sprintf("%s%s looks like a credential and stayed there; list its folder in `fetch` to have it copied",
			filepath.Join(f.There, f.hidden[0]), andMore(len(f.hidden)-1)))
	}
	return remarks, errors.Join(err, f.save())
}

type fetch struct {
	*exchange
	job               Run
	conflicts, hidden []string
}

func (f *fetch) bringHome(ctx context.Context) error {
	changes, err := f.listChanges(ctx)
	if err != nil {
		return err
	}
	names := f.choose(changes)
	if len(names) == 0 {
		return nil
	}
	if err := os.MkdirAll(f.Home, 0o777); err != nil {
		return err
	}
	var files []string
	for _, name := range names {
		switch s := changes[name]; s.Kind {
		case kindFolder:
			_, err = f.makeFolder(name)
		case kindLink:
			err = f.install(name, s, func(temp string) error {
				target, _ := strconv.Unquote(s.Target)
				return os.Symlink(target, temp)
			})
		case kindFile:
			files = append(files, name)
		}
		if err != nil {
			return err
		}
	}
	// Workflow engines take these as the sign that all else is there.
	isMarker := func(name string) bool {
		return slices.ContainsFunc([]string{".exitcode", ".jobfinished", ".jobfailed", "_result.pkl"}, func(marker string) bool {
			return strings.HasSuffix(name, marker)
		})
	}
	markers := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !isMarker(name) })
	if err := f.download(ctx, slices.DeleteFunc(files, isMarker), changes); err != nil {
		return err
	}
	return f.download(ctx, markers, changes)
}

func (f *fetch) listChanges(ctx context.Context) (map[string]stamp, error) {
	pruned := []string{"-name", tempPrefix + "*", "-o", "-type", "d", "!", "-readable"}
	for _, name := range ignoredFolders {
		pruned = append(pruned, "-o", "-name", name)
	}
	if f.rules.userHome == "." && f.only == "." {
		pruned = append(pruned, "-o", "-path", "./.*")
	}
	start := "./" + f.only
	if f.only == "." {
		start = "."
	}
	script := fmt.Sprintf(`[ -e %[1]s ] || exit %[2]d
[ -d %[3]s ] || exit %[4]d
cd -- %[3]s && find %[5]s -ignore_readdir_race \( %[6]s \) -prune -o -newerct @%[7]d %[8]s`,
		shell.Quote(filepath.Join(f.There, f.only)), statusMissing, shell.Quote(f.There), statusIsFile,
		shell.Quote(start), shell.Join(pruned...), max(f.job.Began.Add(-clockSlack).Unix(), 0), listingFormat)
	result, err := f.peer.Runner.Run(ctx, remote.Command{Script: script, Patience: slowCommand})
	switch {
	case err != nil || result.Status == statusMissing:
		return nil, err
	case result.Status == statusIsFile && f.only == ".":
		f.narrowToFile()
		f.rules.only = f.only
		return f.listChanges(ctx)
	case result.Status != 0:
		return nil, errors.New(result.Complaint())
	}
	changes := parseListing(result.Stdout).stamps
	outputs, err := f.stat(ctx, f.job.Outputs)
	maps.Copy(changes, outputs.stamps)
	return changes, err
}

// choose returns, in order, the changes that the rules let through and that home has not had.
func (f *fetch) choose(changes map[string]stamp) []string {
	spool, _ := placement.Inside(f.There, f.peer.Spool)
	verdicts := map[string]bool{".": false}
	var leftOut func(name string) bool
	leftOut = func(name string) bool {
		if _, judged := verdicts[name]; !judged {
			isBuilt := func(marker string) bool { return changes[name+"/"+marker].exists() }
			above := leftOut(filepath.Dir(name))
			verdicts[name] = above || name == spool || f.rules.ignores(name) ||
				changes[name].Kind != kindFile && (slices.ContainsFunc(environmentMarkers, isBuilt) || isEnvironment(filepath.Join(f.Home, name)))
			if !above && f.rules.hides(name) {
				f.hidden = append(f.hidden, name)
			}
		}
		return verdicts[name]
	}
	var names []string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		isOutput := slices.Contains(f.job.Outputs, name)
		if _, inScope := placement.Inside(f.only, name); !inScope && f.only != "." || !isOutput && leftOut(name) {
			continue
		}
		if _, onPeer := f.unchanged(name, stamp{Kind: kindOther}, changes[name]); !onPeer {
			names = append(names, name)
		}
	}
	return names
}

func (f *fetch) download(ctx context.Context, names []string, changes map[string]stamp) error {
	if len(names) == 0 {
		return nil
	}
	awaited := map[string]bool{}
	for _, name := range names {
		awaited[name] = true
	}
	archive, archiving := io.Pipe()
	unpacked := make(chan error, 1)
	go func() {
		err := f.unpack(archive, awaited, changes)
		archive.CloseWithError(err)
		unpacked <- err
	}()
	// Status 1 says that a file changed while it was read. Its stamp is the earlier one, so it will come again.
	script := `TAR_OPTIONS= tar -c -f - --no-recursion --hard-dereference --ignore-failed-read --null -T -; [ $? -le 1 ]`
	_, err := f.run(ctx, remote.Command{Script: script, Stdin: nameList(names), Stdout: archiving, Patience: 2 * time.Minute})
	archiving.CloseWithError(err)
	if unpackErr := <-unpacked; unpackErr != nil {
		return unpackErr
	}
	if err != nil {
		return err
	}
	// Another job may have removed a file of its own since the listing.
	missed, err := f.stat(ctx, slices.Collect(maps.Keys(awaited)))
	for name := range missed.stamps {
		return fmt.Errorf("cannot read %s there; make it readable or remove it", filepath.Join(f.There, name))
	}
	return err
}

// unpack takes from the archive only the regular files that were asked for.
func (f *fetch) unpack(from io.Reader, awaited map[string]bool, changes map[string]stamp) error {
	archive := tar.NewReader(from)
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
		if !awaited[name] || header.Typeflag != tar.TypeReg {
			continue
		}
		s := changes[name]
		if err := f.install(name, s, func(temp string) error { return writeFile(temp, archive, s) }); err != nil {
			return err
		}
		delete(awaited, name)
	}
}
