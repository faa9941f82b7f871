//go:build testbed

package e2e

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"jobrace/contrib/testbed"
	"jobrace/shared/shell"
)

// A twin is a small project and what its user types there. It runs twice, each time in a new ~ on every site: without
// a race, and with home so busy that the peer wins. All files in ~, what was printed and how the jobs
// ended must be equal.
type twin struct {
	// files are by their names in the project. One that starts with #! is executable, and one named ~/NAME lies in ~.
	files map[string]string
	// prepare runs in the project before the commands, in a login of its own. onPeer runs in the peer's ~ before that.
	prepare, onPeer string
	// commands may call `finish`, which waits for all jobs to end, and `sbatch_home`, whose job starts at home at once.
	commands string

	// A case gives at least one of these. travels is how many of its jobs or tasks the peer must run, at least.
	// stays is part of the reason why a job must not leave. Home starts jobs again once that reason has been given.
	travels int
	stays   string

	// want, if it is set, is what the commands must print, so that two runs that fail alike do not pass.
	want string
	// warns is part of what the user must be told. The warning is then left out of the comparison, with
	// any conflict copy.
	warns string
	// sites is slurmTwins unless it is set. peerKeys are added to the peer's entry, as in "env: {A: b}".
	sites    *twinSites
	peerKeys string
	// software is in home's ~ when a run begins. unseen are folders of ~ or the project that are not compared.
	software *software
	unseen   []string
	// arrange changes the sites before the first run, and check looks at them after the second.
	arrange, check func(u *user)
}

// twinSites are a home and a peer, and the words of home's scheduler.
type twinSites struct {
	yard       *yard
	home, peer string
	// queue is the site of home's scheduler, if the user types elsewhere.
	queue string
	// federation has a %s for peerKeys.
	federation string
	// functions defines `finish`, and unraced makes the commands submit without a race.
	functions, unraced string
	// nextID prints the id of the next job. ends prints a line for each job or task from the id $1 on, in order:
	// the id, a character that is no digit, and how it ended. It fails until that is known of all.
	nextID, ends string
	// occupy keeps home from starting the jobs that race.
	occupy func(u *user)
	// furnish, if it is set, gives the sites new folders besides ~. It returns the host's names for home's.
	furnish func(u *user, round string) map[string]string
}

var slurmTwins = &twinSites{
	yard: slurmYard, home: "alpha", peer: "beta",
	federation: "head_start: 0s\nclusters:\n  alpha: {scheduler: slurm}\n  beta: {scheduler: slurm, ssh: beta, %s}\n",
	functions: `finish() { while [[ $(squeue --me --noheader) ]]; do sleep 0.5; done; }
sbatch_home() { sbatch --partition=gpu "$@"; }
`,
	unraced: `sbatch() { command sbatch --no-race "$@"; }` + "\n",
	nextID:  `/usr/bin/scontrol show config | sed -n 's/^NEXT_JOB_ID *= *//p'`,
	// A task that Slurm itself cancels for its aftercorr reaches the accounts only now and then, so it is left out.
	ends: `ids=$(/usr/bin/squeue --me -h -t all -o %F | sort -nu | awk -v first="$1" '$1 >= first' | paste -sd ,)
[[ $ids ]] || exit 0
ends=$(sacct -XnP -o JobID,State,ExitCode -j "$ids" | sort -V)
for id in ${ids//,/ }; do grep -q "^$id" <<<"$ends" || exit; done
! grep -E 'PENDING|RUNNING|COMPLETING' <<<"$ends" && sed '/_[0-9]*|CANCELLED|0:0$/d' <<<"$ends"`,
	occupy: func(u *user) { u.root("alpha", "scontrol update PartitionName=main State=DOWN") },
}

// twinSignals is a folder that all sites see, outside every ~.
const twinSignals = "/opt/share/rw/twin/"

// signal and awaitSignal are lines by which a twin's jobs and commands keep in step.
func signal(name string) string { return "touch " + twinSignals + name + "\n" }

func awaitSignal(name string) string {
	return "until [ -e " + twinSignals + name + " ]; do sleep 0.1; done\n"
}

// bashJob is a project with one script, job.sh, and pairs of names and contents.
func bashJob(body string, others ...string) map[string]string {
	files := map[string]string{"job.sh": "#!/bin/bash\n" + body + "\n"}
	for pair := range slices.Chunk(others, 2) {
		files[pair[0]] = pair[1]
	}
	return files
}

// runTwins runs each case as a test of its own.
func runTwins(t *testing.T, cases map[string]twin) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, c.run)
	}
}

