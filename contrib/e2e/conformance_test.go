//go:build testbed

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobrace/shared/backend"
	"jobrace/shared/backend/backendtest"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// onSite is a transport into a testbed site.
type onSite struct {
	remote.Transport
	program, site string
}

func (o onSite) Start(ctx context.Context, command string) (remote.Process, error) {
	return o.Transport.Start(ctx, "exec "+shell.Join(o.program, "on", o.site, command))
}

func TestSlurmBackendConforms(t *testing.T) {
	u := newUser(t, "")
	u.reconfigure("alpha", "$aJobAcctGatherType=jobacct_gather/linux")
	u.checkConformance("slurm",
		"Trying", "TryingParking", "Measuring", "Entering", "Listing", "Spreading", "Mailing")
}

// checkConformance runs the backends' suite on the user's site, with the cases of those optional interfaces.
func (u *user) checkConformance(scheduler string, offers ...string) {
	program, err := filepath.Abs("../testbed/testbed")
	if err != nil {
		u.Fatal(err)
	}
	pool := remote.NewPool(onSite{remote.Local(append(os.Environ(), "TESTBED="+u.Label)), program, u.site})
	defer pool.Close()
	backendtest.Suite{
		Program: filepath.Join(u.Share, "jobrace/libexec/jobrace", backend.ProgramPrefix+scheduler),
		Cluster: backend.Cluster{Name: u.site, Spool: strings.TrimSpace(u.run("pwd")), Runner: pool},
		Congest: func(*testing.T) func() {
			u.admin("busy", u.site)
			return func() { u.admin("free", u.site) }
		},
		Offers: offers,
		QueueOwn: func(t *testing.T, wanted backendtest.OwnJob) job.Job {
			inCase := *u
			inCase.T = t
			if scheduler == job.HTCondor {
				return inCase.ownCondorJob(wanted)
			}
			return inCase.ownSlurmJob(wanted)
		},
		MailTo: func(address string) (subjects []string) {
			for line := range strings.Lines(u.Do("", "root", u.site, "cat /var/log/slurm/mail.log").Stdout) {
				if strings.HasSuffix(line, address+"\n") {
					subjects = append(subjects, line)
				}
			}
			return subjects
		},
	}.Run(u.T)
}

func (u *user) ownSlurmJob(wanted backendtest.OwnJob) job.Job {
	words := []string{"--parsable", "--chdir=" + wanted.Dir, "--wrap=./own.sh $SLURM_ARRAY_TASK_ID"}
	if wanted.Tasks > 0 {
		words = append(words, fmt.Sprint("--array=0-", wanted.Tasks-1))
	}
	if wanted.After != "" {
		words = append(words, "--dependency=afterok:"+wanted.After)
	}
	if wanted.MailTo != "" {
		words = append(words, "--mail-type=END", "--mail-user="+wanted.MailTo)
	}
	return job.Job{
		ID: strings.TrimSpace(u.on(u.site, "sbatch "+shell.Join(words...))), Name: "wrap", Dialect: job.Slurm,
		Components: []job.Component{{Options: sbatch.ParseArgs(words).Components[0]}},
	}
}

func (u *user) ownCondorJob(wanted backendtest.OwnJob) job.Job {
	if wanted.After != "" {
		return job.Job{}
	}
	reply := u.on(u.site, fmt.Sprintf(
		"cd %s && condor_submit -terse executable=own.sh 'arguments=$(Process)' -queue %d",
		shell.Quote(wanted.Dir), wanted.Tasks))
	cluster, _, _ := strings.Cut(reply, ".")
	return job.Job{ID: cluster, Dialect: job.HTCondor, Components: []job.Component{{}}}
}
