package mirror

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed" // for upload.bash
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

//go:embed upload.bash
var uploadScript string

func freshStaging() string { return tempPrefix + rand.Text() }

// install packs some files into the staging folder, where others may be already, then puts them all in
// place and deletes the doomed, in one command.
func (u *upload) install(ctx context.Context, staging string, pack, staged, doomed []string) error {
	do := func() error { return u.runInstall(ctx, staging, pack, staged, doomed) }
	hasGrown := func(name string) bool { return u.there[name].Kind == kindFile && u.size(name) > u.there[name].Size }
	if slices.ContainsFunc(pack, hasGrown) || slices.ContainsFunc(staged, hasGrown) {
		return u.betweenMerges(ctx, do)
	}
	return do()
}

func (u *upload) runInstall(ctx context.Context, staging string, pack, staged, doomed []string) error {
	archive, archiving := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		buffered := bufio.NewWriterSize(archiving, 256<<10)
		var err error
		if staged, err = u.pack(buffered, staging, pack, staged, doomed); err == nil {
			err = buffered.Flush()
		}
		archiving.CloseWithError(err)
		packed <- err
	}()
	// The script is the archive's last member, so an archive that is cut short installs nothing.
	script := removeOnExit(staging) + fmt.Sprintf(`mkdir -p -m 700 %[1]s %[1]s/new && `+
		`tar -xpo --warning=no-timestamp -b 512 -f - -C %[1]s && bash %[1]s/install`, staging)
	output, err := u.run(ctx, remote.Command{Script: script, Stdin: archive, Patience: transferPatience})
	archive.Close()
	if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
		return packErr
	}
	if err != nil {
		return err
	}
	listed, unplaced, _ := strings.Cut("\x00"+output, "\x00==\x00")
	if unplaced == "changed\x00" {
		u.blocked = append(u.blocked, doomed...)
		u.locked(func() { u.block(staged...) })
		return nil
	}
	arrived := u.parseListing(strings.TrimPrefix(listed+"\x00", "\x00"))
	for name := range strings.SplitSeq(unplaced, "\x00") {
		delete(arrived, strings.TrimPrefix(name, "./"))
	}
	u.locked(func() {
		for _, name := range doomed {
			if !u.home[name].exists() {
				u.manifest.forget(name)
			}
		}
		for _, name := range staged {
			if theirs, found := arrived[name]; found {
				// The move has given it another change time, which the next comparison learns.
				theirs.changed = time.Time{}
				r := exchanged(u.home[name], theirs)
				r.Sum = u.sums[name]
				if u.there[name].exists() {
					r.Renewed = time.Now().UnixNano()
				}
				u.manifest.put(name, r)
			} else {
				u.block(name)
			}
		}
	})
	return nil
}

// block notes names that are known not to have arrived. It needs the manifest's lock.
func (u *upload) block(names ...string) {
	for _, name := range names {
		r := u.manifest.records[name]
		r.Sent = stamp{}
		u.manifest.put(name, r)
	}
	u.blocked = append(u.blocked, names...)
}

// pack returns all that the staging folder then holds whole.
func (u *upload) pack(to io.Writer, staging string, names, staged, doomed []string) ([]string, error) {
	archive := tar.NewWriter(to)
	buffer := make([]byte, 128<<10)
	// A folder that is moved whole must not take a torn file along.
	var torn []string
	for _, name := range names {
		switch whole, err := u.packOne(archive, name, buffer); {
		case os.IsPermission(err):
			u.unreadable = append(u.unreadable, name)
		case err != nil && !isGone(err):
			return nil, err
		case whole:
			staged = append(staged, name)
		default:
			torn = append(torn, name)
		}
		u.progress.Advance(u.size(name))
	}
	u.restless = append(u.restless, torn...)
	replaced, script := u.installScript(staging, staged, doomed, torn)
	return staged, errors.Join(
		packBytes(archive, "replaced", []byte(replaced)),
		packBytes(archive, "install", []byte(script)),
		archive.Close(),
	)
}

