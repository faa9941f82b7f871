//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestALaptopsArrayRunsEachTaskOnceThoughTheLinkIsCut(t *testing.T) {
	u := newUserOn(t, "laptop", strings.Replace(threeSites, "slurm}", "slurm, ssh: alpha}", 1))
	u.patience *= 2
	u.writeTask("echo begins $SLURM_ARRAY_TASK_ID\n" + u.awaitRelease() +
		"echo $SLURM_ARRAY_TASK_ID | tee result.$SLURM_ARRAY_TASK_ID >>all.csv; sleep 1; echo ends")
	id := u.sbatch("--array=1-96 --open-mode=append task.sh")
	whole := u.sbatch("--race=alpha -d afterok:" + id + " -o whole " +
		"--wrap 'cat result.* | wc -l; sort -u all.csv | wc -l'")
	each := u.sbatch("--race=alpha -d aftercorr:" + id + " --array=1,96 -o next.%a " +
		"--wrap 'cat result.$SLURM_ARRAY_TASK_ID'")
	u.awaitBegun(id, 8, "alpha", "beta", "gamma")
	u.awaitOutput("squeue -h -t R -o %i -j "+id+" | wc -l; cat slurm-"+id+"_1.out", "24\nbegins 1\n")

	u.admin("cut", "laptop")
	u.release()
	u.awaitBegun(id, 17, "alpha")
	u.admin("mend", "laptop")

	s := u.awaitState(id, "completed")
	u.expectEachOnce(id, "1-96", "alpha", "beta", "gamma")
	var want string
	for i := 1; i <= 96; i++ {
		want += fmt.Sprintf("begins %d\nends\n%[1]d\n%[1]d\n", i)
	}
	u.expect("for i in {1..96}; do cat slurm-"+id+"_$i.out result.$i; grep -x $i all.csv; done", want)
	for site, tasks := range u.begun(id) {
		if t.Log(site, "ran", len(tasks)); s.on(site).Tasks.Ended != len(tasks) {
			t.Errorf("%s ran %d tasks: %+v", site, len(tasks), s)
		}
	}
	u.awaitState(whole, "completed")
	u.awaitState(each, "completed")
	u.expect("cat whole next.1 next.96", "96\n96\n1\n96\n")
	u.awaitOutput("sacct -nXP -o State -j "+id+" | uniq -c | xargs", "96 COMPLETED\n")
	u.awaitSettled()
	u.on("alpha", "! find .jobrace/attempts -path '*.home*' -newer "+u.shared("federation.yaml")+" | grep .")
}

func TestALaptopCatchesUpWithJobsThatTheirSchedulersHaveForgotten(t *testing.T) {
	u := newUserOn(t, "laptop", "head_start: 0s\nclusters:\n  gamma: {scheduler: slurm, ssh: gamma}\n"+
		"  zeta: {scheduler: slurm, ssh: zeta, max_queued: 2}\n")
	u.patience *= 2
	u.reconfigure("gamma", "$aMinJobAge=2")
	u.reconfigure("zeta", "$aMinJobAge=2")
	u.writeTask(u.awaitRelease() + "echo $SLURM_ARRAY_TASK_ID | tee result.$SLURM_ARRAY_TASK_ID; sleep 3\n" +
		"((SLURM_ARRAY_TASK_ID != 3)) || exit 4")
	id := u.sbatch("-c 4 --array=1-9 task.sh")
	u.awaitBegun(id, 2, "gamma", "zeta")
	u.run("scancel " + id + "_5")
	single := u.sbatch("--race=gamma -o single --wrap 'echo made | tee made; exit 5'")
	child := u.sbatch("--race=zeta -d afternotok:" + single + " -o child --wrap 'cat made'")
	u.run("jobrace agent stop")
	u.on("zeta", "squeue -h -t R -o %i >"+u.shared("siblings"))

	u.release()
	u.await("both to forget", func() bool {
		return u.on("gamma", "squeue -hr -t all -o %i | grep -cx -e "+single+" -e '"+id+"_[1-4]'; :") == "0\n" &&
			u.on("zeta", "squeue -h -t all -o %i | grep -cxF -f "+u.shared("siblings")+"; :") == "0\n"
	})

	s := u.awaitState(id, "failed")
	if s.Tasks.Failed != "3" || s.Tasks.Cancelled != "5" || s.Tasks.Completed != 7 || *s.ExitCode != 4 {
		t.Errorf("%+v", s)
	}
	u.expectEachOnce(id, "1-4,6-9", "gamma", "zeta")
	u.expect("cat slurm-"+id+"_?.out result.? | xargs", "1 2 3 4 6 7 8 9 1 2 3 4 6 7 8 9\n")
	if s := u.awaitState(single, "failed"); *s.ExitCode != 5 || s.Winner != "gamma" {
		t.Errorf("%+v", s)
	}
	u.awaitState(child, "completed")
	u.expect("cat single child", "made\nmade\n")
}

