//go:build testbed

package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"jobrace/shared/joblog"
	"jobrace/shared/shell"
)

var (
	logPath   = flag.String("log", "", "the absolute path of the log that BenchmarkQueueWait replays")
	sliceSeed = flag.Uint64("seed", 1, "picks its slices")
)

const (
	// Each cluster gets sliceJobs consecutive jobs of the log, which come within about sliceTime.
	sliceJobs   = 70
	sliceTime   = 200 * time.Second
	compression = 400
	// Slurm plans by whole nodes, so a cluster has many of one CPU, and the jobs' sizes are scaled to that.
	nodes = 12
	// A slice that gets less or more work than that would show no queue, or take too long.
	leastLoad, mostLoad = 0.8, 1.1
	longestRun          = 80 * time.Second
)

// A way is how all jobs of one testbed are submitted. Its name is that in the study's report.
type way struct{ name, setUp, command string }

var ways = []way{
	{"home alone", "account", "/usr/bin/sbatch --chdir=/tmp"},
	{"sbatch -M", "account", "/usr/bin/sbatch --chdir=/tmp -M alpha,beta,gamma"},
	{"Slurm's federation", "federate", "/usr/bin/sbatch --chdir=/tmp"},
	{"jobrace", "account", "sbatch"},
}

// compress scales jobs to the testbed, and returns the load that they put on it. Slurm's limits are whole minutes,
// so an hour of those becomes a minute, which keeps their order.
func compress(jobs []joblog.Job, cpus int) (scaled []joblog.Job, load float64) {
	for _, j := range jobs {
		j.Submit = ((j.Submit - jobs[0].Submit) / compression).Round(time.Millisecond)
		j.Run = min(max(j.Run/compression, time.Second), longestRun).Round(time.Millisecond)
		j.Limit, j.CPUs = (j.Limit/60 + time.Minute).Truncate(time.Minute), (j.CPUs*nodes+cpus-1)/cpus
		scaled, load = append(scaled, j), load+float64(j.CPUs)*j.Run.Seconds()/nodes/sliceTime.Seconds()
	}
	return scaled, load
}

// drawSlices returns one for each site, from different parts of the log.
func drawSlices(b *testing.B) (drawn [][]joblog.Job) {
	log, err := joblog.Read(*logPath, 0)
	if err != nil {
		b.Fatal(err)
	}
	for jobs := range slices.Chunk(log.Jobs, sliceJobs) {
		slice, load := compress(jobs, log.CPUs)
		if (slice[len(slice)-1].Submit-sliceTime).Abs() < sliceTime/10 && leastLoad < load && load < mostLoad {
			drawn = append(drawn, slice)
		}
	}
	if len(drawn) < len(threeSites) {
		b.Fatalf("%s has only %d slices of the right length and load", log.Name, len(drawn))
	}
	rand.New(rand.NewPCG(*sliceSeed, 0)).Shuffle(len(drawn), func(i, j int) { drawn[i], drawn[j] = drawn[j], drawn[i] })
	return drawn[:len(threeSites)]
}

type prediction struct {
	Way            string
	Racers, Others struct{ Seconds float64 }
	Submissions    float64 `json:"submissions_per_job"`
	Queries        float64 `json:"queries_per_job"`
	WastedStarts   float64 `json:"wasted_starts_per_job"`
}

// predict runs jobrace study on the slices.
func predict(b *testing.B, drawn [][]joblog.Job) []prediction {
	study := exec.Command(filepath.Join(installed, "bin/jobrace"), "study", "--json", "--shares=100", "--seeds=1")
	for _, slice := range drawn {
		log, path := fmt.Sprintln("; MaxProcs:", nodes), filepath.Join(b.TempDir(), "slice.swf")
		for i, j := range slice {
			log += fmt.Sprintln(i, j.Submit.Seconds(), -1, j.Run.Seconds(), j.CPUs, "-1 -1 -1", j.Limit.Seconds(),
				"-1 1 1 -1 -1 -1 -1 -1 -1")
		}
		if err := os.WriteFile(path, []byte(log), 0o600); err != nil {
			b.Fatal(err)
		}
		study.Args = append(study.Args, path)
	}
	var report struct{ Layouts []struct{ Rows []prediction } }
	output, err := study.CombinedOutput()
	if err != nil || json.Unmarshal(output, &report) != nil {
		b.Fatal(err, string(output))
	}
	return report.Layouts[0].Rows
}

