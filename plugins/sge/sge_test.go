package main

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/backend/backendtest"
	"jobrace/shared/backend/kit"
	"jobrace/shared/job"
	"jobrace/shared/remote"
)

// A sample is a job, and a site with one queue of a day unless it says otherwise.
type sample struct {
	// complex has lines of qconf -sc, less the shortcut and the relation.
	job, defaults, options, assume, complex, script string
	queues                                          []queue
}

func (s sample) translate() (request, error) {
	parse := func(words string) (options job.Options) {
		for word := range strings.FieldsSeq(words) {
			name, value, _ := strings.Cut(word, "=")
			options = append(options, job.Option{Name: name, Value: value})
		}
		return options
	}
	submission := backend.Submission{Assume: strings.Fields(s.assume)}
	if s.options != "" {
		submission.Options = strings.Split(s.options, "|")
	}
	submission.Timeout = time.Minute
	submission.Job = job.Job{Dialect: job.Slurm, Script: []byte(s.script), Components: []job.Component{
		{Options: parse(s.job + " " + s.defaults), Defaults: parse(s.defaults)},
	}}
	var table string
	for line := range strings.Lines(s.complex) {
		f := strings.Fields(line)
		table += strings.Join(append([]string{f[0], f[0], f[1], "<="}, f[2:]...), " ") + "\n"
	}
	if s.queues == nil {
		s.queues = []queue{{name: "all.q", seconds: 86400, hasGPUs: true}}
	}
	return translate(submission, site{resources: readResources(table), queues: s.queues, environment: "smp"})
}

const (
	memFree  = "mem_free MEMORY YES YES 0\n"
	hVmem    = "h_vmem MEMORY YES YES 2G\n"
	gpuCount = "gpu INT YES YES 0\n"
)

func TestRequestsAreTranslated(t *testing.T) {
	shortAndLong := []queue{{name: "short", seconds: 3600}, {name: "long", seconds: unlimited}}
	for want, s := range map[string]sample{
		"-l h_rt=695":                           {job: "time=10 mem=1G"},
		"-pe smp 3 -l mem_free=342M,h_rt=86400": {job: "cpus-per-task=3 mem=1G", complex: memFree},
		"-pe smp 2 -l mem=1024M,tmpfs=5M,h_rt=86400": {
			job: "cpus-per-task=2 mem=1G tmp=5", complex: "mem MEMORY YES JOB 0\ntmpfs MEMORY FORCED JOB 0",
		},
		"-l mem_free=1024M,h_rt=86400": {defaults: "mem=100 time=7-0", complex: memFree + "h_vmem MEMORY YES YES 0"},
		"-l h_vmem=3072M,h_rt=86400":   {job: "mem=3G", complex: hVmem, assume: "h_vmem"},
		"-pe smp 3 -l gpu=0.666666,a100=true,h_rt=86400": {
			job: "cpus-per-task=3 gres=gpu:a100:2", complex: gpuCount + "a100 BOOL YES NO 0",
		},
		"-l h_rt=3600":         {job: "time=60", queues: shortAndLong},
		"-l h_rt=INFINITY":     {queues: shortAndLong},
		"-q long -l h_rt=3695": {job: "time=60 partition=long", queues: shortAndLong},
		"-pe omp 2 -q x -l h_vmem=9G,h_rt=99 -P lab": {
			job: "cpus-per-task=2 time=9-0 partition=p", complex: hVmem,
			options: "-pe omp|-q|x|-l|h_vmem=9G,h_rt=99|-P|lab",
		},
	} {
		r, err := s.translate()
		if got := strings.Join(r.options(), " "); err != nil || got != want {
			t.Errorf("%+v gave %q, %v; want %q", s, got, err, want)
		}
	}
}