func (c twin) run(t *testing.T) {
	if c.travels == 0 && c.stays == "" {
		t.Fatal("the case must say whether it travels")
	}
	c.sites = cmp.Or(c.sites, slurmTwins)
	u := c.sites.yard.newUser(t, c.sites.home, fmt.Sprintf(c.sites.federation, c.peerKeys))
	u.patience *= 2
	if c.arrange != nil {
		c.arrange(u)
	}
	if c.software != nil {
		u.install(*c.software)
	}
	unraced := c.play(u, "unraced", c.sites.unraced)
	if c.want != "" && unraced["printed"] != c.want {
		t.Fatalf("without a race the commands print %q, want %q; all is %q", unraced["printed"], c.want, unraced)
	}
	c.sites.occupy(u)
	raced := c.play(u, "raced", "")
	if c.warns != "" && !takeWarning(raced, c.warns) {
		t.Errorf("no job's output ends with a warning that %s", c.warns)
	}
	if difference := gocmp.Diff(unraced, raced); difference != "" {
		t.Errorf("the race changed the result (-unraced +raced):\n%s", difference)
	}
	if travelled := c.travelled(u); travelled < c.travels || c.travels == 0 && travelled > 0 {
		t.Errorf("%s ran %d jobs, want %d", c.sites.peer, travelled, c.travels)
	}
	if c.check != nil {
		c.check(u)
	}
}

// play runs the case once, and returns all that is compared, by name.
func (c twin) play(u *user, round, prelude string) map[string]string {
	home := u.newHome(c.sites.home, round)
	account := filesIn(u.T, home)
	if c.software != nil {
		u.underlay(round)
	}
	u.newHome(c.sites.peer, round)
	var others map[string]string
	if c.sites.furnish != nil {
		others = c.sites.furnish(u, round)
	}
	u.on(u.site, "rm -rf "+twinSignals+"; mkdir -m 777 "+twinSignals+"; mkdir -p ~/"+u.name)
	for name, content := range c.files {
		name = strings.Replace(name, "~/", "../", 1)
		write := "mkdir -p -- " + shell.Quote(filepath.Dir(name)) + "; cat >" + shell.Quote(name)
		if strings.HasPrefix(content, "#!") {
			write += "; chmod +x -- " + shell.Quote(name)
		}
		u.must(u.Do(content, "on", u.site, u.environment()+write))
	}
	if c.onPeer != "" {
		u.on(c.sites.peer, "set -e; project="+u.name+"\n"+c.onPeer)
	}
	first := strings.TrimSpace(u.run("(:\n" + c.prepare + "\n) >&2 && " + c.sites.nextID))

	typed := make(chan testbed.Result, 1)
	go func() {
		script := c.sites.functions + prelude + c.commands + "\nstatus=$?; finish; exit $status"
		typed <- u.try(fmt.Sprintf("timeout %.0f bash -c %s", 2*u.patience.Seconds(), shell.Quote(script)))
	}()
	if c.stays != "" && prelude == "" {
		u.await("a job that stays because "+c.stays, func() bool { return slices.ContainsFunc(u.statuses(), c.isKept) })
		u.admin("free", cmp.Or(c.sites.queue, c.sites.home))
	}
	var result testbed.Result
	select {
	case result = <-typed:
	case <-time.After(u.patience):
		// A job that the peer has turned away would wait for ever.
		if c.stays == "" && slices.ContainsFunc(u.statuses(), c.isTurnedAway) {
			u.admin("free", cmp.Or(c.sites.queue, c.sites.home))
		}
		result = <-typed
	}
	var ends testbed.Result
	u.await("the jobs' ends", func() bool {
		ends = u.try("set -- " + first + "\n" + c.sites.ends)
		return ends.Status == 0
	})

	skipped := []string{"." + u.name, ".jobrace"}
	for _, name := range c.unseen {
		skipped = append(skipped, name, u.name+"/"+name)
	}
	seen := filesIn(u.T, home, skipped...)
	// The account's own files hold numbers that could pass for ids.
	maps.DeleteFunc(seen, func(name, content string) bool { return account[name] == content })
	maps.DeleteFunc(seen, u.isInstalledFolder)
	for folder, onHost := range others {
		for name, content := range filesIn(u.T, onHost, ".jobrace") {
			seen[folder+name[1:]] = content
		}
	}
	seen["printed"], seen["complained"] = result.Stdout, result.Stderr
	seen["status"], seen["ends"] = fmt.Sprint(result.Status), ends.Stdout
	return withoutIDs(seen)
}

func takeWarning(seen map[string]string, text string) (found bool) {
	warning := regexp.MustCompile(`(?m)^(jobrace: warning: .*` + regexp.QuoteMeta(text) + `.*\n)+\z`)
	for name, content := range seen {
		found, seen[name] = found || warning.MatchString(content), warning.ReplaceAllString(content, "")
	}
	maps.DeleteFunc(seen, func(name, _ string) bool { return strings.Contains(name, ".jobrace-") })
	return found
}

