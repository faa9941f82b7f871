package main

import (
	"cmp"
	_ "embed" // for srun.bash
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

//go:embed srun.bash
var srunScript string

// memoryPerCPU is for a script that names no memory. HTCondor's own default would be the size of the gate.
const memoryPerCPU = 1024

// A request is what a Slurm job with one task asks for. Sizes are in MiB.
type request struct {
	cpus, gpus, cpusPerGPU          int
	memory, perCPU, perGPU, minutes int
	gpuType                         string
}

// ignored are the options that change nothing for one task in a slot of its own.
var ignored = strings.Fields(`job-name comment nice requeue oversubscribe overcommit time-min distribution hint cpu-freq
	mem-bind gpu-bind gres-flags no-kill wait-all-nodes use-min-nodes spread-job contiguous propagate threads-per-core ntasks-per-core`)

var severalTasks = regexp.MustCompile(`(?m)^[^#\n]*\bsrun(?:\s+-\S+(?:\s+\d\S*)?)*?\s+(?:-[nN]\s*|--(?:ntasks|nodes|ntasks-per-node)[= ]\s*)(?:[2-9]|\d\d)`)

func (s *sibling) translateSlurm() error {
	if severalTasks.Match(s.Job.Script) {
		return errors.New("the script has srun start several tasks, and a pool runs only one")
	}
	d, r := s.description, request{}
	d.Set("getenv", "true")
	// Slurm would end a job for which HTCondor holds one, and nobody would release it.
	d.Set("periodic_remove", "JobStatus == 5 && HoldReasonCode != 1")
	for _, option := range sbatch.Drop(s.Job.Components[0].Options, s.Drop) {
		if err := s.translateOption(option, &r); err != nil {
			return fmt.Errorf("%s %w; if the job can do without it there, `drop: [%s]`", sbatch.Word(option), err, option.Name)
		}
	}
	r.cpus = max(r.cpus, r.cpusPerGPU*r.gpus, 1)
	r.memory = cmp.Or(r.memory, r.perCPU*r.cpus, r.perGPU*r.gpus, memoryPerCPU*r.cpus)
	defaults := s.Job.Components[0].Defaults
	if defaults.Has("mem") || defaults.Has("mem-per-cpu") {
		// Home may not enforce a small default, and a pool does.
		r.memory = max(r.memory, memoryPerCPU*r.cpus)
		s.defaultMemory = r.memory
	}
	d.Set("request_cpus", strconv.Itoa(r.cpus))
	d.Set("request_memory", fmt.Sprintf("%dM", r.memory))
	if r.gpus > 0 {
		d.Set("request_gpus", strconv.Itoa(r.gpus))
	}
	if mapped, isMapped := s.GPUs[r.gpuType]; isMapped {
		r.gpuType = mapped
	}
	if r.gpuType != "" {
		d.Set("require_gpus", fmt.Sprintf(`regexp(%s, DeviceName, "i")`, condor.Quote(r.gpuType)))
	}
	if r.minutes > 0 {
		d.Set("allowed_execute_duration", strconv.Itoa(60*r.minutes))
		d.Set("+MaxRuntime", strconv.Itoa(60*r.minutes))
	}
	s.Job.Env = slices.Concat(s.Job.Env, s.slurmVariables(r))
	s.Setup = slurmSetup() + s.Setup
	return nil
}

var errNoCounterpart = errors.New("has no counterpart on an HTCondor pool")

func (s *sibling) translateOption(option job.Option, r *request) (err error) {
	d := s.description
	spec, known := sbatch.Lookup(option.Name)
	switch value := option.Value; option.Name {
	case "cpus-per-task", "mincpus":
		var cpus int
		cpus, err = count(value)
		r.cpus = max(r.cpus, cpus)
	case "cpus-per-gpu":
		r.cpusPerGPU, err = count(value)
	case "mem":
		r.memory, err = mebibytes(value)
	case "mem-per-cpu":
		r.perCPU, err = mebibytes(value)
	case "mem-per-gpu":
		r.perGPU, err = mebibytes(value)
	case "tmp":
		var size int
		size, err = mebibytes(value)
		d.Set("request_disk", fmt.Sprintf("%dK", size*1024))
	case "time":
		r.minutes, _ = sbatch.Minutes(value)
	case "gres", "gpus", "gpus-per-node", "gpus-per-task":
		err = r.readGPUs(option)
	case "nodes", "ntasks", "ntasks-per-node":
		if least, _, _ := strings.Cut(value, "-"); least != "1" {
			err = errors.New("needs Slurm, since a pool runs one task on one node")
		}
	case "partition":
		_, mapped := s.Partitions[value]
		if _, all := s.Partitions["*"]; !mapped && !all && value != s.Job.DefaultQueue && !s.AsHome {
			err = errors.New("names a partition of home")
		}
	case "export":
		if names := strings.Split(strings.ToUpper(value), ","); !slices.Contains(names, "ALL") {
			d.Set("getenv", "PATH, USER, LOGNAME")
		}
	case "no-requeue":
		d.Join("requirements", "MY.NumJobStarts == 0", "&&")
		d.Join("periodic_remove", "JobStatus == 1 && NumJobStarts > 0", "||")
	default:
		timed := spec.Class == sbatch.Timing && s.AsHome && value != sbatch.ParkingTime
		harmless := slices.Contains([]sbatch.Class{sbatch.Path, sbatch.Site, sbatch.Timing, sbatch.Client}, spec.Class) || slices.Contains(ignored, option.Name)
		if !known || timed || !harmless {
			err = errNoCounterpart
		}
	}
	return err
}

func count(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errNoCounterpart
	}
	return n, nil
}