// packOne reports whether the archive has got the version that was compared.
func (u *upload) packOne(archive *tar.Writer, name string, buffer []byte) (whole bool, err error) {
	full, s := filepath.Join(u.Home, name), u.home[name]
	header := &tar.Header{
		Name: "new/" + name, Mode: int64(s.Mode), Size: s.Size, ModTime: s.modified, Format: tar.FormatPAX,
	}
	switch s.Kind {
	case kindFolder:
		header.Typeflag, header.Mode = tar.TypeDir, int64(folderMode(s))
		return true, archive.WriteHeader(header)
	case kindLink:
		header.Typeflag, header.Mode = tar.TypeSymlink, 0o777
		header.Linkname = placement.Placement{Prefixes: u.peer.Prefixes}.Relink(s.target())
		return true, archive.WriteHeader(header)
	}
	if text := u.rewritten(name); text != nil {
		header.Size, u.sums[name] = int64(len(text)), sumOf(text)
		if err := archive.WriteHeader(header); err != nil {
			return false, err
		}
		_, err := archive.Write(text)
		return localStamp(full) == s.stamp, err
	}
	content, err := openPlain(full)
	if err != nil {
		return false, err
	}
	defer content.Close()
	if now, err := openEntry(content); err == nil && u.isLastPass && now.Kind == kindFile {
		// A log that is written to all the time is never as it was compared.
		s, u.home[name] = now, now
		header.Mode, header.Size, header.ModTime = int64(s.Mode), s.Size, s.modified
	}
	if err := archive.WriteHeader(header); err != nil {
		return false, err
	}
	// Zeros make up for a file that has shrunk.
	hash := sha256.New()
	padded := io.LimitReader(io.MultiReader(content, zeros{}), s.Size)
	if _, err := io.CopyBuffer(io.MultiWriter(archive, hash), padded, buffer); err != nil {
		return false, err
	}
	u.sums[name] = hex.EncodeToString(hash.Sum(nil))[:sumLength]
	now, err := openEntry(content)
	return err == nil && now.stamp == s.stamp, err
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// installScript moves files with one command for each folder, and a new folder whole.
func (u *upload) installScript(staging string, staged, doomed, torn []string) (replaced, script string) {
	var commands []string
	groups := map[string][]string{}
	add := func(command, name string) {
		if groups[command] == nil {
			commands = append(commands, command)
		}
		groups[command] = append(groups[command], name)
	}
	var guarded []string
	versions := sha256.New()
	guard := func(name string) {
		guarded = append(guarded, name)
		_, _ = io.WriteString(versions, u.there[name].version)
	}
	for _, name := range doomed {
		if u.there[name].Kind != kindFolder {
			guard(name)
			add("rm -f", "./"+name)
		}
	}
	for _, name := range doomed {
		if u.there[name].Kind == kindFolder {
			add("rmdir --ignore-fail-on-non-empty", "./"+name)
		}
	}
	moved := map[string]bool{}
	for _, name := range staged {
		moved[name] = true
		switch parent := filepath.Dir(name); {
		case moved[parent]:
		case u.there[name].exists():
			guard(name)
			add("mv -f -t "+shell.Quote("./"+parent), staging+"/new/"+name)
		default:
			add("mv -n -t "+shell.Quote("./"+parent), staging+"/new/"+name)
		}
	}

	var out strings.Builder
	fmt.Fprintf(&out, "staging=%s expected=%x linked= each=%s format=%s\n",
		staging, versions.Sum(nil), shell.Quote(findEach(versionFormat)), shell.Quote(listingFormat))
	for _, name := range torn {
		fmt.Fprintf(&out, "rm -rf %s\n", shell.Quote(staging+"/new/"+name))
	}
	if u.private {
		fmt.Fprintf(&out, "chmod -R go= %s/new || exit\n", staging)
	}
	out.WriteString("move() { :\n")
	for _, command := range commands {
		const perCommand = 200
		for names := range slices.Chunk(groups[command], perCommand) {
			fmt.Fprintf(&out, "%s %s || failed=1\n", command, shell.Join(names...))
		}
	}
	return nameList(guarded), out.String() + "}\n" + u.awaitLandings() + uploadScript
}
