package resources

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/job"
)

// memoryPerCPU is in MiB.
const memoryPerCPU = 1024

// EnforcedMemory is the Memory to ask of a cluster that holds a job to its request. Home may not enforce a small
// default, so a job whose user named none gets at least 1 GiB for each CPU.
func (r Request) EnforcedMemory() int {
	if r.Memory == 0 || r.Defaulted.Memory {
		return max(r.Memory, memoryPerCPU*r.CPUs)
	}
	return r.Memory
}

// AsOneTask returns the submission with all that a Slurm script of one task expects: its id, its variables, an srun
// and a seff. scratch and place are those of OneTaskSetup.
func (r Request) AsOneTask(s backend.Submission, cluster, scratch, place string) backend.Submission {
	s.Job.Env = slices.Concat(s.Job.Env, r.OneTaskVariables(s.Job, cluster))
	id := cmp.Or(job.Number(HomeName(s)), "${JOBRACE_ID%.0}")
	s.Setup = SeffSetup(s.Job, scratch) + OneTaskSetup(id, scratch, place) + s.Setup
	return s
}

// A Warning is a signal that a job wants some seconds before its time limit.
type Warning struct {
	Signal string
	Lead   int
	// ToScript says that it is for the script. Otherwise it is for the programs that srun has started.
	ToScript bool
}

var signalOption = regexp.MustCompile(`^(?:([RB]+):)?(\w+)(?:@(\d{1,5}))?$`)

// ReadWarning reads the value of the Extra named signal.
func ReadWarning(text string) (Warning, error) {
	match := signalOption.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return Warning{}, fmt.Errorf("--signal=%s is not of the form [B:]SIGNAL[@SECONDS]", text)
	}
	lead, err := strconv.Atoi(cmp.Or(match[3], "60"))
	return Warning{Signal: match[2], Lead: lead, ToScript: strings.Contains(match[1], "B")}, err
}
