package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const ledger = "/opt/share/rw/ledger"

// script takes its name, a time to run, an exit status, and the name of a job whose result it needs. It notes where it
// begins, in which sibling, and in which of its scheduler's starts of that sibling. It outwaits a full disk.
// A job that runs in its folder also adds a line to its batch's table, deletes one file and renames another.
const script = `#!/bin/bash
name=$1${SLURM_ARRAY_TASK_ID:+.$SLURM_ARRAY_TASK_ID}
ad() { sed -n "s/^$1 = //p" "$_CONDOR_JOB_AD"; }
if [[ $_CONDOR_JOB_AD ]]; then
  run="$(ad GlobalJobId) $(ad NumShadowStarts)"
else
  run="${JOBRACE_SIBLING:-$SLURM_JOB_ID} ${SLURM_RESTART_COUNT:-0}"
fi
echo "began $name $(hostname) $run" >>` + ledger + `
[[ $4 == - || -s $4.result ]] || echo "early $name" >>` + ledger + `
sleep "$2"
until echo "$name" >"$name.result" && echo "$name"; do sleep 1; done 2>/dev/null
if [[ -e $name.todo ]]; then
  until echo "$name" >>table.rows; do sleep 1; done 2>/dev/null
  rm "$name.junk"
  mv "$name.todo" "$name.done"
fi
echo "ended $name" >>` + ledger + `
exit "$3"
`

const (
	// Jobs are submitted a batch at a time, from one login node and one folder, while few enough are unfinished.
	batchSize      = 10
	mostUnfinished = 60
	arrayTasks     = 6
	stallLimit     = 10 * time.Minute
)

// A job is one submission. id is empty if the real command failed, which need not mean that the job was not queued.
type job struct {
	name, home, id string
	tasks, exit    int
	// inSandbox says that it does not see its folder.
	inSandbox bool
}

// runs returns the names under which the job or its tasks write.
func (j job) runs() []string {
	if j.tasks == 0 {
		return []string{j.name}
	}
	var names []string
	for task := range j.tasks {
		names = append(names, fmt.Sprint(j.name, ".", task))
	}
	return names
}

// load submits jobs until that many of them have raced. One whose race a full disk kept from being
// recorded is a plain job.
func (w *world) load(ctx context.Context, races int, seed uint64) (jobs []job, err error) {
	random := rand.New(rand.NewPCG(seed, 200))
	raced, accepted, ended, movedAt := 0, 0, 0, time.Now()
	for batch := 0; raced < races && pause(ctx, time.Second); {
		text, err := w.readLedger()
		if err != nil {
			return jobs, err
		}
		if now := strings.Count(text, "ended "); now > ended {
			ended, movedAt = now, time.Now()
		}
		if time.Since(movedAt) > stallLimit {
			return jobs, fmt.Errorf("no job has ended for %s", stallLimit)
		}
		at := nodes[random.IntN(len(nodes))]
		if accepted-ended >= mostUnfinished {
			// A user who waits looks now and then, which revives an agent.
			w.at(at, "jobrace agent start")
			continue
		}
		batch++
		submitted, plain := w.submit(random, at, batch)
		raced -= plain
		for _, j := range submitted {
			if j.id != "" {
				raced, accepted = raced+1, accepted+len(j.runs())
			}
		}
		if jobs = append(jobs, submitted...); batch%10 == 0 {
			log.Printf("%d races made, %d jobs and tasks ended", raced, ended)
		}
	}
	return jobs, ctx.Err()
}

func (w *world) readLedger() (string, error) {
	text, err := os.ReadFile(filepath.Join(w.Share, "rw", filepath.Base(ledger)))
	return string(text), err
}

// submit returns a batch of jobs, and how many of them got a warning that they do not race.
func (w *world) submit(random *rand.Rand, at node, batch int) (jobs []job, plain int) {
	commands := fmt.Sprintf("mkdir -p work/%d && cd work/%[1]d && install /dev/stdin job.sh <<'END' || exit\n%sEND\n",
		batch, script)
	for i := range batchSize {
		j := job{name: fmt.Sprintf("j%d-%d", batch, i), home: at.site}
		if random.IntN(10) == 0 {
			j.exit = 3
		}
		arguments := func(needed string) string {
			return fmt.Sprintf("%s %.1f %d %s", j.name, 2*random.Float64(), j.exit, needed)
		}
		var command string
		switch roll := random.IntN(50); {
		case at.site == "delta":
			j.inSandbox = roll%2 == 0
			transfer := "NO"
			if j.inSandbox {
				transfer = "YES"
			}
			const submit = `id=$(printf 'race = true\nexecutable = job.sh\narguments = %s\noutput = %s.out\n` +
				`log = log\nshould_transfer_files = %s\nqueue\n' |
condor_submit -terse - | cut -d ' ' -f 1)`
			command = fmt.Sprintf(submit, arguments("-"), j.name, transfer)
		case roll == 0:
			j.tasks = arrayTasks
			command = fmt.Sprintf("id=$(sbatch --parsable --array=0-%d -o %s.%%a.out job.sh %s)",
				j.tasks-1, j.name, arguments("-"))
		case roll < 6 && i > 0 && jobs[i-1].tasks == 0 && jobs[i-1].exit == 0:
			command = fmt.Sprintf("id=$(sbatch --parsable --dependency=afterok:$id -o %s.out job.sh %s)",
				j.name, arguments(jobs[i-1].name))
		default:
			command = fmt.Sprintf("id=$(sbatch --parsable -o %s.out job.sh %s)", j.name, arguments("-"))
		}
		for _, name := range j.runs() {
			commands += fmt.Sprintf("touch %s.todo %[1]s.junk || exit\n", name)
		}
		commands, jobs = commands+command+"; echo \"$id\"\n", append(jobs, j)
	}
	r := w.at(at, commands)
	ids := strings.Split(r.Stdout, "\n")
	for i := range min(len(ids), len(jobs)) {
		jobs[i].id = ids[i]
	}
	plain = strings.Count(r.Stderr, "jobrace: warning: ")
	return jobs, plain
}
