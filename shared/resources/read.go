package resources

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/crossover"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

var errNotOneJob = errors.New("only an HTCondor job, or a Slurm job that is not heterogeneous, can go there")

// Read returns what a job of either dialect asks of the cluster, less what the cluster drops. Its error is a refusal.
func Read(submission backend.Submission) (Request, error) {
	submission, err := crossover.ToSlurm(submission)
	if err != nil {
		return Request{}, err
	}
	if submission.Job.Dialect != job.Slurm || len(submission.Job.Components) != 1 {
		return Request{}, backend.Refused(errNotOneJob)
	}
	component := submission.Job.Components[0]
	r := reader{submission: submission, counts: map[string]int{}}
	for _, option := range sbatch.Drop(component.Options, submission.Drop) {
		if kind, expressed := r.read(option); !expressed {
			r.Extras = append(r.Extras, Extra{option, kind})
		}
	}
	r.total()
	begin, _ := component.Options.Get("begin")
	r.Parked = submission.AsHome && begin == sbatch.ParkingTime
	r.Defaulted = Defaulted{
		CPUs:   component.Defaults.Has("cpus-per-task"),
		Memory: component.Defaults.Has("mem") || component.Defaults.Has("mem-per-cpu"),
		Time:   component.Defaults.Has("time"),
	}
	return r.Request, nil
}

type reader struct {
	Request
	submission backend.Submission
	// counts holds the number that each option gives, by its name.
	counts map[string]int
}

// read takes in one option. If that is not all there is to it, it says what kind of Extra the option is.
func (r *reader) read(option job.Option) (kind Kind, expressed bool) {
	name, value := option.Name, option.Value
	switch name {
	case "cpus-per-task", "mincpus":
		r.counts[name] = max(r.counts[name], count(value))
		return Unexpressed, count(value) > 0
	case "cpus-per-gpu":
		r.counts[name] = count(value)
		return Unexpressed, r.counts[name] > 0
	case "mem", "mem-per-cpu", "mem-per-gpu", "tmp":
		// Zero asks for all that a node has.
		r.counts[name] = Mebibytes(value)
		return Unexpressed, r.counts[name] > 0
	case "nodes", "ntasks", "ntasks-per-node":
		least, _, _ := strings.Cut(value, "-")
		r.counts[name] = count(least)
		if name == "nodes" {
			return SeveralNodes, least == "1"
		}
		return SeveralTasks, least == "1"
	case "sockets-per-node":
		r.counts[name] = count(value)
		return Unexpressed, false
	case "gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket":
		return Unexpressed, r.readGPUs(option) && name != "gpus-per-socket"
	case "partition":
		return HomeQueue, r.readQueue(value)
	case "time":
		r.Minutes, _ = sbatch.Minutes(value)
	case "export":
		r.BareEnvironment = r.BareEnvironment || !slices.Contains(strings.Split(strings.ToUpper(value), ","), "ALL")
	case "no-requeue":
		r.RunsOnce = true
	default:
		return r.classify(option)
	}
	return Unexpressed, true
}

// ignored are the options that change nothing for one task in a slot of its own.
var ignored = strings.Fields(`job-name comment nice requeue oversubscribe overcommit time-min distribution hint
	cpu-freq mem-bind gpu-bind gres-flags no-kill wait-all-nodes use-min-nodes spread-job contiguous propagate
	threads-per-core ntasks-per-core`)

// classify is read for an option that gives no amount.
func (r *reader) classify(option job.Option) (kind Kind, expressed bool) {
	spec, _ := sbatch.Lookup(option.Name)
	switch spec.Class {
	case sbatch.Timing:
		return Deferred, !r.submission.AsHome || option.Value == sbatch.ParkingTime
	case sbatch.StaysHome:
		return HomeOnly, false
	case sbatch.Path, sbatch.Site, sbatch.Client:
		return Unexpressed, true
	default:
		return Unexpressed, slices.Contains(ignored, option.Name)
	}
}

// readQueue reports whether the cluster has a queue for one of home's partitions.
func (r *reader) readQueue(partition string) bool {
	s := r.submission
	for _, name := range []string{partition, "*"} {
		if queue, mapped := s.Partitions[name]; mapped {
			r.Queue = queue
			return true
		}
	}
	if s.AsHome {
		r.Queue = partition
	}
	return s.AsHome || partition == s.Job.DefaultQueue
}

// readGPUs reads lists such as a100:2,v100:1, or for gres, gpu:a100:2,tmp:10G. An item without a number is one.
// It reports whether a count and a type say all that the option does.
func (r *reader) readGPUs(option job.Option) bool {
	items := strings.Split(option.Value, ",")
	sum, whole := 0, len(items) == 1
	for _, item := range items {
		fields := strings.Split(strings.TrimPrefix(strings.TrimPrefix(item, "gres:"), "gres/"), ":")
		if item == "" || option.Name == "gres" && fields[0] != "gpu" {
			whole = false
			continue
		}
		last := len(fields) - 1
		n, err := strconv.Atoi(fields[last])
		switch {
		case err != nil:
			n = 1
		case n < 0 || n > math.MaxInt16:
			n, whole = 1, false
		default:
			fields = fields[:last]
		}
		if option.Name == "gres" {
			fields = fields[1:]
		}
		sum += n
		whole = whole && len(fields) <= 1
		r.GPUType = strings.Join(fields, "")
	}
	r.counts[option.Name] = sum
	return whole
}

// total works the amounts out, once all options are known.
func (r *reader) total() {
	n := r.counts
	r.Nodes = max(n["nodes"], 1)
	r.Tasks = max(n["ntasks"], n["ntasks-per-node"], 1)
	sockets := max(n["sockets-per-node"], 1)
	r.GPUs = max(n["gres"], n["gpus"], n["gpus-per-node"], n["gpus-per-task"]*r.Tasks, n["gpus-per-socket"]*sockets)
	r.CPUs = max(max(n["cpus-per-task"], 1)*r.Tasks, n["mincpus"], n["cpus-per-gpu"]*r.GPUs)
	r.MemoryPerCPU, r.Disk = n["mem-per-cpu"], n["tmp"]
	r.Memory = cmp.Or(n["mem"], r.MemoryPerCPU*r.CPUs, n["mem-per-gpu"]*r.GPUs)
	if mapped, isMapped := r.submission.GPUs[r.GPUType]; isMapped {
		r.GPUType = mapped
	}
}

// count reads a whole number. What it cannot read is 0.
func count(text string) int {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0
	}
	return max(int(n), 0)
}

// Mebibytes reads a size as Slurm does, and rounds it up. What it cannot read is 0.
func Mebibytes(text string) int {
	digits := strings.TrimRight(text, "KMGTBkmgtb")
	n, err := strconv.Atoi(digits)
	unit := strings.Index("KMGT", cmp.Or(strings.TrimSuffix(strings.ToUpper(text[len(digits):]), "B"), "M"))
	if err != nil || n < 0 || unit < 0 || n > math.MaxInt>>(10*unit+1) {
		return 0
	}
	return (n<<(10*unit) + 1023) / 1024
}
