package stage

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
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

// Follow makes a running job's output files grow at home, until ctx ends. It tells report how each round went.
func (c *Cluster) Follow(ctx context.Context, run Run, report func(error)) {
	streams := run.streams()
	var names []string
	for _, file := range streams {
		names = append(names, file.There)
	}
	seen := map[string]string{}
	for len(streams) > 0 && ctx.Err() == nil {
		var versions map[string]string
		peer, err := c.peer(ctx, run.Place, true)
		if err == nil {
			versions, err = c.outputs.Call(ctx, names...)
		}
		for _, file := range streams {
			if version := versions[file.There]; err == nil && version != "" && version != seen[file.There] {
				var more bool
				if more, err = c.advance(ctx, c.stream(peer, run, file)); err == nil && !more {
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

// A stream is an output file that has to be brought home. folder is as in placement.Output.
type stream struct {
	placement.Prefix
	folder int
}

func (r Run) streams() (streams []stream) {
	for _, output := range r.Place.Outputs(r.Job, r.Attempt) {
		if output.Home != job.DevNull && (output.Folder < 0 || !r.Place.Folders[output.Folder].Shared) {
			file := placement.Prefix{
				Home:  output.Home.Expand(r.Job.ID, r.Signals.Node),
				There: output.There.Expand(r.Job.ID, r.Signals.Node),
			}
			streams = append(streams, stream{file, output.Folder})
		}
	}
	return streams
}

func (c *Cluster) stream(peer mirror.Peer, run Run, file stream) *mirror.Stream {
	return c.all.mirrors.Stream(c.Site, mirror.Output{
		Prefix:  file.Prefix,
		Append:  run.Job.Append,
		Umask:   run.Job.Umask,
		Label:   c.label(run),
		Attempt: run.Attempt,
		Locate:  func() string { return c.presentName(peer, run, file.Home) },
	})
}

// presentName follows a file at home into a folder that has been renamed. It returns nothing if that has been deleted.
func (c *Cluster) presentName(peer mirror.Peer, run Run, file string) string {
	for _, folder := range run.Place.Folders {
		if rest, inside := placement.Inside(folder.Home, file); inside && !folder.Shared && !folder.Borrowed {
			if now := c.all.mirrors.Locate(peer, folder); now != "" {
				return filepath.Join(now, rest)
			}
			return ""
		}
	}
	return file
}

// advance gives one stream the cluster's one turn for output, for about a second at most.
func (c *Cluster) advance(ctx context.Context, stream *mirror.Stream) (more bool, err error) {
	if err := c.following.Acquire(ctx, 1); err != nil {
		return true, err
	}
	defer c.following.Release(1)
	more = true
	for began := time.Now(); more && err == nil && time.Since(began) < outputRest; {
		more, err = stream.Advance(ctx)
	}
	return more, err
}

// outputVersions returns the size and time of each file that exists.
// Opening it makes an NFS client forget what it has cached.
func (c *Cluster) outputVersions(ctx context.Context, names []string) (map[string]string, error) {
	pause.For(ctx, time.Duration(len(names))*outputCost)
	script := "set -- " + shell.Join(names...) + `
{ for name; do [[ -f $name ]] && true <"$name"; done
find -H "$@" -maxdepth 0 -type f -printf '%p\0%s %T@\0'; } 2>/dev/null; :`
	output, err := remote.Output(ctx, c.Site, remote.Command{Script: script})
	versions := map[string]string{}
	for fields := strings.Split(string(output), "\x00"); len(fields) > 2; fields = fields[2:] {
		versions[fields[0]] = fields[1]
	}
	return versions, err
}
