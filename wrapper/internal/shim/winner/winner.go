// Package winner takes a user's command to the job on a peer. A shim links no SSH, so the jobrace command does that.
// It reports its own failures, and each function here returns an exit status.
package winner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

const (
	// Command is the first argument of machine.RemoteCommand. Home's id and a job.Order as JSON follow.
	Command = "steer"
	// Sampling is the verb of an order that only asks.
	Sampling = "sample"
)

// Steer passes an order on.
func Steer(in store.PeerJob, order job.Order) int {
	if !in.Ended.IsZero() {
		return ui.Fail(fmt.Errorf("job %s has already finished", in.ID))
	}
	return ask(in.ID, order, os.Stdout)
}

// Sample asks about the job's steps, with sstat's options.
func Sample(id string, options []string) (sample job.Sample, status int) {
	var answer bytes.Buffer
	if status = ask(id, job.Order{Verb: Sampling, Args: options}, &answer); status != 0 {
		return sample, status
	}
	err := json.Unmarshal(answer.Bytes(), &sample)
	return sample, ui.Status(0, err)
}

func ask(id string, order job.Order, stdout io.Writer) int {
	encoded, err := json.Marshal(order)
	if err != nil {
		return ui.Fail(err)
	}
	cmd, err := machine.Remote(Command, id, string(encoded))
	if err != nil {
		return ui.Fail(err)
	}
	cmd.Stdout, cmd.Stderr = stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return ui.Fail(err)
	}
	return cmd.ProcessState.ExitCode()
}
