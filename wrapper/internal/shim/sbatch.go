// Package shim is what runs in place of a scheduler's command. It runs the real one, leaves a record and
// wakes the agent; killed in between, it leaves a plain job.
package shim

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"

	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/intake"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/store"
)

// StagedCommand is the hidden jobrace command that submits to a home that the real sbatch does not reach.
const StagedCommand = "submit-staged"

func submitJob(args []string) int {
	call, err := intake.Open(args)
	if err == nil && call.Plain == "" {
		if !call.Local {
			return handOver(StagedCommand, args)
		}
		err = call.ReadJob(os.Stdin)
	}
	switch {
	case err != nil:
		return Fail(err)
	case call.Plain != "":
		return passThrough(call)
	}
	// A job's own submissions race only if an agent is running, since one started here would die with the job.
	if store.InsideJob() {
		if _, alive := call.Store.Agent(); !alive {
			if call.Plain = "no agent is running, and none starts inside a job"; call.Record.Rules.HomeOut || call.Line.Race.Has("race-wait") {
				return Fail(errors.New(call.Plain))
			}
			return passThrough(call)
		}
	}
	return withRoom(call, call.Store, func(stderr io.Writer) int { return submit(call, stderr) })
}

// Fail reports an error of jobrace's own, after which nothing has been submitted.
func Fail(err error) int {
	fmt.Fprintln(os.Stderr, "jobrace: error:", err)
	return 1
}

func warn(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "jobrace: warning: "+format+"\n", args...)
}

// handOver becomes a hidden jobrace command, which can reach other machines.
func handOver(hidden string, args []string) int {
	program, err := tree.Find("jobrace")
	if err == nil {
		err = syscall.Exec(program, append([]string{"jobrace", hidden}, args...), os.Environ())
	}
	return Fail(err)
}

func passThrough(call *intake.Call) int {
	if call.Broken != nil {
		warn("%v; the job goes to this cluster alone", call.Broken)
	}
	hint(call.Hint)
	words := call.Line.Words
	machine, hasRaces := resume(call.Sbatch)
	if hasRaces {
		words = call.Line.WordsWith(nil, intake.TrueDependency(machine.Store, call.PlainDependency()))
	}
	if hasRaces && machine.Store.HasParked() {
		return relayWithRoom(call, machine.Store, words)
	}
	if call.Input == nil {
		return execReal(call.Sbatch, words)
	}
	return relayReal(call.Sbatch, words, input(call))
}

// input returns the real command's standard input, with whatever the shim has read of it.
func input(call *intake.Call) io.Reader {
	if call.Input == nil {
		return os.Stdin
	}
	return bytes.NewReader(call.Input)
}

func submit(call *intake.Call, errorOutput io.Writer) int {
	raceWait := call.Line.Race.Has("race-wait")
	quiet := call.Line.Has("quiet") && !call.Request.Has("verbose")
	// With an unknown option on the line, the script was not read, and a directive may ask for this form.
	parsable := call.Request.Has("parsable") || call.Line.Unknown != nil
	stdout := &replyReader{to: os.Stdout, parsable: parsable, hideID: quiet || raceWait && parsable}
	stderr := &noticeFilter{to: errorOutput}
	line := call.Line
	if quiet {
		line, errorOutput = sbatch.ParseArgs(line.WordsWithoutQuiet()), stderr
	}
	if raceWait {
		CatchInterrupts()
	}
	child, err := startReal(call.Sbatch, call.HomeWords(line), input(call), stdout, errorOutput)
	if err != nil {
		return Fail(err)
	}
	waitReal := sync.OnceValue(func() int {
		defer stderr.flush()
		defer stdout.flush()
		return child.wait()
	})

	// With --wait the real command goes on after it has printed the id. Without, it takes as long to exit as the record
	// does to finish. A site's script is heard out, since what it prints first need not be the id.
	if call.Request.Has("wait") || call.Line.Unknown == nil && !call.Sbatch.IsScript() {
		child.relayUntil(func() bool { return stdout.id != "" })
	}
	id := stdout.id
	if id == "" {
		status := waitReal()
		id = sbatch.FindID(stdout.seen.String())
		if id != "" && len(interrupts) > 0 {
			// Ctrl-C has ended the real command too late to keep the job out of the queue.
			status = 0
		}
		if id == "" && status == 0 && call.Record.Rules.HomeOut {
			return Fail(errors.New("sbatch printed no job id, so the job cannot race and will not start; find it with squeue and cancel it"))
		}
		if id == "" || status != 0 {
			return status
		}
		waitReal = func() int { return 0 }
	}
	race, err := Record(call, id)
	switch {
	case err != nil && (call.Record.Rules.HomeOut || raceWait):
		return Fail(withdraw(id, err))
	case err != nil:
		warn("job %s stays on this cluster: %v", id, err)
		return waitReal()
	}
	return Await(call, race, waitReal, child.kill)
}

// withdraw cancels a job that needs a race and has none: one submitted parked, or with --race-wait.
func withdraw(id string, cause error) error {
	if _, err := query(localSlurm{}, "scancel", []string{id}); err != nil {
		return fmt.Errorf("job %s cannot race, and is still queued; cancel it: %w", id, cause)
	}
	return fmt.Errorf("job %s cannot race, and has been cancelled: %w", id, cause)
}

// Record stores the race of the job that home has just accepted, and wakes the agent.
func Record(call *intake.Call, id string) (store.Race, error) {
	call.Record.Job.ID = id
	race, err := call.Store.Add(call.Record)
	if err != nil {
		return race, err
	}
	return race, call.Store.Notify()
}
