package main

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
)

const (
	ledger = "/opt/share/rw/ledger"

	batchSize         = 10
	batchesPerProject = 4
	arrayTasks        = 6
)

// A reach says which files a job uses.
type reach int

const (
	// inFolder: its working folder alone, which is all that a laptop sends or a pool without shared files gets.
	inFolder reach = iota
	// outside: also inputs in .. and ~/data, and results in .. and scratch.
	outside
	// inSandbox: those inputs and results by HTCondor's transfers, and none of its folder's files.
	inSandbox
)

// A batch is some jobs that are submitted together, from a folder of their own. The batches of a project lie side by
// side, and each gives the project's two inputs a new edition, which is its number.
type batch struct {
	home   string
	number int
	reach  reach
}

// project is a path from ~/disk, from ~/data and from scratch.
func (b batch) project() string { return fmt.Sprint(b.home, "/p", b.number/batchesPerProject) }
func (b batch) folder() string  { return fmt.Sprint(b.project(), "/b", b.number) }

// isMarked says that the project has a file that shows it to be one, so that all of it is sent.
func (b batch) isMarked() bool { return b.number/batchesPerProject%4 == 3 }

// inputs and results return the files outside the folder, by their paths from ~/disk.
func (b batch) inputs() []string {
	return []string{b.project() + "/input", "../data/" + b.project() + "/reference"}
}

func (b batch) results(name string) []string {
	return []string{
		path.Join(b.project(), "results", name+".summary"), path.Join(scratchOf(b.home), b.project(), name+".raw"),
	}
}