func TestAJobThatStaysOutSaysWhy(t *testing.T) {
	for why, s := range map[string]sample{
		"--ntasks=2 needs Slurm":     {job: "ntasks=2"},
		"no way into":                {script: job.Holder},
		"srun start several":         {script: "srun -n 4 solver"},
		"`drop: [constraint]`":       {job: "constraint=avx"},
		"names no queue there":       {job: "partition=big"},
		"is for job steps":           {job: "signal=USR1@90", script: "srun train"},
		"`assume: [h_vmem]`":         {complex: hVmem + memFree},
		"counts none as gpu":         {job: "gpus=1"},
		"whole GPUs to each CPU":     {job: "gpus=1 cpus-per-task=2", complex: "gpu RSMAP YES YES 0"},
		"tells types apart":          {job: "gpus=a100:1", complex: gpuCount},
		"its queues allow 1440":      {job: "time=2-0"},
		"the job names no limit":     {queues: []queue{{seconds: 3600}}},
		"sets qsub's -t itself":      {options: "-t|1-3"},
		"--account=lab is no option": {options: "--account=lab"},
		"write only `-pe smp`":       {options: "-pe smp 4"},
		"-l in `options` lacks":      {options: "-l"},
	} {
		if _, err := s.translate(); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%+v gave %v, want %q", s, err, why)
		}
	}
}

func TestANodeIsCheckedForWhatTheSchedulerDoesNotCount(t *testing.T) {
	for _, c := range []struct {
		sample
		limit, why string
	}{
		{sample: sample{job: "mem=1 tmp=1"}},
		{sample: sample{job: "mem=900T"}, why: "of memory free"},
		{sample: sample{job: "mem=900T", complex: memFree}},
		{sample: sample{job: "tmp=900T"}, why: "of disk free"},
		{sample: sample{job: "mem=1"}, limit: "ulimit -v 1048576", why: "to 1024 MiB; if your jobs"},
		{sample: sample{job: "mem=1", assume: "h_vmem"}, limit: "ulimit -v 1048576"},
		{sample: sample{job: "mem=2G", assume: "h_vmem"}, limit: "ulimit -d 1048576", why: "to 1024 MiB\n"},
	} {
		r, err := c.translate()
		said, _ := exec.Command("bash", "-c", "TMPDIR=/tmp\n"+c.limit+"\n"+r.nodeSettings()+nodeCheck).CombinedOutput()
		if err != nil || !strings.Contains(string(said), c.why) || c.why == "" && len(said) > 0 {
			t.Errorf("%+v gave %q, %v", c, said, err)
		}
	}
}

func TestARescheduledJobFailsAndDoesNotRunAgain(t *testing.T) {
	launch := exec.Command("bash", "-c", launcher)
	launch.Dir, launch.Env = t.TempDir(), append(os.Environ(), "RESTARTED=1", "JOB_ID=7")
	if said, err := launch.CombinedOutput(); err == nil || len(said) > 0 {
		t.Errorf("%q, %v", said, err)
	}
	pool := remote.NewLocalPool(os.Environ())
	defer pool.Close()
	jobs := []job.Handle{{ID: "7", Folder: launch.Dir}}
	statuses, err := kit.Statuses(t.Context(), backend.Cluster{Runner: pool}, jobs, nil)
	if err != nil || statuses[0].Native != "NODE_FAIL" {
		t.Errorf("%+v, %v", statuses, err)
	}
}

func TestAMasterThatIsDownOrFullIsAskedAgain(t *testing.T) {
	for _, complaint := range []string{
		"Unable to run job: job rejected: only 1 jobs are allowed per user (current job count: 2)",
		`Unable to run job: unable to send message to qmaster using port 6444 on host "eta": got send error`,
	} {
		err := tools.Classify(remote.Result{Status: 1, Stderr: []byte(complaint)})
		if !errors.Is(err, backend.ErrLater) {
			t.Errorf("%v is not for later", err)
		}
	}
}

func TestItIsNeverHome(t *testing.T) {
	var submission backend.Submission
	submission.AsHome = true
	if _, err := translate(submission, site{}); err == nil || !strings.Contains(err.Error(), "cannot be home") {
		t.Error(err)
	}
}

func FuzzListing(f *testing.F) {
	whole := "<job_info><job_info><job_list><JB_job_number>7</JB_job_number><JB_name>a" + tagOf("/f") +
		"</JB_name><state>qw</state></job_list></job_info></job_info>"
	f.Add(whole)
	f.Add(whole[:len(whole)-12])
	f.Add("<comunication_error></comunication_error>")
	f.Fuzz(func(t *testing.T, text string) {
		found, err := new(sge).Find(t.Context(), backend.Cluster{Runner: backendtest.Answer(text)}, []string{"/f"})
		if err == nil && !strings.Contains(text, "job_info") || errors.Is(err, backend.ErrRefused) ||
			text == whole && len(found) != 1 || text != whole && strings.HasPrefix(whole, text) && err == nil {
			t.Errorf("%q gave %v, %v", text, found, err)
		}
	})
}