func (c twin) isTurnedAway(s status) bool {
	return s.State == "pending" && slices.ContainsFunc(s.Siblings, func(s sibling) bool {
		return s.Cluster == c.sites.peer && s.State == "skipped" && !strings.Contains(s.Reason, "home's job is waiting")
	})
}

func (c twin) isKept(s status) bool {
	return strings.Contains(s.Reason, c.stays) ||
		slices.ContainsFunc(s.Siblings, func(s sibling) bool {
			// sbatch_home's job stays anyway.
			isHomes := strings.Contains(s.Reason, "no partition gpu")
			return s.Cluster == c.sites.peer && strings.Contains(s.Reason, c.stays) && !isHomes
		})
}

// travelled counts the peer's jobs and tasks. A task leaves squeue once its files are home, but its array counts it
// only when home has been told too.
func (c twin) travelled(u *user) (n int) {
	var statuses []status
	u.await("the peer's tasks counted", func() bool {
		statuses = u.statuses()
		return !slices.ContainsFunc(statuses, func(s status) bool {
			return s.Tasks.Total > 0 && s.on(c.sites.peer).Tasks.Running > 0
		})
	})
	for _, s := range statuses {
		if s.Tasks.Total > 0 {
			n += s.on(c.sites.peer).Tasks.Ended
		} else if s.Winner == c.sites.peer {
			n++
		}
	}
	return n
}

// newHome gives the user a ~ with nothing but a new account's files until the test ends, and returns
// the host's name for it.
func (u *user) newHome(site, round string) string {
	u.try("jobrace agent stop")
	folder := u.shared(site + "-" + round)
	u.root(site, `home=~ada; mountpoint -q $home && umount -l $home
install -d -o ada -g ada `+folder+` && cp -a $home/{.ssh,.profile,.bashrc} `+folder+` && mount --bind `+folder+` $home`)
	u.leaving = append(u.leaving, func() { u.Do("", "root", site, "umount -l ~ada") })
	return filepath.Join(u.Share, strings.TrimPrefix(folder, "/opt/share"))
}

// filesIn describes each name below a folder by its mode and content. Python's caches hold times and
// paths, and never travel.
func filesIn(t *testing.T, root string, skipped ...string) map[string]string {
	const longestShown = 16 << 10
	files := map[string]string{}
	err := filepath.Walk(root, func(full string, info fs.FileInfo, err error) error {
		name, _ := filepath.Rel(root, full)
		var content []byte
		switch {
		case err != nil:
			return err
		case slices.Contains(skipped, name) || info.Name() == "__pycache__":
			return filepath.SkipDir
		case info.Mode().IsRegular():
			if content, err = os.ReadFile(full); len(content) > longestShown {
				content = fmt.Appendf(nil, "%x", sha256.Sum256(content))
			}
		case info.Mode()&fs.ModeSymlink != 0:
			target, _ := os.Readlink(full)
			content = []byte(target)
		}
		files["~/"+name] = info.Mode().String() + "\n" + string(content)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// withoutIDs calls the jobs JOB1, JOB2 and so on. Ids with fewer than four digits are taken for such only after a word.
// So a case must hold no number that could be an id, from 1000 to 2999.
func withoutIDs(seen map[string]string) map[string]string {
	ids := slices.Compact(regexp.MustCompile(`(?m)^\d+`).FindAllString(seen["ends"], -1))
	rename := func(text string) string {
		for i, id := range ids {
			before := `(^|\D)`
			if len(id) < 4 {
				before = `(cluster |job )`
			}
			text = regexp.MustCompile(before+id+`(\D|$)`).ReplaceAllString(text, fmt.Sprint("${1}JOB", i+1, "${2}"))
		}
		return text
	}
	renamed := map[string]string{}
	for name, content := range seen {
		renamed[rename(name)] = rename(content)
	}
	renamed["ends"] = regexp.MustCompile(`(?m)^\d+`).ReplaceAllString(renamed["ends"], "JOB")
	return renamed
}

func TestTwinsOfPlainJobs(t *testing.T) {
	runTwins(t, map[string]twin{
		"a result and a failure": {
			files:    bashJob("tr a-z A-Z <in >out; echo said; echo oops >&2; exit $1", "in", "text\n"),
			commands: "sbatch job.sh 0; finish; sbatch job.sh 3; finish; cat out", travels: 2,
			want: "Submitted batch job JOB1\nSubmitted batch job JOB2\nTEXT\n",
		},
		"a job that must stay": {
			files: bashJob("true || sbatch --wait job.sh"), commands: "sbatch job.sh", stays: "calls sbatch --wait",
		},
	})
}
