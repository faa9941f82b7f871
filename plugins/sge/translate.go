package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/resources"
)

// A request is a job in Grid Engine's terms.
type request struct {
	resources.Request
	settings
	here site
	// amounts are the items of -l.
	amounts  []string
	schedule kit.Schedule
	// bearsAddressLimit says that the user accepts a limit on the job's address space.
	bearsAddressLimit bool
}

// translate's error says why the job must stay out.
func translate(s backend.Submission, here site) (r request, err error) {
	r.here = here
	if s.AsHome {
		return r, errors.New("a cluster of kind sge cannot be home; name another as `home` in the federation file")
	}
	if s.Job.IsInteractive() {
		return r, errNoWayIn
	}
	if r.Request, err = resources.Read(s); err != nil {
		return r, err
	}
	if r.settings, err = readSettings(s.Options); err != nil {
		return r, err
	}
	if resources.StartsSeveralTasks(s.Job) {
		return r, errors.New("the script has srun start several tasks, and on Grid Engine a job has only one")
	}
	for _, extra := range r.Extras {
		if err := r.honour(extra, s); err != nil {
			return r, err
		}
	}
	r.queue = cmp.Or(r.queue, r.Queue)
	return r, cmp.Or(r.askForCPUs(), r.askForMemory(s.Assume), r.askForGPUs(), r.askForTime(s))
}

func (r *request) honour(extra resources.Extra, s backend.Submission) error {
	switch {
	case extra.Kind == resources.SeveralNodes || extra.Kind == resources.SeveralTasks:
		return extra.Refuse("needs Slurm, since on Grid Engine a job is one task on one node")
	case extra.Kind == resources.HomeQueue:
		if r.queue == "" && !slices.ContainsFunc(r.here.queues, func(q queue) bool { return q.name == extra.Value }) {
			return extra.Refuse("names no queue there, and `partitions` maps it to none")
		}
		r.Queue = extra.Value
		return nil
	case extra.Name == "signal":
		warning, err := resources.ReadWarning(extra.Value)
		if warning.ToScript {
			r.schedule.Warning = warning
		} else if err == nil && resources.CallsSrun(s.Job) {
			return extra.Refuse("is for job steps, and Grid Engine has none")
		}
		return err
	}
	return extra.Refuse("has no counterpart in Grid Engine")
}

// options returns qsub's options for the job. The cluster's own come last, and so override the others.
func (r *request) options() (words []string) {
	if r.CPUs > 1 {
		words = append(words, "-pe", r.environment, strconv.Itoa(r.CPUs))
	}
	if r.queue != "" {
		words = append(words, "-q", r.queue)
	}
	if len(r.amounts) > 0 {
		words = append(words, "-l", strings.Join(r.amounts, ","))
	}
	return append(words, r.words...)
}

func (r *request) ask(name, amount string) {
	if !r.requests(name) {
		r.amounts = append(r.amounts, name+"="+amount)
	}
}

// slots returns what the scheduler multiplies a request for that resource by.
func (r *request) slots(of resource) int {
	if of.perSlot {
		return r.CPUs
	}
	return 1
}

// askForSize leaves out a resource that the site does not count. In Grid Engine's units, M is a MiB.
func (r *request) askForSize(of resource, mebibytes int) {
	if slots := r.slots(of); of.kind == "MEMORY" && mebibytes > 0 {
		r.ask(of.name, fmt.Sprintf("%dM", (mebibytes+slots-1)/slots))
	}
}

func (r *request) askForCPUs() error {
	if r.environment = cmp.Or(r.environment, r.here.environment); r.CPUs > 1 && r.environment == "" {
		return fmt.Errorf("the job wants %d CPUs, and no parallel environment there keeps its slots on one node; "+
			"if one does, `options: [-pe NAME]`", r.CPUs)
	}
	return nil
}

const acceptAddressLimit = "if your jobs can bear that, `assume: [h_vmem]`"