// A job is one submission. id is empty if the real command failed, which need not mean that the job was not queued.
type job struct {
	batch
	name, id    string
	tasks, exit int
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

// A script takes its name, a time to run, an exit status, and the name of a job whose results it needs. It notes where
// it begins, in which sibling, and in which of its scheduler's starts of that sibling. It outwaits a full disk.
const (
	scriptStart = `#!/bin/bash
name=$1${SLURM_ARRAY_TASK_ID:+.$SLURM_ARRAY_TASK_ID}
sibling=${JOBRACE_SIBLING:-$SLURM_JOB_ID} start=$SLURM_RESTART_COUNT
if [[ $_CONDOR_JOB_AD ]]; then
  sibling=$sibling$(sed -n 's/^GlobalJobId = //p' "$_CONDOR_JOB_AD")
  start=$(sed -n 's/^NumShadowStarts = //p' "$_CONDOR_JOB_AD")
fi
echo "began $name $(hostname) ${sibling:--} ${start:-0}" >>` + ledger + `
[[ $4 == - || -s $4.result ]] || echo "early $name" >>` + ledger + `
`
	// scriptOutside takes the names of two inputs, and the folders of two results with their slashes.
	scriptOutside = `read -r first <%[1]s
read -r second <%[2]s
echo "read $name ${SLURM_JOB_START_TIME:-0} ${first:--} ${second:--}" >>` + ledger + `
[[ $4 == - || -s %[3]s$4.summary && -s %[4]s$4.raw ]] || echo "early $name" >>` + ledger + `
until echo "$name" >"%[3]s$name.summary" && echo "$name" >"%[4]s$name.raw"; do sleep 1; done 2>/dev/null
`
	scriptResult = `sleep "$2"
until echo "$name" >"$name.result" && echo "$name"; do sleep 1; done 2>/dev/null
`
	scriptInFolder = `until echo "$name" >>table.rows; do sleep 1; done 2>/dev/null
rm "$name.junk"
mv "$name.todo" "$name.done"
`
	scriptEnd = `echo "ended $name" >>` + ledger + `
exit "$3"
`
)

func (b batch) script() string {
	switch b.reach {
	case outside:
		return scriptStart + fmt.Sprintf(scriptOutside, "../input", "~/data/"+b.project()+"/reference", "../results/",
			"$SCRATCH/"+b.project()+"/") + scriptResult + scriptInFolder + scriptEnd
	case inSandbox:
		return scriptStart + fmt.Sprintf(scriptOutside, "input", "reference", "", "") + scriptResult + scriptEnd
	}
	return scriptStart + scriptResult + scriptInFolder + scriptEnd
}

// preparation makes the batch's folder and enters it. Editions are of one length, so that size tells none from another.
func (b batch) preparation() string {
	commands := fmt.Sprintf(`set -e
mkdir -p %[1]s %[2]s/results ~/data/%[2]s "$SCRATCH"/%[2]s
for input in %[3]s; do printf '%%06d\n' %[4]d >"$input.new"; mv "$input.new" "$input"; done
echo "edited %[2]s %[4]d $EPOCHSECONDS" >>%[5]s
cd %[1]s
install /dev/stdin job.sh <<'END'
%[6]sEND
`, b.folder(), b.project(), strings.Join(b.inputs(), " "), b.number, ledger, b.script())
	if b.isMarked() && b.number%batchesPerProject == 0 {
		commands += ": >../pyproject.toml\n"
	}
	return commands
}

// draw returns the batch's jobs, and commands that submit them and print a line with each one's id.
func (b batch) draw(random *rand.Rand) (jobs []job, commands string) {
	var files, submissions string
	for i := range batchSize {
		j := job{batch: b, name: fmt.Sprintf("%s-%d-%d", b.home, b.number, i)}
		if random.IntN(20) == 0 {
			j.exit = 3
		}
		arguments := fmt.Sprintf("%s %.1f %d", j.name, 2*random.Float64(), j.exit)
		var command string
		switch roll := random.IntN(100); {
		case slices.Contains(pools, b.home):
			command = fmt.Sprintf("condor_submit -terse - <<END\n%sEND\n", j.description(arguments+" -"))
		case roll == 0:
			j.tasks = arrayTasks
			command = fmt.Sprintf("sbatch --parsable --array=0-%d -o %s.%%a.out job.sh %s -",
				j.tasks-1, j.name, arguments)
		case roll < 10 && i > 0 && jobs[i-1].tasks == 0 && jobs[i-1].exit == 0:
			command = fmt.Sprintf("sbatch --parsable --dependency=afterok:$id -o %s.out job.sh %s %s",
				j.name, arguments, jobs[i-1].name)
		default:
			command = fmt.Sprintf("sbatch --parsable -o %s.out job.sh %s -", j.name, arguments)
		}
		for _, name := range j.runs() {
			files += fmt.Sprintf(": >%s.todo; : >%[1]s.junk\n", name)
		}
		submissions += fmt.Sprintf("id=$(%s) || id=; echo \"${id%%%% *}\"\n", command)
		jobs = append(jobs, j)
	}
	return jobs, b.preparation() + files + "set +e; export JOBRACE=" + b.clusters(random) + "\n" + submissions
}

func (j job) description(arguments string) string {
	text := fmt.Sprintf("race = true\nexecutable = job.sh\narguments = %s\noutput = %s.out\nlog = log\n",
		arguments, j.name)
	if j.reach != inSandbox {
		return text + "should_transfer_files = NO\ngetenv = true\nqueue\n"
	}
	return text + fmt.Sprintf(`should_transfer_files = YES
transfer_input_files = ../input, $HOME/data/%[1]s/reference
transfer_output_remaps = "%[2]s.summary = ../results/%[2]s.summary; %[2]s.raw = $SCRATCH/%[1]s/%[2]s.raw"
queue
`, j.project(), j.name)
}

// clusters draws those that the batch races over: home, up to three peers that could run it, and at times the one that
// never starts a job. Each sibling costs about as much as a job, so more would only make for fewer races.
func (b batch) clusters(random *rand.Rand) string {
	chosen := []string{homes[b.home].cluster}
	needsSharedFiles := b.reach == outside || b.reach == inFolder && b.isMarked()
	all, count := homes[b.home].peers, pick(random, []int{1, 1, 1, 2, 2, 3})
	// The first is taken in turn, so that a short run leaves no peer out.
	for peer := all[b.number%len(all)]; len(chosen) <= count; peer = pick(random, all) {
		if !slices.Contains(chosen, peer) && (peer != sharesNoFiles || !needsSharedFiles) {
			chosen = append(chosen, peer)
		}
	}
	if random.IntN(10) == 0 {
		chosen = append(chosen, neverStarts)
	}
	return strings.Join(chosen, ",")
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
