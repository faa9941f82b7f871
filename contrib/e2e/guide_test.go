//go:build testbed

package e2e

import (
	"testing"

	"jobrace/contrib/readme"
)

// newcomer gives the user a new account on each site.
func (u *user) newcomer(sites ...string) {
	for _, site := range sites {
		u.newHome(site, "guide")
	}
}

// withTarball opens a terminal that knows nothing of jobrace, in a ~ that holds the tarball.
func (u *user) withTarball(tarball string) *reader {
	u.on(u.site, "cp "+u.download(tarball)+" ~")
	u.Cleanup(func() {
		if u.Failed() {
			u.Log(u.Do("", "on", u.site, "tail -n 60 ~/.local/state/jobrace/*/agent.log").Stdout)
		}
		u.Do("", "on", u.site, "~/jobrace/bin/jobrace agent stop")
	})
	return u.newReader("")
}

func TestTheGuidesFirstRace(t *testing.T) {
	tarball := packageFile(t, "*.tar.gz")
	t.Run("from the tarball", func(t *testing.T) {
		u := newUser(t, "")
		u.newcomer("alpha", "beta", "gamma")
		u.admin("busy", "alpha", "beta", "gamma")
		u.prolong("beta", "45")
		r := u.withTarball(tarball)
		r.follow(readme.Guide(t, "first-race.md"),
			cue{at: "jobrace init", during: r.agree},
			cue{at: "jobrace status"},
			cue{at: "jobrace status", before: func() { u.admin("free", "beta") }},
			cue{at: "jobrace watch", during: u.release},
		)
		r.do("test -s ~/jobrace/share/doc/jobrace/docs/guide/first-race.md")
	})
}

func TestTheGuidesLaptop(t *testing.T) {
	tarball := packageFile(t, "*.tar.gz")
	t.Run("from the tarball", func(t *testing.T) {
		u := newUserOn(t, "laptop", "")
		u.newcomer("laptop", "alpha", "beta")
		logins := u.guard("beta")
		u.configureSSH("Host beta\n  Port 2222\n")
		u.admin("busy", "alpha")
		u.prolong("beta", "45")
		r := u.withTarball(tarball)
		logIn := func() { r.passSecondFactor("beta") }
		r.follow(readme.Guide(t, "first-race.md#Install it"))
		r.follow(readme.Guide(t, "laptop.md"),
			cue{at: "jobrace init", during: func() { logIn(); r.agree() }},
			// The job ends while the connection is gone, as after a sleep.
			cue{at: "jobrace login", before: func() { r.do("jobrace logout"); u.release() }, during: logIn},
		)
		if logins() != 2 {
			t.Errorf("%d logins, want the two that the guide shows", logins())
		}
	})
}

// followTrainingRun needs the software of the kind conda. Beta has nothing of the user's.
func followTrainingRun(u *user) {
	t := u.T
	u.newcomer("alpha", "beta")
	u.underlay("guide")
	u.furnish("alpha", "guide")
	u.furnish("beta", "guide")
	u.admin("busy", "alpha")
	u.run("jobrace init --force --yes beta")
	u.newReader(u.environment()).follow(readme.Guide(t, "training.md"), cue{at: "cat slurm-", varies: true})
	u.expect("cat ~/model/slurm-*.out | grep -c 'after epoch 0$'", "1\n")
}

func TestTheGuidesSweep(t *testing.T) {
	u := newUser(t, threeSites)
	u.newcomer("alpha", "beta", "gamma")
	for _, site := range []string{"alpha", "beta", "gamma"} {
		u.prolong(site, "30")
	}
	u.newReader(u.environment()).follow(readme.Guide(t, "sweeps.md"), cue{at: "jobrace watch", before: u.release})
}

func TestTheGuidesCondorJobs(t *testing.T) {
	u := newPoolUser(t, "delta", "")
	u.newcomer("delta", "epsilon", "gamma")
	u.admin("busy", "delta", "gamma")
	u.prolong("epsilon", "45")
	r := u.newReader("PATH=" + prefix + "/bin:$PATH; ")
	u.Cleanup(func() { u.Do("", "on", u.site, prefix+"/bin/jobrace agent stop") })
	r.follow(readme.Guide(t, "htcondor.md"),
		cue{at: "jobrace init", during: r.agree},
		cue{at: "condor_wait", before: u.release},
	)
}
