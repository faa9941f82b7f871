//go:build testbed

package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"jobrace/contrib/testbed"

	"github.com/google/go-cmp/cmp"
)

// twins are one job submitted twice. Slurm's own word on the one that runs at home is what the shims
// must say of the one that beta wins.
type twins struct{ home, raced string }

// startTwins returns when each ending has a pair of jobs that will come to it at the release. It leaves home busy.
func (u *user) startTwins(endings ...string) []twins {
	u.write("twin.sh", "#!/bin/bash\n#SBATCH -t 30 -n 1 -c 2 -J twin\n"+u.noteRun()+u.awaitRelease()+`eval "$1"`)
	pairs := make([]twins, len(endings))
	for i, ending := range endings {
		pairs[i].home = u.sbatch("--no-race twin.sh '" + ending + "'")
	}
	for _, pair := range pairs {
		u.await("the job at home", func() bool { return len(u.runs(pair.home)) > 0 })
	}
	u.admin("busy", u.site)
	for i, ending := range endings {
		pairs[i].raced = u.sbatch("twin.sh '" + ending + "'")
	}
	for _, pair := range pairs {
		u.awaitState(pair.raced, "running")
	}
	return pairs
}

var (
	clocks = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}|(\d+:)?\d+:\d\d\b`)
	places = regexp.MustCompile(`(beta:)?\bn[12]\b`)
	// Only home's Slurm knows who cancelled a job.
	cancelledBy = regexp.MustCompile(`CANCELLED( by \d+|\+)`)
)

// rowsOf returns the lines that name a job, less what twins do not share.
func rowsOf(listing, id string) (rows []string) {
	for line := range strings.Lines(listing) {
		if strings.Contains(line, id) {
			line = places.ReplaceAllString(clocks.ReplaceAllString(line, "TIME"), "NODE")
			line = cancelledBy.ReplaceAllString(line, "CANCELLED")
			rows = append(rows, strings.Join(strings.Fields(strings.ReplaceAll(line, id, "ID")), " "))
		}
	}
	return rows
}

// expectTwinRows runs each query, in which $ids names all the twins, with and without the shims.
func (u *user) expectTwinRows(pairs []twins, queries ...string) {
	u.Helper()
	var ids, commands []string
	for _, pair := range pairs {
		ids = append(ids, pair.home, pair.raced)
	}
	for _, query := range queries {
		query = "ids=" + strings.Join(ids, ",") + "; " + query
		commands = append(commands, query, withoutShims+query)
	}
	// What is left must be equal to the byte, but for the digits of times.
	others := func(r testbed.Result) []string {
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(r.Stdout)), func(line string) bool {
			return slices.ContainsFunc(pairs, func(pair twins) bool { return strings.Contains(line, pair.raced) })
		})
		for i, line := range lines {
			lines[i] = clocks.ReplaceAllStringFunc(line, func(time string) string {
				return strings.Repeat("#", len(time))
			})
		}
		return append(lines, r.Stderr, fmt.Sprint("status ", r.Status))
	}
	results := u.tryEach(commands...)
	for i, query := range queries {
		shimmed, plain := results[2*i], results[2*i+1]
		if diff := cmp.Diff(others(plain), others(shimmed)); diff != "" {
			u.Errorf("%s changed other rows (-real +shim):\n%s", query, diff)
		}
		for _, pair := range pairs {
			if diff := cmp.Diff(rowsOf(plain.Stdout, pair.home), rowsOf(shimmed.Stdout, pair.raced)); diff != "" {
				u.Errorf("%s (-%s at home +%s on the peer):\n%s", query, pair.home, pair.raced, diff)
			}
		}
	}
}

// documentJobs returns the jobs in the output of --json, by id.
func (u *user) documentJobs(r testbed.Result) map[string]any {
	u.Helper()
	var document struct{ Jobs []map[string]any }
	if err := json.Unmarshal([]byte(u.must(r)), &document); err != nil {
		u.Fatal(err, r)
	}
	jobs := map[string]any{}
	for _, job := range document.Jobs {
		jobs[fmt.Sprint(job["job_id"])] = job
	}
	return jobs
}

func (u *user) expectTwinDocuments(pairs []twins, queries ...string) {
	u.Helper()
	outcome := func(job any) (values []any) {
		for _, key := range []string{"job_state", "state", "exit_code", "name", "time_limit", "partition"} {
			fields, _ := job.(map[string]any)
			values = append(values, fields[key])
		}
		return values
	}
	for _, query := range queries {
		results := u.tryEach(query, withoutShims+query)
		shimmed, plain := u.documentJobs(results[0]), u.documentJobs(results[1])
		for _, pair := range pairs {
			if diff := cmp.Diff(outcome(plain[pair.home]), outcome(shimmed[pair.raced])); diff != "" {
				u.Errorf("%s (-%s at home +%s on the peer):\n%s", query, pair.home, pair.raced, diff)
			}
			job, listed := shimmed[pair.raced].(map[string]any)
			if listed && !strings.HasPrefix(fmt.Sprint(job["nodes"]), "beta:n") {
				u.Errorf("%s puts job %s on %v", query, pair.raced, job["nodes"])
			}
			delete(plain, pair.raced)
			delete(shimmed, pair.raced)
		}
		passing := cmp.FilterPath(func(p cmp.Path) bool {
			return slices.Contains([]string{`["elapsed"]`, `["last_sched_evaluation"]`, `["planned"]`},
				p.Last().String())
		}, cmp.Ignore())
		if diff := cmp.Diff(plain, shimmed, passing); diff != "" {
			u.Errorf("%s changed other jobs (-real +shim):\n%s", query, diff)
		}
	}
}

var (
	queueQueries = []string{
		"squeue",
		"squeue -l | tail -n +2",
		"squeue --me -t all",
		"squeue -j $ids",
		"squeue -t R",
		"squeue -tpending",
		"squeue --states=CD,F -h",
		"squeue -t CA",
		"SQUEUE_STATES=running,failed SQUEUE_FORMAT='%i;%T' squeue",
		"squeue -n twin -p main -t all",
		"squeue -n other",
		"squeue -r -S -i -t all",
		"squeue -t all -o 'job %A: %.12T|%-3t|%10j|%M %L %l|%S %e %V|%N %B|%C %D'",
		"squeue -t all -O " +
			"JobID:.9,State,StateCompact:4,TimeUsed,NodeList:12,exit_code,StartTime:25,EndTime:25,RestartCnt",
		"squeue -h -j $ids",
		"squeue --noheader -o '%i %t' -t all -u $USER",
		"squeue --noheader --format='%i %t' --job $ids",
		"squeue -j 99999999",
		"squeue $ids",
		"squeue --nonsense",
		"squeue -t nonsense",
		"squeue -u nobody",
		"squeue -o",
		`scontrol show job | tr ' ' '\n' | ` +
			`grep -E '^(JobId|JobState|ExitCode|RunTime|StartTime|NodeList|Restarts)=' | paste - - - - - - -`,
		`scontrol -o show job | grep JobState=RUNNING | sed -E 's/ .* (Alloc)?TRES=(\S*) .*/ \2/'`,
		"scontrol -o show job 99999999",
		"scontrol show partition",
	}
	accountQueries = []string{
		"sacct -X",
		"sacct -X -b",
		"sacct -Xl -j $ids",
		"sacct --long -XP --name twin",
		"sacct -lbXnp",
		"sacct -l -o state",
		"sacct -j $ids -X -o jobid%-12,state%20,exitcode,elapsed,start,end,nodelist,ncpus,alloctres%60,cputime",
		"sacct -X -s R",
		"sacct -X -S now-1hour -E now -s CD,F",
		"sacct -X -S today -E now -s CA",
		"sacct -X -s PD -j $ids -S now",
		"sacct -X -S now+1hour -E now+2hours -s CD",
		"sacct -S 2001-01-01 -E 2001-01-02",
		"sacct -X --name other",
		"sacct -Xnp --delimiter=';;' -o JobID,State",
		"SACCT_FORMAT=jobid,state sacct -X",
		"sacct -X -o jobidraw%20,nodelist%8,elapsed%4,uid%2,submitline%-12,state%-5,exitcode",
		"sacct -o nonsense",
		"sacct -j 99999999",
		"sacct -X --parsable2 --noheader --format=JobIdRaw,State --name twin",
		"sacct -X --parsable2 --clusters all --noheader --format=JobIdRaw,State --starttime now-2days --endtime now " +
			"--name twin | grep -v ^5",
		"sacct -o JobID,State,NodeList --parsable2 -j ${ids//,/ -j }",
		"sacct -X --noheader --format=jobid,state%20 --job $ids",
	}
)

func TestAJobOnAPeerIsShownAsItWouldBeAtHome(t *testing.T) {
	onEachRelease(t, "beta", func(u *user) {
		// Otherwise an earlier test's job could be forgotten between two listings that are compared.
		u.reconfigure(u.site, "$aMinJobAge=3600")
		pairs := u.startTwins("exit 0", "exit 3", "sleep 600")
		u.sbatch("--no-race --hold -J 'a|b c' job.sh")
		u.sbatch("--no-race --hold -a 1-3 job.sh")
		hasAccounts := u.site == "alpha"
		check := func(accountStates string) {
			u.Helper()
			u.expectTwinRows(pairs, queueQueries...)
			u.expectTwinDocuments(pairs, "squeue --json", "squeue --json -t R", "squeue --json -t all -n twin")
			if !hasAccounts {
				u.expectTwinRows(pairs, "sacct -j $ids")
				return
			}
			u.await("the accounts", func() bool {
				ask := fmt.Sprintf("sacct -nX -o state%%5 -j %s,%s,%s", pairs[0].home, pairs[1].home, pairs[2].home)
				return strings.Join(strings.Fields(u.run(ask)), "") == accountStates
			})
			u.awaitOutput(fmt.Sprintf("/usr/bin/sacct -nX -j %s,%s,%s | wc -l",
				pairs[0].raced, pairs[1].raced, pairs[2].raced), "3\n")
			u.expectTwinRows(pairs, accountQueries...)
			u.expectTwinDocuments(
				pairs,
				"scontrol --json show job",
				"sacct --json --name twin",
				"sacct --json -j "+pairs[1].home+","+pairs[1].raced,
			)
		}
		check("RUNN+RUNN+RUNN+")

		u.release()
		u.run("scancel " + pairs[2].home + " " + pairs[2].raced)
		for i, state := range []string{"completed", "failed", "cancelled"} {
			u.awaitState(pairs[i].raced, state)
		}
		u.await("only the held jobs", func() bool { return len(u.queue(u.site)) == 1+3 })
		check("COMP+FAIL+CANC+")
		if !hasAccounts {
			return
		}

		u.run("jobrace agent stop; cd $XDG_STATE_HOME/jobrace/*/; rm -f active/*; touch -d '90 days ago' races/*/*; " +
			"squeue; rmdir standins")
		u.expectTwinRows(pairs, "sacct -X -j $ids -o jobid,state,exitcode,start,end,nodelist")
	})
}
