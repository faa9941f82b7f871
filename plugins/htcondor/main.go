// Command jobrace-backend-htcondor speaks to HTCondor through its ordinary commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

func main() { backend.Serve(&htcondor{}) }

// All that it remembers only spares the pools work.
type htcondor struct {
	// pools holds a *pool for each cluster, and schedds the name of the schedd that took each attempt,
	// and each cluster's latest.
	pools, schedds sync.Map
	// censuses holds a *census for each array.
	censuses kit.Memo[job.Status]
}

// prelude makes jobrace's own shims step aside.
// It defines `at SCHEDD COMMAND ARGUMENTS` and `keeps_no_history SCHEDD`.
// The schedd of this machine is not named, since looking a name up costs the collector a query.
const prelude = `export JOBRACE_SHIMS=off
is_here() { [[ -z $1 || $1 == "$HOSTNAME" || $1 == "$HOSTNAME".* ]]; }
at() {
  if is_here "$1"; then "${@:2}"; else "$2" -name "$1" "${@:3}"; fi
}
keeps_no_history() {
  local file
  file=$(is_here "$1" && condor_config_val HISTORY 2>&1)
  [[ $file == 'Not defined'* || -e $file && ! -r $file ]] ||
    [[ $(at "$1" condor_config_val -schedd HISTORY 2>&1) == 'Not defined'* ]]
}
`

func at(schedd string, words ...string) string {
	return shell.Join(append([]string{"at", schedd}, words...)...)
}

var tools = kit.Commands{
	Scheduler: "HTCondor",
	Names:     `condor_\w+`,
	Prelude:   prelude,
	LostAnswers: []string{
		"timed out", "Timed out", "errno=110", "CEDAR:6003", "CEDAR:6004",
		"Failed to commit job submission into the queue.\n" + kit.AtEnd,
	},
	PassingRefusals: []string{
		"Can't find address", "Failed to connect", "MAX_JOBS_", "Number of submitted jobs would exceed",
	},
}

const answerEnd = "\n==jobrace==\n"

// ask runs commands that must all succeed, and returns the output of each. An answer that was cut short is an error.
func ask(ctx context.Context, cluster backend.Cluster, commands ...string) ([]string, error) {
	return askWithin(ctx, cluster, 0, commands...)
}

func askWithin(
	ctx context.Context, cluster backend.Cluster, patience time.Duration, commands ...string,
) ([]string, error) {
	if len(commands) == 0 {
		return nil, nil
	}
	var script strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&script, "{ %s\n} || exit\nprintf %%s %s\n", command, shell.Quote(answerEnd))
	}
	patient := tools
	patient.Patience = patience
	output, err := patient.Output(ctx, cluster, script.String())
	answers := strings.Split(output, answerEnd)
	switch {
	case err != nil:
		return nil, err
	case len(answers) != len(commands)+1:
		return nil, errors.New("HTCondor's answer is incomplete")
	}
	return answers[:len(commands)], nil
}