func (r *request) askForMemory(assumed []string) error {
	r.bearsAddressLimit = slices.Contains(assumed, "h_vmem") || r.requests(addressSpaceNames...)
	memory, space := r.here.counted(memoryNames), r.here.counted(addressSpaceNames)
	if space.counted && (space.binding || !memory.counted) {
		if !r.bearsAddressLimit {
			return fmt.Errorf("it counts memory as %s, a limit on address space, under which a job that fits at home "+
				"may fail; %s", space.name, acceptAddressLimit)
		}
		r.askForSize(space, r.EnforcedMemory())
	}
	r.askForSize(memory, r.EnforcedMemory())
	r.askForSize(r.here.counted(diskNames), r.Disk)
	return nil
}

var plainType = regexp.MustCompile(`^[\w.+-]+$`)

func (r *request) askForGPUs() error {
	gpus := r.here.counted(gpuNames)
	slots := r.slots(gpus)
	switch {
	case r.GPUs == 0:
		return nil
	case !gpus.counted:
		return fmt.Errorf("the job wants GPUs, and it counts none as %s", strings.Join(gpuNames, ", "))
	case r.GPUs%slots != 0 && gpus.kind == "RSMAP":
		return fmt.Errorf("it gives whole GPUs to each CPU, and the job wants %d for %d", r.GPUs, slots)
	}
	// Rounding up would ask for more than a node has.
	const digits = 1e6
	r.ask(gpus.name, strconv.FormatFloat(math.Floor(digits*float64(r.GPUs)/float64(slots))/digits, 'f', -1, 64))
	switch {
	case r.GPUType == "":
	case r.here.resources[r.GPUType].kind == "BOOL":
		r.ask(r.GPUType, "true")
	case r.here.gpuType() != "" && plainType.MatchString(r.GPUType):
		r.ask(r.here.gpuType(), r.GPUType)
	default:
		return fmt.Errorf("the job wants GPUs of type %s, and no resource there tells types apart; "+
			"if any will do, `gpus: {%[1]s: \"\"}`", r.GPUType)
	}
	return nil
}

// leastSeconds is the shortest limit that may stand in for a longer one that the user did not choose.
const leastSeconds = 4 * 3600

// askForTime adds room for the gate and for the job's TERM, as far as that rules out no queue.
func (r *request) askForTime(s backend.Submission) error {
	wanted, limits := cmp.Or(min(60*r.Minutes, unlimited), unlimited), r.queueLimits()
	if given, set := r.limits["h_rt"]; set {
		wanted, limits = readTime(given), []int{readTime(given)}
	}
	if len(limits) == 0 {
		limits = []int{unlimited}
	}
	switch longest := slices.Max(limits); {
	case wanted <= longest:
	case r.Minutes > 0 && !r.Defaulted.Time:
		return fmt.Errorf("its time limit is too short: the job asks for %d minutes, and its queues allow %d; "+
			"if less time will do, `options: [-l h_rt=%d]`", r.Minutes, longest/60, longest)
	case longest < leastSeconds:
		return fmt.Errorf("its time limit is too short: it allows %d minutes, and the job names no limit; "+
			"give the job one, or the cluster `options: [-l h_rt=%d]`", longest/60, longest)
	default:
		wanted = longest
	}
	granted := min(wanted+int(s.Timeout.Seconds())+kit.Grace, unlimited)
	for _, limit := range limits {
		if limit >= wanted {
			granted = min(granted, limit)
		}
	}
	if granted == unlimited {
		// Without this the job would get the site's default.
		r.ask("h_rt", "INFINITY")
		return nil
	}
	r.ask("h_rt", strconv.Itoa(granted))
	r.schedule.Seconds, r.schedule.Granted = wanted, granted
	return nil
}

// queueLimits returns the time limits of the queues that the job could get.
func (r *request) queueLimits() (limits []int) {
	for _, q := range r.here.queues {
		isNamed := slices.ContainsFunc(strings.Split(cmp.Or(r.queue, "*"), ","), func(pattern string) bool {
			pattern, _, _ = strings.Cut(pattern, "@")
			matches, _ := path.Match(pattern, q.name)
			return matches
		})
		if isNamed && (q.hasGPUs || r.GPUs == 0) {
			limits = append(limits, q.seconds)
		}
	}
	return limits
}