func TestALaptopsJobThatCannotRaceRunsAtHome(t *testing.T) {
	u := newUserOn(t, "laptop", strings.Replace(alphaAndBeta, "slurm}", "slurm, ssh: alpha, poll: 2s}", 1))
	u.wrap("alpha", "sbatch", `[[ $1 != --site=* ]] || { export SITE=${1#*=}; shift; }; exec $real "$@"`)
	u.write("own.sh", "#!/bin/bash\n#SBATCH -o ../"+u.name+".%j\n"+
		"basename $(scontrol show job $SLURM_JOB_ID | sed -n 's/.*Command=//p') | tee own\n")
	u.write("leg.sh", "#!/bin/bash\necho $1 >>legs; (($1 < 3)) || "+u.awaitRelease()+
		"(($1 == 3)) || sbatch $0 $(($1 + 1)); (($1 < 3)) || echo last >last\n")
	own, leg := u.sbatch("own.sh"), u.sbatch("leg.sh 1")
	array := u.sbatch("--nodelist=n1 --array=1-3 -o task.%a --wrap 'echo $SLURMD_NODENAME; sleep 600'")

	u.write("site.sh", "#!/bin/bash\necho $SITE $1 $GIVEN | tee site; exit 3\n")
	r := u.try("GIVEN=c sbatch --site=a --parsable --wait site.sh 'b b'")
	if r.Status != 3 || r.Stderr != "" {
		t.Error(r)
	}
	u.expect("cat site slurm-"+strings.TrimSpace(r.Stdout)+".out", "a b b c\na b b c\n")
	u.expect("sbatch --site=d -QW -o fed <<<$'#!/bin/sh\\necho $SITE'; cat fed", "d\n")
	u.expectRefusal("sbatch --nonsense job.sh", "unrecognized option")

	u.awaitState(own, "completed")
	u.expect("cat own ../"+u.name+"."+own, "own.sh\nown.sh\n")
	u.awaitOutput("cat task.?", "n1\nn1\nn1\n")
	u.run("scancel " + array)
	u.awaitState(array, "cancelled")
	u.expect("grep -l CANCELLED task.? | wc -l", "3\n")

	u.awaitState(leg, "completed")
	u.release()
	u.awaitOutput("cat legs last", "1\n2\n3\nlast\n")
	u.awaitSettled()
}

func TestInitOnALaptopMapsScratch(t *testing.T) {
	u := newUserOn(t, "laptop", "")
	for _, site := range []string{"laptop", "alpha", "beta"} {
		scratch := "/srv/" + u.name + "-" + site
		u.root(site, "install -d -o ada "+scratch+"; echo export SCRATCH="+scratch+" >/etc/profile.d/scratch.sh")
		u.Cleanup(func() { u.Do("", "root", site, "rm -r /etc/profile.d/scratch.sh "+scratch) })
		if site != "laptop" {
			u.on(site, "echo corpus >$SCRATCH/data")
		}
	}
	u.run("jobrace init --force --yes alpha beta; mkdir $SCRATCH/run; echo input >$SCRATCH/run/in")
	for _, site := range []string{"alpha", "beta"} {
		u.expect("cd $SCRATCH/run; sbatch -QW --race="+site+" -o out "+
			"--wrap 'cat /srv/"+u.name+"-alpha/data $SCRATCH/run/in; hostname >where'; cat out where",
			"corpus\ninput\n"+site+"\n")
	}
}
