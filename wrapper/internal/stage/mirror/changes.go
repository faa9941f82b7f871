package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

const (
	statusMissing = 44
	statusIsFile  = 45
)

// listChanges finds what has changed on the peer since the run began.
func (f *fetch) listChanges(ctx context.Context) error {
	start := "."
	if f.only != "." {
		start = shell.Quote("./" + f.only)
	}
	find := fmt.Sprintf(`find %s -ignore_readdir_race \( %s \) -prune -o`, start,
		shell.Join(f.pruned(f.isEnvironment)...))
	// The answer is the time, the open files, and a listing in which a folder that cannot be read has empty fields.
	script := fmt.Sprintf(`[ -e %[1]s ] || exit %[2]d
[ -d %[3]s ] || exit %[4]d
cd -- %[3]s || exit
%[5]s
date +%%s.%%N; printf '\0==\0'
%[6]s
printf '\0==\0'
# Opening a file makes an NFS client drop the times that it has cached.
[ "$(stat -f -c %%T .)" != nfs ] || %[7]s -type f -exec head -qc0 {} + 2>/dev/null
%[7]s -type d ! \( -readable -executable \) -prune %[8]s -printf '%%p\0\0\0\0\0\0\0\0\0' -o %[8]s %[9]s || exit
find ./. -maxdepth 0 %[9]s`,
		shell.Quote(filepath.Join(f.There, f.only)), statusMissing, shell.Quote(f.There), statusIsFile,
		f.waitForOthers(), f.listOpenFiles(), find, f.sinceBegin(), listingFormat)
	asked := time.Now()
	result, err := f.peer.Runner.Run(ctx, remote.Command{Script: script, Patience: slowCommand})
	parts := strings.SplitN(string(result.Stdout), "\x00==\x00", 3)
	switch {
	case err != nil:
		return err
	case result.Status == statusMissing:
		f.isMissing = f.isSent && f.only == "." && f.scope.Sends(".")
		return nil
	case result.Status == statusIsFile && f.only == ".":
		f.narrowToFile()
		return f.listChanges(ctx)
	case result.Status != 0 || len(parts) < 3:
		return errors.New(result.Complaint())
	}
	f.lead = leadOf(parseTime(parts[0]), asked, time.Now())
	if f.job.Ended.IsZero() {
		f.job.Ended = parseTime(parts[0])
	}
	f.open = map[string]bool{}
	for name := range strings.SplitSeq(parts[1], "\x00") {
		f.open[name] = true
	}
	f.changes = f.parseListing(parts[2])
	oldNames := map[uint64]string{}
	for name, r := range f.before {
		if r.There.Kind == kindFolder && r.Inode != 0 {
			oldNames[r.Inode] = name
		}
	}
	var renamed []string
	for _, name := range slices.Sorted(maps.Keys(f.changes)) {
		theirs, was := f.changes[name], f.before[name].Inode
		if strings.HasPrefix(theirs.version, "./"+name+"\x00\x00") {
			f.closed = append(f.closed, name)
		}
		if theirs.Kind != kindFolder || name == "." || was == theirs.inode {
			continue
		}
		isAtHome := localStamp(filepath.Join(f.Home, name)).exists()
		isOld := theirs.modified.Before(f.job.Began.Add(-clockSlack)) && !isAtHome
		if was != 0 || oldNames[theirs.inode] != "" || isOld {
			renamed = append(renamed, name)
		}
	}
	// A folder that was renamed is new, though nothing in it has changed.
	return f.addWhole(ctx, f.changes, renamed)
}

// leadOf returns how far the peer's clock is ahead, from a reading that it took between two times here.
// It errs on the high side, so that an edit at home is not taken for older than the job.
func leadOf(theirs, asked, answered time.Time) time.Duration {
	if theirs.Before(asked) || theirs.After(answered) {
		return theirs.Sub(asked)
	}
	return 0
}

// sinceBegin is find's test for what has changed since the run began.
func (f *fetch) sinceBegin() string {
	return fmt.Sprintf("-newerct @%d", max(f.job.Began.Add(-clockSlack).Unix(), 0))
}

// addWhole adds to a listing all that the peer has in some folders.
func (e *exchange) addWhole(ctx context.Context, to listing, folders []string) error {
	if len(folders) == 0 {
		return nil
	}
	script := "xargs -0 sh -c " + shell.Quote(`find "$@" `+listingFormat+` 2>/dev/null; :`) + " find"
	output, err := e.run(ctx, remote.Command{
		Script: script, Stdin: strings.NewReader(nameList(folders)), Patience: slowCommand,
	})
	maps.Copy(to, e.parseListing(output))
	return err
}

// pruned returns find's test for the folders that are not worth searching.
func (e *exchange) pruned(isEnvironment func(string) bool) []string {
	if e.only != "." {
		return []string{"-false"}
	}
	tests := []string{
		"-name", "*" + conflictMarker + "*", "!", "-name", "*" + asideMarker + "*", "-o", "-name", ".jobrace",
	}
	if e.rules.userHome != "" {
		tests = append(tests, "-o", "-path", "./"+filepath.Join(shell.EscapeGlob(e.rules.userHome), ".?*"))
	}
	if e.rules.omits(bytecodeCache, true, isEnvironment) != "" {
		tests = append(tests, "-o", "-name", bytecodeCache)
	}
	var names []string
	if e.scope != nil {
		names = slices.Clone(e.scope.Others)
	}
	if e.scope.Sends(".") {
		children, _ := os.ReadDir(e.Home)
		for _, child := range children {
			const mostNames = 200
			if !child.IsDir() || len(names) > mostNames {
				continue
			}
			why := e.rules.omits(child.Name(), true, isEnvironment)
			if why != "" && (why != Ignored || e.scope == nil) {
				names = append(names, child.Name())
			}
		}
	}
	for _, name := range names {
		tests = append(tests, "-o", "-path", "./"+shell.EscapeGlob(name))
	}
	return tests
}

// waitForOthers gives other jobs a moment to show which files they are still writing, unless they end first.
// It goes by this machine's clock, and returns a command that waits for whatever is left by the peer's.
func (f *fetch) waitForOthers() string {
	areOver := func() bool { return !f.activeRuns(f.labels...).anyRuns() }
	left := min(time.Until(f.job.Ended.Add(sharedWait)), sharedWait)
	if f.job.Ended.IsZero() || pause.Until(left, sharedWait/20, areOver) {
		return ""
	}
	return fmt.Sprintf(
		`left=$((%d - $(date +%%s%%3N))); ((left <= 0)) || sleep "$((left < %[2]d ? left : %[2]d))e-3"`,
		f.job.Ended.Add(sharedWait).UnixMilli(), sharedWait.Milliseconds())
}

// listOpenFiles is a command that sees the files of jobs that run on the login node itself, as on a plain machine.
func (f *fetch) listOpenFiles() string {
	if len(f.activeRuns(f.labels...).here) == 0 {
		return ""
	}
	return openFiles
}

const openFiles = `here=$(pwd -P)
find /proc/[0-9]*/fd -maxdepth 1 -type l -perm -u+w -printf '%l\0' 2>/dev/null | grep -zF -- "$here/" |
  while IFS= read -r -d '' name; do [[ $name != "$here"/* ]] || printf '%s\0' "${name#"$here"/}"; done`
