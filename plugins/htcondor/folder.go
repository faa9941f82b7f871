package main

import (
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/condor"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

var (
	//go:embed carry.bash
	carryScript string
	//go:embed pack.bash
	packScript string
)

const (
	packingPatience = 2 * time.Minute
	// grace is how many seconds a carried job gets beyond its time limit, to stop and gather its files.
	grace = 30
	// scratch stands for the sandbox, whose path carry.bash fills in.
	scratch = "/@JOBRACE_SCRATCH@"
	// lostSignal is what a loser under the gate's script dies of, so that the job's exit policy can tell.
	lostSignal = "63"
)

// jobDialect has the gate's script read the ad that the starter leaves for the job.
var jobDialect = gate.Dialect{
	ID:       `$(sed -n 's/^ClusterId = //p' "$_CONDOR_JOB_AD").$(sed -n 's/^ProcId = //p' "$_CONDOR_JOB_AD")`,
	Restarts: `$(sed -n 's/^NumJobStarts = //p' "$_CONDOR_JOB_AD")`,
	Node:     "${HOSTNAME%%.*}",
}

// scripted returns the attempt with a script that runs the job, and takes the program out of the description.
func (s *sibling) scripted() (gate.Attempt, error) {
	attempt, d := s.Attempt, s.description
	if attempt.Job.Dialect != job.HTCondor {
		return attempt, nil
	}
	if condor.FillsInAtMatch(attempt.Job) {
		return attempt, errors.New("the job's arguments or environment hold $$(), " +
			"which is filled in there only with should_transfer_files = YES")
	}
	attempt.Job.Script = []byte("#!/bin/sh\nexec " + shell.Quote(d.Get("executable")) + ` "$@"` + "\n")
	for _, command := range []string{
		"executable", "transfer_executable", "when_to_transfer_output", "preserve_relative_paths",
	} {
		d.Unset(command)
	}
	return attempt, nil
}

// share runs the job in its folder, under the gate's script, just as Slurm would. That needs no plugin and no chirp.
func (s *sibling) share() error {
	attempt, err := s.scripted()
	if err != nil {
		return err
	}
	d, dialect := s.description, jobDialect
	if d.Get("max_retries") != "" || d.Get("on_exit_remove") != "" || d.Get("on_exit_hold") != "" {
		dialect.OnLose = "kill -" + lostSignal + " $$"
		if d.Get("max_retries") != "" || d.Get("on_exit_remove") != "" {
			d.Join("on_exit_remove", "ExitSignal =?= "+lostSignal, "||")
		}
		if d.Get("on_exit_hold") != "" {
			d.Join("on_exit_hold", "ExitSignal =!= "+lostSignal, "&&")
		}
	}
	files, err := gate.Files(s.cluster, attempt, dialect)
	maps.Copy(s.files, files)
	d.Set("executable", "/bin/bash")
	d.Set("transfer_executable", "false")
	d.Set("arguments", condor.JoinWords([]string{"-p", gate.Path(s.Folder)}))
	d.Set("should_transfer_files", "NO")
	d.Set("initialdir", s.Folder)
	// The starter opens these before the gate runs, so they must not be the user's files.
	d.SetVerbatim("output", path.Base(gate.LogPrefix(s.Folder))+ownID)
	d.SetVerbatim("error", d.Get("output"))
	d.Unset("stream_output")
	d.Unset("stream_error")
	d.Join("requirements", s.site.sharing, "&&")
	return err
}

// carry takes the job's folder to the node in an archive, and brings back what the job has changed, for land.
func (s *sibling) carry() error {
	j, d := s.Job, s.description
	inputs := []string{
		path.Join(s.Folder, "jobrace-folder.tar"), path.Join(s.Folder, "jobrace"), path.Join(s.Folder, "changes"),
	}
	// A program or an input that lies outside the folder goes along by itself.
	var renames []string
	for _, name := range []string{d.Get("executable"), j.Stdin.Expand(j.ID, "")} {
		if name != "" && !strings.HasPrefix(name, j.Dir+"/") &&
			(slices.Contains(j.Inputs, name) || strings.HasPrefix(name, s.site.home+"/")) {
			inputs, renames = append(inputs, name), append(renames, name, path.Join(scratch, path.Base(name)))
		}
	}
	relocate := relocator(append(renames, j.Dir, path.Join(scratch, "work")))
	if program := d.Get("executable"); program != "" {
		d.Set("executable", relocate(program))
	}
	attempt, err := s.scripted()
	if err != nil {
		return err
	}
	if j.Append && !strings.HasPrefix(j.Stdout.Expand("", ""), s.Folder+"/") &&
		j.Stdout.Expand("1", "") == j.Stdout.Expand("2", "") && j.Stdout != job.DevNull {
		return errors.New("the pool's file transfer cannot append to the job's output")
	}
	carried := &attempt.Job
	attempt.Folder, attempt.Setup = path.Join(scratch, "jobrace"), relocate(attempt.Setup)
	carried.Script = []byte(relocate(string(carried.Script)))
	carried.Args = each(j.Args, relocate)
	carried.Env = each(j.Env, relocate)
	carried.Dir = relocate(j.Dir)
	carried.Stdin = job.Literal(relocate(j.Stdin.Expand(j.ID, "")))
	carried.Stdout = job.DevNull
	if j.Stderr != "" {
		carried.Stderr = job.DevNull
	}
	dialect := jobDialect
	dialect.Carried, dialect.OnEnd = true, `"$BASH" "$jr_folder/../jobrace-carry" collect`
	if seconds, err := strconv.Atoi(d.Get("allowed_execute_duration")); err == nil && j.Dialect == job.Slurm {
		// A job that HTCondor stops sends no files back, so it stops itself first.
		d.Set("allowed_execute_duration", strconv.Itoa(seconds+grace))
		dialect.OnBegin = fmt.Sprintf(`{ sleep %d; `+
			`echo "jobrace: the job has reached its time limit" >"$jr_folder/notice"; `+
			`kill -TERM "$jr_child"; sleep 5; kill -KILL "$jr_child"; } 8<&- 9>&- &`, seconds)
	}
	files, err := gate.Files(s.cluster, attempt, dialect)
	if err != nil {
		return err
	}
	for name, content := range files {
		s.files[path.Join("jobrace", name)] = content
	}
	s.files["jobrace-carry"] = "#!/bin/bash -p\n" + changesScript + carryScript
	s.files[landProgram] = s.lander()
	d.Set("executable", path.Join(s.Folder, "jobrace-carry"))
	d.Set("initialdir", s.Folder)
	d.Set("transfer_output_files", "changes")
	if err := s.setStreams(job.DevNull, j.Stdout, j.Stderr); err != nil {
		return err
	}
	if j.Stderr == "" {
		d.SetVerbatim("error", condor.Escape(gate.LogPrefix(s.Folder))+ownID)
	}
	for _, command := range []string{"stream_output", "stream_error"} {
		if d.Get(command) == "" && j.Dialect == job.Slurm {
			d.Set(command, "true")
		}
	}
	s.preparation = fmt.Sprintf("%stoo_large=%d\noutputs=(%s)\n%s", s.folders(), statusTooLarge,
		shell.Join(j.Stdout.Expand(j.ID, ""), j.Stderr.Expand(j.ID, "")), packScript)
	needs := slices.Clone(s.Needs)
	if interpreter := carried.Interpreter()[0]; !strings.HasPrefix(interpreter, scratch) {
		needs = append(needs, interpreter)
	}
	return s.guard(inputs, needs)
}

// relocator returns a function that replaces, in any text, each of the pairs' first path with its second.
func relocator(pairs []string) func(string) string {
	return func(text string) string {
		for pair := range slices.Chunk(pairs, 2) {
			parts := strings.Split(text, pair[0])
			text = parts[0]
			for _, rest := range parts[1:] {
				// /work/a is not the start of /work/ab.
				if rest != "" && (shell.IsName("_"+rest[:1]) || strings.ContainsAny(rest[:1], ".-+")) {
					text += pair[0] + rest
				} else {
					text += pair[1] + rest
				}
			}
		}
		return text
	}
}

func each(texts []string, change func(string) string) []string {
	changed := make([]string, len(texts))
	for i, text := range texts {
		changed[i] = change(text)
	}
	return changed
}