// mebibytes reads a size as Slurm does. Zero, which asks for a whole node, has no counterpart.
func mebibytes(text string) (int, error) {
	digits := strings.TrimRight(text, "KMGTBkmgtb")
	n, err := count(digits)
	unit := strings.Index("KMGT", cmp.Or(strings.TrimSuffix(strings.ToUpper(text[len(digits):]), "B"), "M"))
	if err != nil || unit < 0 || n > math.MaxInt>>(10*unit+1) {
		return 0, errNoCounterpart
	}
	return (n<<(10*unit) + 1023) / 1024, nil
}

// readGPUs reads gpu[:TYPE][:N] of --gres, or [TYPE:]N.
func (r *request) readGPUs(option job.Option) error {
	parts := strings.Split(strings.TrimPrefix(option.Value, "gres/"), ":")
	if option.Name == "gres" {
		if parts[0] != "gpu" {
			return errNoCounterpart
		}
		parts = parts[1:]
	}
	r.gpus = 1
	if last := len(parts) - 1; last >= 0 {
		if n, err := strconv.Atoi(parts[last]); err == nil {
			r.gpus, parts = n, parts[:last]
		}
	}
	if r.gpus < 0 || len(parts) > 1 || strings.Contains(option.Value, ",") {
		return errNoCounterpart
	}
	r.gpuType = strings.Join(parts, "")
	return nil
}

// slurmVariables returns those that scripts commonly read, as far as they are known before the job runs.
func (s *sibling) slurmVariables(r request) []string {
	cpus := strconv.Itoa(r.cpus)
	env := []string{
		"SLURM_JOB_NAME=" + s.Job.Name, "SLURM_SUBMIT_DIR=" + s.Job.SubmitDir, "SLURM_CLUSTER_NAME=" + s.cluster,
		"SLURM_CPUS_ON_NODE=" + cpus, "SLURM_JOB_CPUS_PER_NODE=" + cpus, "SLURM_MEM_PER_NODE=" + strconv.Itoa(r.memory),
		"SLURM_NNODES=1", "SLURM_JOB_NUM_NODES=1", "SLURM_NTASKS=1", "SLURM_NPROCS=1", "SLURM_TASKS_PER_NODE=1",
		"SLURM_PROCID=0", "SLURM_LOCALID=0", "SLURM_NODEID=0",
	}
	if c := s.Job.Components[0]; c.Options.Has("cpus-per-task") && !c.Defaults.Has("cpus-per-task") {
		env = append(env, "SLURM_CPUS_PER_TASK="+cpus)
	}
	if r.perCPU > 0 {
		env = append(env, "SLURM_MEM_PER_CPU="+strconv.Itoa(r.perCPU))
	}
	if r.gpus > 0 {
		env = append(env, "SLURM_GPUS_ON_NODE="+strconv.Itoa(r.gpus))
	}
	return env
}

// slurmSetup sets the variables that are known only on the node, and puts an srun on PATH.
func slurmSetup() string {
	return `export SLURM_JOB_ID=${JOBRACE_ID%.0} SLURM_JOBID=${JOBRACE_ID%.0}
export SLURMD_NODENAME=${HOSTNAME%%.*} SLURM_JOB_NODELIST=${HOSTNAME%%.*} SLURM_NODELIST=${HOSTNAME%%.*}
export SLURM_TMPDIR=$_CONDOR_SCRATCH_DIR/slurm-tmp PATH=$_CONDOR_SCRATCH_DIR/slurm-bin:$PATH
mkdir -p "$SLURM_TMPDIR" "${PATH%%:*}" && cat >"${PATH%%:*}/srun" <<'END_OF_SRUN' && chmod +x "${PATH%%:*}/srun"
#!/bin/bash
` + srunScript + "END_OF_SRUN\n"
}
