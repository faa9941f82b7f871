//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

func newLaptopUser(t *testing.T) *user {
	federation := strings.Replace(alphaAndBeta, "{scheduler: slurm}", "{scheduler: slurm, ssh: alpha}", 1)
	return newUserOn(t, "laptop", federation)
}

func TestALaptopsLateDependentsFollowThePeersResult(t *testing.T) {
	u := newLaptopUser(t)
	parent := u.sbatch("--race=beta job.sh")
	u.awaitState(parent, "completed")
	dependent := func(kind string) string {
		return u.sbatch("--race=alpha --kill-on-invalid-dep=yes -d " + kind + ":" + parent + " job.sh")
	}
	after, handler := dependent("afterok"), dependent("afternotok")
	u.awaitState(after, "completed")
	u.awaitState(handler, "cancelled")
	u.expect("cat slurm-"+after+".out", "hello from alpha\n")
	u.expectRuns(handler)

	// Home's own sbatch knows nothing of the race.
	u.on("alpha", "sbatch -o /dev/null -d afterok:"+parent+" --wrap 'touch "+u.shared("followed")+"'")
	u.awaitOutput("squeue >/dev/null; ls "+u.shared("")+" | grep followed", "followed\n")
}

func TestALaptopsJobMayNameThingsOfHome(t *testing.T) {
	u := newLaptopUser(t)
	u.root("alpha", "scontrol create reservation Reservation=mine Users=ada Nodes=n2 StartTime=now Duration=10")
	u.Cleanup(func() { u.Do("", "root", "alpha", "scontrol delete Reservation=mine") })
	u.write("job.sh", "#!/bin/bash\necho $SLURM_JOB_RESERVATION $SLURMD_NODENAME >>made\n")
	u.expect("jobrace explain --reservation=mine job.sh | grep -c -e --reservation", "2\n")
	for _, option := range []string{"--reservation=mine", "--nodelist=n1"} {
		s := u.awaitState(u.sbatch(option+" job.sh"), "completed")
		if s.Winner != "alpha" || !strings.Contains(s.on("beta").Reason, "of home") {
			t.Errorf("with %s: %+v", option, s)
		}
	}
	u.expect("cat made", "mine n2\nn1\n")
}

func TestALaptopsLingeringPlaceholdersMakeRoom(t *testing.T) {
	u := newLaptopUser(t)
	u.limitSubmissions(1)
	u.admin("busy", "alpha")
	for range 2 {
		u.awaitState(u.sbatch("-A tight job.sh"), "completed")
	}
}

func TestWhatALaptopsJobWritesOutsideItsFolderReachesTheLaptopAndItsDependents(t *testing.T) {
	u := newLaptopUser(t)
	out := "~/" + u.name + ".out"
	u.write("job.sh", "#!/bin/bash\n"+u.awaitRelease()+"mkdir -p "+out+"; hostname >"+out+"/$SLURM_JOB_ID\n")
	parent := u.sbatch("--race=beta job.sh")
	u.awaitState(parent, "running")
	child := u.sbatch("--race=alpha -d afterok:" + parent + " --wrap 'cat " + out + "/* >~/" + u.name + ".copy'")
	u.release()
	u.awaitState(child, "completed")
	u.expect("cat ~/"+u.name+".copy", "beta\n")
	u.expect("sbatch -QW --race=alpha job.sh; cat "+out+"/*", "beta\nalpha\n")
}
