package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/shell"
)

// Each site names its resources itself. These are the usual names, the likeliest first.
var (
	memoryNames  = []string{"m_mem_free", "mem_free", "mem", "ram_free", "virtual_free", "h_rss", "rmem"}
	diskNames    = []string{"tmpfs", "tmp_free", "scratch", "scratch_free", "disk_free"}
	gpuNames     = []string{"gpu", "gpus", "ngpus", "gpu_card", "cuda"}
	gpuTypeNames = []string{"gpu_type", "gputype", "gpu_model"}
	// addressSpaceNames limit what a job maps, which may be many times what it uses.
	addressSpaceNames = []string{"h_vmem", "h_data"}
)

// A site is what a cluster offers the user.
type site struct {
	resources map[string]resource
	queues    []queue
	// environment is the parallel environment that keeps a job's slots on one node, if there is one.
	environment string
}

// A resource is an entry of the complex that a job may request.
type resource struct {
	name, kind string
	// counted says that the scheduler deducts each request from what a node has. perSlot says that it first
	// multiplies by the job's slots.
	counted, perSlot bool
	// binding says that a job cannot do without it: it has a default, or must be requested.
	binding bool
}

type queue struct {
	name string
	// seconds is the longest limit on any of its nodes, or unlimited.
	seconds  int
	hasGPUs  bool
	gpuTypes []string
}

const unlimited = math.MaxInt32

type queueInstance struct {
	Name      string `xml:"name"`
	Resources []struct {
		Name  string `xml:"name,attr"`
		Value string `xml:",chardata"`
	} `xml:"resource"`
}

// counted returns the first of these resources that the site counts, or else one without a name.
func (s site) counted(names []string) resource {
	for _, name := range names {
		if s.resources[name].counted {
			return s.resources[name]
		}
	}
	return resource{}
}

// gpuType returns the name of the resource that holds a GPU's type, if there is one.
func (s site) gpuType() (name string) {
	for _, known := range gpuTypeNames {
		name = cmp.Or(name, s.resources[known].name)
	}
	return name
}

func (s *sge) site(ctx context.Context, cluster backend.Cluster) (site, error) {
	return s.sites.Get(cluster.Name+"\x00"+cluster.Spool, func() (site, time.Duration, error) {
		here, err := readSite(ctx, cluster)
		return here, 10 * time.Minute, err
	})
}

// describe prints the complex, and then the parallel environment of one node that has most of the user's queues.
const describe = `qconf -sc || exit
printf '\0'
for name in $(qconf -spl 2>/dev/null); do
  if qconf -sp "$name" | grep -q '^allocation_rule  *\$pe_slots'; then
    qselect -U "$me" -pe "$name" 2>/dev/null | grep -c @ | sed "/^0$/d; s/$/ $name/"
  fi
done | sort -s -k 1,1nr | sed -n '1s/.* //p'`

func readSite(ctx context.Context, cluster backend.Cluster) (site, error) {
	answer, err := tools.Output(ctx, cluster, describe)
	complexes, environment, whole := strings.Cut(answer, "\x00")
	if err != nil || !whole {
		return site{}, fmt.Errorf("qconf: %w", cmp.Or(err, errors.New("its answer is incomplete")))
	}
	here := site{resources: readResources(complexes), environment: strings.TrimSpace(environment)}
	shown := slices.Concat([]string{"h_rt", "s_rt"}, gpuNames, gpuTypeNames)
	l, err := qstat(ctx, cluster, `-u "$me" -U "$me" -F `+shell.Quote(strings.Join(shown, ",")))
	for _, instance := range l.Queues {
		here.add(instance)
	}
	return here, err
}

func readResources(complexes string) map[string]resource {
	all := map[string]resource{}
	for line := range strings.Lines(complexes) {
		// The columns are name, shortcut, type, relation, requestable, consumable and default.
		if f := strings.Fields(line); len(f) > 6 && f[0][0] != '#' && f[4] != "NO" {
			all[f[0]] = resource{
				name: f[0], kind: f[2], counted: f[5] != "NO", perSlot: f[5] == "YES",
				binding: f[4] == "FORCED" || f[6] != "0" && f[6] != "NONE",
			}
		}
	}
	return all
}

func (s *site) add(instance queueInstance) {
	name, _, _ := strings.Cut(instance.Name, "@")
	i := slices.IndexFunc(s.queues, func(q queue) bool { return q.name == name })
	if i < 0 {
		i, s.queues = len(s.queues), append(s.queues, queue{name: name})
	}
	q, seconds := &s.queues[i], unlimited
	for _, r := range instance.Resources {
		switch r.Name {
		case "h_rt", "s_rt":
			seconds = min(seconds, readTime(r.Value))
		case s.counted(gpuNames).name:
			q.hasGPUs = true
		case s.gpuType():
			if !slices.Contains(q.gpuTypes, r.Value) {
				q.gpuTypes = append(q.gpuTypes, r.Value)
			}
		}
	}
	q.seconds = max(q.seconds, seconds)
}

// readTime reads seconds, H:M:S or D:H:M:S. Anything else, such as INFINITY, is unlimited.
func readTime(text string) (seconds int) {
	units := []int{1, 60, 3600, 24 * 3600}
	parts := strings.Split(text, ":")
	slices.Reverse(parts)
	for i, part := range parts {
		n, err := strconv.ParseUint(cmp.Or(part, "0"), 10, 31)
		if err != nil || i >= len(units) {
			return unlimited
		}
		seconds += int(n) * units[i]
	}
	return min(seconds, unlimited)
}

const identify = `qstat -help | head -n 1
echo "${SGE_CLUSTER_NAME:-${HOSTNAME%%.*}}"
qconf -sss
qconf -sconf | awk '$1 == "max_u_jobs" {n = $2} END {print n + 0}'`

// Survey looks for qconf, because PBS and Slurm have a qsub too.
func (*sge) Survey(ctx context.Context, cluster backend.Cluster) (backend.Survey, error) {
	if result, err := tools.Run(ctx, cluster, "type -P qconf"); err != nil {
		return backend.Survey{}, err
	} else if result.Status != 0 {
		return backend.Survey{}, backend.Refused(errors.New("a login shell has no qconf on its PATH"))
	}
	here, err := readSite(ctx, cluster)
	if err != nil {
		return backend.Survey{}, err
	}
	answer, err := tools.Output(ctx, cluster, identify)
	facts := strings.Split(strings.TrimSpace(answer), "\n")
	if err != nil || len(facts) != 4 {
		return backend.Survey{}, fmt.Errorf("qconf: %w", cmp.Or(err, fmt.Errorf("it answers %q", answer)))
	}
	survey := backend.Survey{Version: "Grid Engine (" + facts[0] + ")", Name: facts[1], Identity: facts[2]}
	survey.MaxSubmitted, _ = strconv.Atoi(facts[3])
	// A job that names no queue may get any. Those with GPUs count as such only where there are no others.
	allHaveGPUs := !slices.ContainsFunc(here.queues, func(q queue) bool { return !q.hasGPUs })
	for _, q := range here.queues {
		p := backend.Partition{
			Name: q.name, Default: allHaveGPUs || !q.hasGPUs, HasGPUs: q.hasGPUs, GPUTypes: q.gpuTypes,
		}
		if q.seconds != unlimited {
			p.MaxTime = time.Duration(q.seconds) * time.Second
		}
		survey.Partitions = append(survey.Partitions, p)
	}
	return survey, nil
}
