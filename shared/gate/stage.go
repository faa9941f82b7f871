package gate

import (
	"archive/tar"
	"bytes"
	"context"
	_ "embed" // for gate.bash
	"errors"
	"fmt"
	"maps"
	"path"
	"strings"
	"time"

	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

//go:embed gate.bash
var gateScript string

// An Attempt is one try at running a job on one cluster.
type Attempt struct {
	Job job.Job
	// Folder belongs to this attempt alone. Its path is also the tag by which its job is found again.
	Folder string
	// Timeout is how long the gate waits for a verdict.
	Timeout time.Duration
	// Setup holds shell lines to run before the script.
	Setup string
	// Trial holds bash lines that the gate runs as it would the script, before it says that it is ready. If they fail,
	// the last line of their output says why the job cannot run there. Only a backend sets it.
	Trial string
	// AsHome says that this is home's own job, submitted from elsewhere. It needs no verdict.
	AsHome bool
}

// A Dialect holds shell words by which a running job learns about itself from its scheduler.
type Dialect struct {
	ID, Restarts, Node string
	// Unfit holds shell lines that print why the node cannot run the job, if it cannot. Unlike an Attempt's Trial,
	// they run without its environment and Setup.
	Unfit string
	// OnLaunch holds shell lines for the script's own process, once that has its limits. It may be empty.
	OnLaunch string
	// OnBegin is a shell command for the winner alone, run beside the script. It may be empty.
	OnBegin string
	// OnEnd is one that runs after the script, however that has ended. It may be empty.
	OnEnd string
	// OnLose is one that runs in a job that may not begin, just before it exits. It may be empty.
	OnLose string
	// Carried says that the job has passed another gate, and that this one has come along in its sandbox.
	// The script's output then goes where the gate's own does.
	Carried bool
	// Files are the backend's own, by name. They are put beside the gate.
	Files map[string]string
}

// Path returns the file that a backend submits in place of the user's script.
func Path(folder string) string { return path.Join(folder, "gate") }

// LandingLock is the file that a backend locks with flock while it moves a job's files into the job's folder. Where it
// exists, a send locks it too while it changes a file, or the move could undo that change.
func LandingLock(spool string) string { return path.Join(spool, "landing.lock") }

// Ungated ends the name of the folder of a job that has no gate, and that its scheduler cannot know by that folder.
const Ungated = ".ungated"

// LogPrefix starts the names of the files to which a backend sends the gate's own output.
// What the scheduler writes there is added to the winner's error output.
func LogPrefix(folder string) string { return path.Join(folder, "log.") }

// JournalPath returns the file in which a scheduler may log the job's events.
func JournalPath(folder string) string { return path.Join(folder, "journal") }

// Stage creates the attempt's folder with the gate and the script in it. It is safe to repeat.
func Stage(ctx context.Context, runner remote.Runner, cluster string, attempt Attempt, dialect Dialect) error {
	files, err := Files(cluster, attempt, dialect)
	if err != nil {
		return err
	}
	return Put(ctx, runner, attempt.Folder, files)
}

// Files returns, by name, what Stage puts in the attempt's folder.
func Files(cluster string, attempt Attempt, dialect Dialect) (map[string]string, error) {
	if attempt.Job.Interpreter() == nil {
		return nil, errors.New("the script does not start with #! and an interpreter")
	}
	var setup string
	if attempt.Setup != "" {
		setup = "jr_command=(\"$@\")\n" + attempt.Setup + "\nbuiltin exec \"${jr_command[@]}\"\n"
	}
	files := map[string]string{
		"gate":   settings(cluster, attempt, dialect) + gateScript,
		"script": string(attempt.Job.Script),
		"env":    limits(attempt.Job.Limits) + dialect.OnLaunch + "\n" + exports(attempt.Job.Env),
		"setup":  setup,
	}
	if attempt.Trial != "" {
		files["trial"] = attempt.Trial
	}
	maps.Copy(files, dialect.Files)
	return files, nil
}

// Put creates a private folder with these files in it, all executable. It is safe to repeat.
func Put(ctx context.Context, runner remote.Runner, folder string, contents map[string]string) error {
	return PutAll(ctx, runner, path.Dir(folder), map[string]map[string]string{path.Base(folder): contents})
}

// PutAll is Put for several folders, by their names in one parent, in one command.
func PutAll(ctx context.Context, runner remote.Runner, parent string, folders map[string]map[string]string) error {
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	var paths []string
	for folder, contents := range folders {
		paths = append(paths, path.Join(parent, folder))
		for name, content := range contents {
			header := tar.Header{Name: path.Join(folder, name), Mode: 0o700, Size: int64(len(content))}
			if err := files.WriteHeader(&header); err != nil {
				return err
			}
			if _, err := files.Write([]byte(content)); err != nil {
				return err
			}
		}
	}
	if err := files.Close(); err != nil {
		return err
	}
	script := fmt.Sprintf("umask 077; mkdir -p -m 700 -- %s && tar -xmo -f - -C %s",
		shell.Join(paths...), shell.Quote(parent))
	_, err := remote.Output(ctx, runner, remote.Command{Script: script, Stdin: &archive})
	return err
}

func settings(cluster string, attempt Attempt, dialect Dialect) string {
	j := attempt.Job
	id := shell.Quote(j.ID)
	if attempt.AsHome {
		id = "$jr_job"
	}
	stdin := j.Stdin
	if stdin == "" {
		stdin = job.DevNull
	}
	word, last := patternWord, ""
	if j.Array != nil {
		word, last = taskWord, enterTask
	}
	command := append(append(j.Interpreter(), path.Join(attempt.Folder, "script")), j.Args...)
	// Of bash's modes, -p keeps exported functions such as module, yet leaves BASH_ENV to the script.
	return strings.Join([]string{
		"#!/bin/bash -p",
		fmt.Sprintf("umask %03o", j.Umask),
		"jr_job=" + dialect.ID,
		"jr_restarts=" + dialect.Restarts,
		"jr_node=" + dialect.Node,
		"jr_id=" + id,
		"jr_cluster=" + shell.Quote(cluster),
		"jr_folder=" + shell.Quote(attempt.Folder),
		"jr_gated=" + flag(!attempt.AsHome && !dialect.Carried),
		"jr_carried=" + flag(dialect.Carried),
		fmt.Sprintf("jr_timeout=%.0f", attempt.Timeout.Seconds()),
		"jr_dir=" + shell.Quote(j.Dir),
		"jr_stdin=" + word(stdin),
		"jr_stdout=" + word(j.Stdout),
		"jr_stderr=" + word(j.Stderr),
		"jr_append=" + flag(j.Append),
		"jr_command=(" + shell.Join(command...) + ")",
		"jr_unfit=" + shell.Quote(dialect.Unfit),
		"jr_on_begin=" + shell.Quote(dialect.OnBegin),
		"jr_on_end=" + shell.Quote(dialect.OnEnd),
		"jr_on_lose=" + shell.Quote(dialect.OnLose),
		last,
	}, "\n")
}

func flag(set bool) string {
	if set {
		return "1"
	}
	return ""
}

func patternWord(p job.Pattern) string {
	id := func(width int) string {
		if width == 0 {
			return `"$jr_id"`
		}
		return fmt.Sprintf(`"$(printf %%0%dd "$jr_id")"`, width)
	}
	return p.Render(shell.Quote, id, `"$jr_node"`)
}