// prepareReplay gives each site its nodes, and a user who has the other two as peers, with the default settings.
func (l lab) prepareReplay(w way) {
	edit := fmt.Sprintf(`/^NodeName=n1 /s/ Port=.*/ Port=[7001-%d] CPUs=1 RealMemory=1000/; s/^NodeName=n1 /`+
		`NodeName=n[1-%d] /; /^NodeName=n2 /d; /Nodes=n2 /d; s/Nodes=n\[1-2\]/Nodes=ALL/; `+
		`s/bf_interval=1/&,bf_resolution=1/`, 7000+nodes, nodes)
	for _, home := range threeSites {
		l.do("root", home, shell.Join("sed", "-i", edit, "/etc/slurm/slurm.conf")+"; : >/etc/slurm/gres.conf")
		l.do("restart", home)
		federation := "clusters:\n  " + home + ": {scheduler: slurm}\n"
		for _, peer := range threeSites {
			if peer != home {
				federation += fmt.Sprintf("  %s: {scheduler: slurm, ssh: %[1]s}\n", peer)
			}
		}
		const job = "#!/bin/bash\necho $((${EPOCHREALTIME/.} - $1)) >>/opt/share/rw/waits\nsleep $2"
		l.do("on", home, fmt.Sprintf("mkdir -p work .config/jobrace; echo %s >work/job.sh; "+
			"echo %s >.config/jobrace/federation.yaml", shell.Quote(job), shell.Quote(federation)))
	}
	l.run(": >/opt/share/rw/waits")
	l.do(append([]string{w.setUp}, threeSites...)...)
}

// submissions returns a script that submits a slice, from the time zero on.
func submissions(w way, slice []joblog.Job, zero time.Time) string {
	script := atWork + `at() { local left=$(($1 - ${EPOCHREALTIME/.})); ((left <= 0)) || sleep "${left}e-6"; }` + "\n"
	for _, j := range slice {
		script += fmt.Sprintf("at %d; %s --quiet --nodes=%d --time=%.0f job.sh ${EPOCHREALTIME/.} %g\n",
			zero.Add(j.Submit).UnixMicro(), w.command, j.CPUs, j.Limit.Minutes(), j.Run.Seconds())
	}
	return script
}

// total sums a command's numbers over the sites.
func (l lab) total(command string) (sum float64) {
	for _, site := range threeSites {
		for _, n := range l.numbers(l.do("root", site, command+"; true")) {
			sum += n
		}
	}
	return sum
}

// BenchmarkQueueWait checks the model of jobrace study against real Slurm. Each way of submitting has three clusters
// of its own, and all get the same slices of a log at the same time. A wait runs from sbatch to the job's first line.
func BenchmarkQueueWait(b *testing.B) {
	if *logPath == "" {
		b.Skip("-log must name a log of jobs")
	}
	drawn := drawSlices(b)
	predictions := predict(b, drawn)
	labs := make([]lab, len(ways))
	for i, w := range ways {
		labs[i] = newLab(b, fmt.Sprint("wait", i), threeSites...)
		labs[i].prepareReplay(w)
	}
	var running errgroup.Group
	zero := time.Now().Add(3 * time.Second)
	for i, w := range ways {
		for k, site := range threeSites {
			running.Go(func() error { return labs[i].Do("", "on", site, submissions(w, drawn[k], zero)).Err() })
		}
	}
	if err := running.Wait(); err != nil {
		b.Fatal(err)
	}
	jobs := float64(len(threeSites) * sliceJobs)
	for i, w := range slices.Backward(ways) {
		model := predictions[slices.IndexFunc(predictions, func(p prediction) bool { return p.Way == w.name })]
		l, waits := labs[i], []float64{}
		l.await("every job", 5*time.Minute, func() bool {
			waits = l.numbers(l.run("cat /opt/share/rw/waits"))
			return len(waits) >= int(jobs)
		})
		b.Run(w.name, func(b *testing.B) {
			var waited float64
			for _, wait := range waits {
				waited += wait / 1e6
			}
			if len(waits) != int(jobs) {
				b.Fatal(len(waits), " scripts have begun")
			}
			compare := func(unit string, measured, modelled float64) {
				l.in(b).ReportMetric(measured/jobs, unit)
				b.ReportMetric(modelled, unit+"-modelled")
			}
			compare("wait-s", waited, model.Racers.Seconds+model.Others.Seconds)
			if w.name == "jobrace" {
				const log = " /var/log/slurm/slurmctld.log"
				compare("submissions", l.total("grep -c _slurm_rpc_submit_batch_job:.JobId"+log), model.Submissions)
				compare("wasted-starts", l.total("grep -cE '"+started+"'"+log)-jobs, model.WastedStarts)
				const queries = `sdiag | sed -nE 's/.*REQUEST_JOB_(USER_)?INFO.* count:([0-9]+).*/\2/p'`
				compare("queries", l.total(queries), model.Queries)
			}
		})
	}
}
