package resources

import (
	"bytes"
	_ "embed" // for srun.bash
	"fmt"
	"regexp"
	"strconv"

	"jobrace/shared/job"
	"jobrace/shared/shell"
)

//go:embed srun.bash
var srunScript string

// Variables returns, as NAME=value pairs, the least that a script on one node expects of Slurm, but for SLURM_JOB_ID.
func Variables(j job.Job) []string {
	env := []string{"SLURM_JOB_NAME=" + j.Name, "SLURM_SUBMIT_DIR=" + j.SubmitDir, "SLURM_JOB_NUM_NODES=1"}
	if cpus, chosen := usersChoice(j, "cpus-per-task"); chosen {
		env = append(env, "SLURM_CPUS_PER_TASK="+cpus)
	}
	if tasks, chosen := usersChoice(j, "ntasks"); chosen {
		env = append(env, "SLURM_NTASKS="+tasks)
	}
	return env
}

// usersChoice returns an option's value, unless it is only home's default.
func usersChoice(j job.Job, name string) (value string, chosen bool) {
	value, set := j.Components[0].Options.Get(name)
	return value, set && !j.Components[0].Defaults.Has(name)
}

// OneTaskVariables is Variables for a job with one task that is given what r asks for. It adds those that describe
// the allocation. OneTaskSetup sets the rest.
func (r Request) OneTaskVariables(j job.Job, cluster string) []string {
	cpus := strconv.Itoa(r.CPUs)
	env := []string{
		"SLURM_JOB_NAME=" + j.Name, "SLURM_SUBMIT_DIR=" + j.SubmitDir, "SLURM_CLUSTER_NAME=" + cluster,
		"SLURM_CPUS_ON_NODE=" + cpus, "SLURM_JOB_CPUS_PER_NODE=" + cpus, "SLURM_MEM_PER_NODE=" + strconv.Itoa(r.Memory),
		"SLURM_NNODES=1", "SLURM_JOB_NUM_NODES=1", "SLURM_NTASKS=1", "SLURM_NPROCS=1", "SLURM_TASKS_PER_NODE=1",
		"SLURM_PROCID=0", "SLURM_LOCALID=0", "SLURM_NODEID=0",
	}
	if _, chosen := usersChoice(j, "cpus-per-task"); chosen {
		env = append(env, "SLURM_CPUS_PER_TASK="+cpus)
	}
	if r.MemoryPerCPU > 0 {
		env = append(env, "SLURM_MEM_PER_CPU="+strconv.Itoa(r.MemoryPerCPU))
	}
	if r.GPUs > 0 {
		env = append(env, "SLURM_GPUS_ON_NODE="+strconv.Itoa(r.GPUs))
	}
	return env
}

const oneTaskSetup = `export SLURM_JOB_ID=%[1]s SLURM_JOBID=%[1]s
export SLURMD_NODENAME=${HOSTNAME%%%%.*} SLURM_JOB_NODELIST=${HOSTNAME%%%%.*} SLURM_NODELIST=${HOSTNAME%%%%.*}
export SLURM_TMPDIR=%[2]s/slurm-tmp PATH=%[2]s/slurm-bin:$PATH
mkdir -p "$SLURM_TMPDIR" "${PATH%%%%:*}" && cat >"${PATH%%%%:*}/srun" <<'END_OF_SRUN' && chmod +x "${PATH%%%%:*}/srun"
#!/bin/bash
%[3]sEND_OF_SRUN
`

// OneTaskSetup returns lines for an Attempt's Setup. They set the variables that are known only on the node, and put
// an srun on PATH that runs one task. id and scratch are shell words: the job's number, and a folder of its own.
// place is for that srun's errors, as in "an HTCondor pool".
func OneTaskSetup(id, scratch, place string) string {
	return fmt.Sprintf(oneTaskSetup, id, scratch, OneTaskSrun(place))
}

// OneTaskSrun returns that srun, as a script for bash.
func OneTaskSrun(place string) string {
	return "jr_place=" + shell.Quote(place) + "\n" + StepFunctions + srunScript
}

// NoSeff is what a job is told in place of seff's report.
const NoSeff = "seff: jobrace ran this job on a cluster that has no such report"

// SeffSetup returns lines for an Attempt's Setup that give a script a seff, since as its last line a missing one would
// fail the job. scratch is a shell word for a folder of the job's own.
func SeffSetup(j job.Job, scratch string) string {
	if !bytes.Contains(j.Script, []byte("seff")) {
		return ""
	}
	return fmt.Sprintf(`mkdir -p %[1]s && echo %[2]s >%[1]s/seff && chmod +x %[1]s/seff && PATH=%[1]s:$PATH`+"\n",
		scratch+"/slurm-bin", shell.Quote("#!/bin/sh\necho "+NoSeff+" >&2"))
}

const srunCall = `(?m)^[^#\n]*\bsrun`

var (
	anySrun      = regexp.MustCompile(srunCall + `\s`)
	severalTasks = regexp.MustCompile(srunCall + `(?:\s+-\S+(?:\s+\d\S*)?)*?` +
		`\s+(?:-[nN]\s*|--(?:ntasks|nodes|ntasks-per-node)[= ]\s*)(?:[2-9]|\d\d)`)
)

// CallsSrun reports whether the job's script seems to.
func CallsSrun(j job.Job) bool { return anySrun.Match(j.Script) }

// StartsSeveralTasks reports whether the job's script seems to ask srun for more than OneTaskSetup's can do.
func StartsSeveralTasks(j job.Job) bool { return severalTasks.Match(j.Script) }
