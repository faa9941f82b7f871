//go:build testbed

package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/shell"
)

// addCliFilter installs contrib/slurm on a site as docs/admins.md says, with jobrace where the packages put it.
func (u *user) addCliFilter(site string) {
	for name, folder := range map[string]string{"cli_filter": "/etc/slurm", "jobrace": "/usr/share/jobrace/slurm"} {
		text, err := os.ReadFile("../slurm/" + name + ".lua")
		if err != nil {
			u.Fatal(err)
		}
		u.must(u.Do(string(text), "root", site, "install -D -m 644 /dev/stdin "+folder+"/"+name+".lua"))
	}
	// Only the commands read this line, so the daemons need no restart.
	u.root(site, "ln -s "+prefix+" /usr/lib/jobrace; echo CliFilterPlugins=lua >>"+slurmConf)
	u.Cleanup(func() {
		u.Do("", "root", site, "sed -i /^CliFilterPlugins=lua/d "+slurmConf+
			"; rm -r /etc/slurm/cli_filter.lua /usr/share/jobrace /usr/lib/jobrace")
	})
}

func TestTwinsThroughTheSitesPlugin(t *testing.T) {
	sites := *slurmTwins
	// Without a federation file the plugin does nothing, so this is plain Slurm.
	sites.unraced = "unset JOBRACE_CONFIG\n"
	runTwins(t, map[string]twin{"the real sbatch": {
		sites: &sites,
		arrange: func(u *user) {
			u.addCliFilter("alpha")
			u.addCliFilter("beta")
		},
		// There she has a federation file too, by which a sibling would race back.
		onPeer: "mkdir -p .config/jobrace; echo 'clusters: {beta: {scheduler: slurm}, " +
			"alpha: {scheduler: slurm, ssh: alpha}}' >.config/jobrace/federation.yaml",
		files: bashJob(`printf '[%s]' "$@" "$(greet)" "$(umask)" "$(ulimit -n)" >first`),
		commands: `greet() { echo hello; }; export -f greet; umask 027; ulimit -Sn 300
id=$(PATH=/usr/bin /usr/bin/sbatch --parsable job.sh 'a b' '' "it's")
printf '#!/bin/sh\ncat first >second; exit 7\n' | /usr/bin/sbatch --quiet --wait --dependency=afterok:$id
echo $?; cat second`,
		travels: 2, want: "7\n[a b][][it's][hello][0027][300]",
		check: func(u *user) {
			if races := u.statuses(); len(races) != 2 {
				u.Errorf("two jobs made the races %v", races)
			}
			if state := u.on("beta", "ls -A ~/.local/state/jobrace 2>/dev/null; true"); state != "" {
				u.Errorf("beta has raced a sibling: %s", state)
			}
		},
	}})
}

