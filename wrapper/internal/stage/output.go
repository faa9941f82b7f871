package stage

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/site"
	"jobrace/wrapper/internal/stage/mirror"
	"jobrace/wrapper/internal/stage/placement"
)

const (
	// All of a cluster's output files are looked at together, each outputRest, plus outputCost for each file.
	outputRest = time.Second
	outputCost = 10 * time.Millisecond
	// outputRetry is the delay after a failure.
	outputRetry = 5 * time.Second
)

// A stream is an output file that has to be brought home. folder is as in placement.Output.
type stream struct {
	placement.Prefix
	folder int
}

func (r Run) streams() (streams []stream) {
	for _, output := range r.Place.Outputs(r.Job, r.Attempt) {
		if output.Home != job.DevNull && (output.Folder < 0 || !r.Place.Folders[output.Folder].Shared) {
			file := placement.Prefix{Home: output.Home.Expand(r.Job.ID, r.Signals.Node), There: output.There.Expand(r.Job.ID, r.Signals.Node)}
			streams = append(streams, stream{file, output.Folder})
		}
	}
	return streams
}

func (s *Site) stream(peer mirror.Peer, run Run, file stream) *mirror.Stream {
	return s.all.mirrors.Stream(s.Site, mirror.Output{
		Prefix: file.Prefix, Append: run.Job.Append, Umask: run.Job.Umask, Label: s.label(run), Attempt: run.Attempt,
		Locate: func() string { return s.presentName(peer, run, file.Home) },
	})
}

// presentName follows a file at home into a folder that has been renamed. It returns nothing if that has been deleted.
func (s *Site) presentName(peer mirror.Peer, run Run, file string) string {
	for _, folder := range run.Place.Folders {
		if rest, inside := placement.Inside(folder.Home, file); inside && !folder.Shared {
			if now := s.all.mirrors.Locate(peer, folder); now != "" {
				return filepath.Join(now, rest)
			}
			return ""
		}
	}
	return file
}

// Follow makes a running job's output files grow at home, until ctx ends. It tells report how each round went.
func (s *Site) Follow(ctx context.Context, run Run, report func(error)) {
	streams := run.streams()
	var names []string
	for _, file := range streams {
		names = append(names, file.There)
	}
	seen := map[string]string{}
	for len(streams) > 0 && ctx.Err() == nil {
		var versions map[string]string
		peer, err := s.peer(ctx, run.Place, true)
		if err == nil {
			versions, err = s.outputs.Call(ctx, names...)
		}
		for _, file := range streams {
			if version := versions[file.There]; err == nil && version != "" && version != seen[file.There] {
				var more bool
				if more, err = s.advance(ctx, s.stream(peer, run, file)); err == nil && !more {
					seen[file.There] = version
				}
			}
		}
		if ctx.Err() == nil {
			report(err)
		}
		if err != nil {
			pause.For(ctx, outputRetry)
		}
	}
}

// advance gives one stream the cluster's one turn for output, for about a second at most.
func (s *Site) advance(ctx context.Context, stream *mirror.Stream) (more bool, err error) {
	release, err := site.Take(ctx, s.following)
	if err != nil {
		return true, err
	}
	defer release()
	more = true
	for began := time.Now(); more && err == nil && time.Since(began) < outputRest; {
		more, err = stream.Advance(ctx)
	}
	return more, err
}

// outputVersions returns the size and time of each file that exists. Opening it makes an NFS client forget what it has cached.
func (s *Site) outputVersions(ctx context.Context, names []string) (map[string]string, error) {
	pause.For(ctx, time.Duration(len(names))*outputCost)
	script := "set -- " + shell.Join(names...) + `
{ for name; do [[ -f $name ]] && true <"$name"; done; find -H "$@" -maxdepth 0 -type f -printf '%p\0%s %T@\0'; } 2>/dev/null; :`
	output, err := remote.Output(ctx, s.Site, remote.Command{Script: script})
	versions := map[string]string{}
	for fields := strings.Split(string(output), "\x00"); len(fields) > 2; fields = fields[2:] {
		versions[fields[0]] = fields[1]
	}
	return versions, err
}

// addSchedulerLog moves what the scheduler said to the winner, such as that its time ran out, to its error output.
func (s *Site) addSchedulerLog(ctx context.Context, run Run) error {
	logs := shell.Quote(gate.LogPrefix(run.Attempt)) + "*"
	if id := run.Signals.Granted(); id != "" {
		logs = shell.Quote(gate.LogPrefix(run.Attempt) + id)
	}
	outputs := run.Place.Outputs(run.Job, run.Attempt)
	stderr := outputs[len(outputs)-1].There.Expand(run.Job.ID, run.Signals.Node)
	script := fmt.Sprintf(`for log in %s; do [ -s "$log" ] && cat -- "$log" >>%s && rm -f -- "$log"; done; :`, logs, shell.Quote(stderr))
	_, err := remote.Output(ctx, s.Site, remote.Command{Script: script})
	return err
}
