package gate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// ErrNoFolder says that an attempt's folder does not exist, so that no gate can pass in it from now on.
// It does not say that none has passed.
var ErrNoFolder = errors.New("the attempt's folder is missing")

const statusNoFolder = 44

// listLinks lists the folders among the positional parameters. Opening a folder makes an NFS client
// drop what it has cached about it, which looking up a name does not.
const listLinks = `find "$@" -mindepth 1 -maxdepth 1 -type l -printf '%p\0%l\0%T@\0' \
  -o -name ` + tally + ` -printf '%p\0%s\0\0' 2>/dev/null
for folder; do
  [[ -f $folder/journal ]] || continue
  turns=0
  while IFS= read -r line; do case $line in 00[459]' ('* | 01[23]' ('*) ((++turns)) ;; esac; done <"$folder/journal"
  printf '%s\0%s\0\0' "$folder/journal" "$turns"
done; :`

// Observe reads the signals of many attempts in one command.
func Observe(ctx context.Context, runner remote.Runner, folders []string) (map[string]Signals, error) {
	if len(folders) == 0 {
		return nil, nil
	}
	script := "set -- " + shell.Join(folders...) + "\n" + listLinks
	listing, err := remote.Output(ctx, runner, remote.Command{Script: script})
	return parseLinks(listing), err
}

// Grant lets one job through the gate, unless there is a verdict already.
// The caller must hold the race's claim for that job, with home's job parked.
func Grant(ctx context.Context, runner remote.Runner, folder, id string) (Signals, error) {
	return decide(ctx, runner, folder, "verdict", grant(id))
}

// GrantAndAwait is Grant, and gives the script 0.15 s to begin.
// That news then comes two round trips sooner than by the bell.
func GrantAndAwait(ctx context.Context, runner remote.Runner, folder, id string) (Signals, error) {
	return decide(ctx, runner, folder, "verdict",
		grant(id)+"\n"+defineNap+"for _ in {1..15}; do [ -L start ] && break; nap 0.01; done")
}

func grant(id string) string { return "ln -sT -- " + shell.Quote(Go(id)) + " verdict" }

// defineNap makes a pause that starts no process, if there can be a pipe that stays empty.
const defineNap = `nap() { sleep "$1"; }
if { exec 3<> <(:); } 2>/dev/null; then nap() { read -r -t "$1" -u 3; }; fi
`

// Seal shuts the gate for good, unless the script has begun. Signals.Start says which.
func Seal(ctx context.Context, runner remote.Runner, folder string) (Signals, error) {
	return decide(ctx, runner, folder, "start", "ln -sT "+Lose+" verdict; ln -sT "+Never+" start")
}

func decide(ctx context.Context, runner remote.Runner, folder, link, create string) (Signals, error) {
	script := fmt.Sprintf(`set -- %s
# A folder that cannot be entered is missing only if one above it can be read, and lacks the next name.
cd -- "$1" || {
  top=$1
  until [[ $top != */* || -e ${top%%/*}/ || -L ${top%%/*} ]]; do top=${top%%/*}; done
  names=$(cd -- "${top%%/*}/" && ls -A) && [[ $'\n'$names$'\n' != *$'\n'"${top##*/}"$'\n'* && ! -e $top ]] && exit %d
  exit 1
}
%s
[ -L %s ] || exit 1
%s`, shell.Quote(folder), statusNoFolder, create, link, listLinks)
	result, err := runner.Run(ctx, remote.Command{Script: script, Repeatable: true})
	switch {
	case err != nil:
		return Signals{}, err
	case result.Status == statusNoFolder:
		return Signals{}, ErrNoFolder
	case result.Status != 0:
		return Signals{}, errors.New(result.Complaint())
	}
	seen := parseLinks(result.Stdout)[folder]
	if link == "start" && seen.Start == "" || seen.Verdict == "" {
		return seen, fmt.Errorf("cannot read %s/%s back", folder, link)
	}
	return seen, nil
}

// AwaitBell reads the bell of the gates whose folders lie in parent, with a pause between two readings. It returns the
// new reading as soon as that differs from the last, and otherwise within a second, so after a single one if the pause
// is long. Watching one file spares a shared filesystem the listing of every folder.
//
// After a ring it also observes the given folders, which saves a round trip.
func AwaitBell(
	ctx context.Context, runner remote.Runner, parent, last string, pause time.Duration, folders []string,
) (string, map[string]Signals, error) {
	readings, naps := max(int(time.Second/pause), 1), defineNap
	if readings == 1 {
		naps = ""
	}
	// Opening the folder makes an NFS client forget that the bell was missing.
	script := naps + fmt.Sprintf(`set -- %s
last=%s parent=%s
for ((left = %d; ; )); do
  bell=
  { { read -r bell || :; } <"$parent/bell" || true <"$parent"; } 2>/dev/null
  [[ $bell = "$last" ]] && ((--left)) || break
  nap %.3f
done
printf '%%s\0' "$bell"
[[ $# = 0 || $bell = "$last" ]] && exit
%s`, shell.Join(folders...), shell.Quote(last), shell.Quote(parent), readings, pause.Seconds(), listLinks)
	answer, err := remote.Output(ctx, runner, remote.Command{
		Script:     script,
		Patience:   20 * time.Second,
		Repeatable: true,
	})
	reading, listing, _ := bytes.Cut(answer, []byte{0})
	return string(reading), parseLinks(listing), err
}

func parseLinks(listing []byte) map[string]Signals {
	signals := map[string]Signals{}
	for fields := strings.Split(string(listing), "\x00"); len(fields) > 3; fields = fields[3:] {
		seconds, _ := strconv.ParseFloat(fields[2], 64)
		// JSON cannot hold a time past the year 9999.
		if !(seconds >= 0 && seconds < 1e11) {
			seconds = 0
		}
		folder := path.Dir(fields[0])
		at := time.UnixMilli(int64(seconds * 1000)).UTC()
		signals[folder] = signals[folder].Merge(signal(path.Base(fields[0]), fields[1], at))
	}
	return signals
}