func TestTheSitesPluginRacesAJobOnceAndFailsNone(t *testing.T) {
	for _, site := range []string{"alpha", "zeta"} {
		t.Run(site, func(t *testing.T) {
			u := newUserOn(t, site, "clusters:\n  "+site+": {scheduler: slurm}\n")
			u.addCliFilter(site)
			u.admin("busy", site)
			expectRaces := func(command string, want int) {
				t.Helper()
				r := u.try(command + " --parsable job.sh")
				id := strings.TrimSpace(r.Stdout)
				if r.Status != 0 || u.try("/usr/bin/squeue -h -o %i; /usr/bin/scancel --me").Stdout != id+"\n" {
					t.Errorf("%s did not queue one job: %s", command, r)
				}
				races := slices.DeleteFunc(u.statuses(), func(s status) bool { return s.ID != id })
				if len(races) != want {
					t.Errorf("%s made %d races, want %d: %s", command, len(races), want, r)
				}
			}
			expectRaces("PATH=/nowhere /usr/bin/sbatch", 1)
			expectRaces("sbatch", 1)
			expectRaces("sbatch --no-race", 0)
			expectRaces("/usr/bin/sbatch --no-race", 0)
			expectRaces("ulimit -n 30; /usr/bin/sbatch --no-race", 0)
			expectRaces("JOBRACE=off /usr/bin/sbatch", 0)
			expectRaces("JOBRACE=nosuch /usr/bin/sbatch", 0)
			expectRaces("JOBRACE_CONFIG=/etc/passwd /usr/bin/sbatch", 0)
			expectRaces("XDG_STATE_HOME=/proc/none /usr/bin/sbatch", 0)
			u.write("away.yaml", "home: beta\nclusters:\n  beta: {scheduler: slurm, ssh: beta}\n")
			expectRaces("JOBRACE_CONFIG=away.yaml /usr/bin/sbatch", 0)
			expectRaces("mkdir jobrace; cp $JOBRACE_CONFIG jobrace; "+
				"JOBRACE_CONFIG= XDG_CONFIG_HOME=$PWD /usr/bin/sbatch", 1)
			refused := "/usr/bin/sbatch --partition=nosuch job.sh"
			if got, want := u.try(refused), u.try("JOBRACE=off "+refused); got != want || got.Status == 0 {
				t.Errorf("a refusal is %s, want %s", got, want)
			}
			u.run(`/usr/bin/sbatch --wait job.sh >id & until [ -s id ]; do sleep 0.1; done; kill $!
while pgrep -f 'jobrace-shim cli-filte[r]|sbatch --wai[t] job.sh$'; do sleep 0.1; done; /usr/bin/scancel --me`)

			u.wrap(site, "sbatch", `$real "$@" 40<&-; exit`)
			expectRaces("sbatch", 1)
			expectRaces("sbatch --no-race", 0)
			expectRaces("/usr/local/bin/sbatch", 1)

			const shim = "/usr/lib/jobrace/libexec/jobrace/jobrace-shim"
			u.root(site, "rm /usr/lib/jobrace; printf '#!/bin/sh\\nkill -SEGV $$' | install -D /dev/stdin "+shim)
			expectRaces("/usr/bin/sbatch", 0)
			u.root(site, "rm "+shim)
			expectRaces("/usr/bin/sbatch", 0)
			u.expect("find /tmp -maxdepth 1 -name 'lua_*'", "")
		})
	}
}

func TestASiteLimitsAndForbidsRacing(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	manual, err := os.ReadFile("../../docs/admins.md")
	if err != nil {
		t.Fatal(err)
	}
	_, jobSubmit, _ := strings.Cut(string(manual), "```lua\n-- job_submit.lua")
	jobSubmit, _, _ = strings.Cut(jobSubmit, "```")
	u.must(u.Do(jobSubmit, "root", "alpha", "cat >/etc/slurm/job_submit.lua"))
	u.Cleanup(func() { u.Do("", "root", "alpha", "rm /etc/slurm/job_submit.lua") })
	u.reconfigure("alpha", `$a JobSubmitPlugins=lua`)
	u.addCliFilter("beta")
	set := func(script string) { u.root("beta", shell.Join("sed", "-i", script, "/etc/slurm/cli_filter.lua")) }
	u.admin("busy", "alpha", "beta")

	set(`s/guest_options = {}/guest_options = { nice = "500" }/`)
	id := u.sbatch("job.sh")
	guest := u.awaitSibling(id, "beta", "pending", "").JobID
	nice := func(id string) string { return strings.TrimSpace(u.on("beta", "squeue -h -O Nice -j "+id)) }
	got, own := nice(guest), nice("$(sbatch --parsable --output=/dev/null --wrap true)")
	if got != "500" || own != "0" {
		t.Errorf("a sibling has the nice value %s, and a job of the site's own %s", got, own)
	}

	u.admin("free", "beta")
	u.awaitSibling(id, "beta", "cancelled", "would not park its job")
	u.expectRefusal("sbatch --race=beta job.sh", "jobs do not leave this site")

	set("s/takes_guests = true/takes_guests = false/")
	u.awaitSibling(u.sbatch("job.sh"), "beta", "skipped", "this site takes no jobs from jobrace")
	u.on("beta", "sbatch --output=/dev/null --wrap true")
	u.admin("free", "alpha")
	u.awaitState(id, "completed")
	u.expectRuns(id, "alpha")
}
