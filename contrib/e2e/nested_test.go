//go:build testbed

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// training does one leg of five. A leg's last line comes after its sbatch, and the next leg depends on it.
const training = `#!/bin/bash
#SBATCH --output=leg.log --open-mode=append
export LEG=$((LEG + 1))
if [ -z "$ALONE" ]; then
  echo "$LEG $(hostname) $SLURM_JOB_ID" >>%[1]s
  until [ -e %[2]s$LEG ]; do sleep 0.2; done
fi
{ cat checkpoint notes; echo "$LEG $RATE $1"; } | sha256sum >checkpoint.new
mv checkpoint.new checkpoint
((LEG == 5)) || sbatch --parsable "$0" "$1+" >>ids
echo "leg $LEG is done" >>notes
`

// awaitCall waits until a job of the user's project has left a request on a peer.
func (u *user) awaitCall(site string) {
	u.Helper()
	look := "grep -qs " + u.name + " .jobrace/attempts/*/calls/*/request"
	u.await("a call of sbatch", func() bool { return u.Do("", "on", site, look).Status == 0 })
}

func TestATrainingRunThatResubmitsItselfRacesEveryLeg(t *testing.T) {
	u := newUser(t, strings.Replace(threeSites, "slurm}", "slurm, poll: 5s}", 1))
	u.patience *= 2
	const start = "echo 0 >checkpoint; : >notes; RATE=0.1 sbatch -Q ../train.sh x"
	u.write("train.sh", fmt.Sprintf(training, u.shared("legs"), u.shared("go")))
	u.run("mkdir alone raced; cd alone; export ALONE=1 JOBRACE=off; " + start)
	u.await("the run at home alone", func() bool { return strings.Contains(u.try("cat alone/notes").Stdout, "leg 5") })

	sites := []string{"beta", "gamma", "alpha", "beta", "gamma"}
	only := func(site string) {
		isIt := func(other string) bool { return other == site }
		u.admin(slices.DeleteFunc([]string{"busy", "alpha", "beta", "gamma"}, isIt)...)
		u.admin("free", site)
	}
	only(sites[0])
	u.run("cd raced; " + start)
	var ids []string
	for i, site := range sites {
		var leg []string
		u.await(fmt.Sprint("leg ", i+1), func() bool {
			leg = strings.Fields(u.sharedFile("legs"))
			return len(leg) > 3*i+2
		})
		if ids = append(ids, leg[3*i+2]); leg[3*i] != fmt.Sprint(i+1) || leg[3*i+1] != site {
			t.Fatalf("the legs are %q, want them on %v", leg, sites)
		}
		only(sites[min(i+1, 4)])
		proceed := func() { u.on("alpha", fmt.Sprint("touch ", u.shared("go"), i+1)) }
		switch i {
		case 0:
			// The leg calls sbatch with no agent to hear it.
			u.awaitState(ids[i], "running")
			u.killAgent()
			proceed()
			u.awaitCall(site)
			u.run("jobrace agent start")
		case 3:
			// The agent dies when home has the job, and has not said so yet.
			u.wrap("alpha", "sbatch", `id=$($real "$@"); touch `+u.shared("queued")+"\n"+u.awaitRelease()+`echo "$id"`)
			proceed()
			u.await("the submission", func() bool { return u.try("ls "+u.shared("queued")).Status == 0 })
			u.killAgent()
			u.run("jobrace agent start")
			u.release()
		default:
			proceed()
		}
	}
	u.awaitState(ids[4], "completed")
	u.expect("cd raced; cat checkpoint notes leg.log", u.run("cd alone; cat checkpoint notes leg.log"))
	u.expect("cd raced; cat ids; ls", strings.Join(ids[1:], "\n")+"\n"+u.run("ls alone"))
	u.expect("/usr/bin/squeue -h -t all -o '%i %Z' | grep -c $PWD/raced", "5\n")
}

func TestTwinsThatSubmitJobs(t *testing.T) {
	const childrenToo = "[[ $(type -t sbatch) != function ]] || export JOBRACE=off\n"
	const child = `#!/bin/bash
echo "$SLURM_JOB_NAME $* in $PWD: $LIST, $OUT, ${GONE-unset}, $KEPT, $(umask), $(ulimit -Sn), $(tool), $(<$TOP/data)"
`
	runTwins(t, map[string]twin{
		// Only home has the partition gpu. With no race, only a dependency makes a child sure to see the last line.
		"every way to call sbatch": {
			files: bashJob(`export LIST=$'a,b\n"c"' OUT=$PWD/out PATH=$PWD/bin:$PATH TOP=$PWD; unset GONE; umask 027
echo early >data; mkdir sub; cd sub
sbatch -Q -p gpu -o input <<E
#!/bin/sh
echo \$SLURM_JOB_NAME $OUT \$LIST
E
python3 -c 'import subprocess; subprocess.run(["sbatch", "-o", "wrap", "--export=A=1", "--wrap", "echo $A$LIST"])'
id=$(/usr/bin/sbatch --parsable -o never -d afternotok:$SLURM_JOB_ID ../child.sh); scancel $id
sbatch --partition=nowhere ../child.sh; echo $?; sbatch missing.sh; echo $?
sbatch -p gpu ${JOBRACE:+-d afterok:$SLURM_JOB_ID} -o file.%j ../child.sh "$OUT" 'x y'
echo late >../data`, "child.sh", child, "bin/tool", "#!/bin/sh\necho mine\n"),
			commands: childrenToo + "ulimit -Sn 777; GONE=1 KEPT=2 sbatch -Q -o log job.sh; finish; " +
				`sed "s|$PWD||g" sub/file.* sub/input sub/wrap`,
			travels: 2,
			want: "child.sh /out x y in /sub: a,b\n\"c\", /out, unset, 2, 0027, 777, mine, late\n" +
				"sbatch /out a,b \"c\"\n1\n",
		},
		"a task whose child waits for it": {
			files: bashJob("echo $SLURM_ARRAY_TASK_ID >n; sbatch -Q -o out -d afterok:$SLURM_JOB_ID child.sh",
				"child.sh", "#!/bin/sh\ncat n; echo $SLURM_ARRAY_TASK_ID\n"),
			commands: childrenToo + "sbatch -Q -o log --array=7 job.sh; finish; cat log out",
			travels:  2, want: "7\n7\n",
		},
		"a job that goes on beside its children, unseen by any reading": {
			files: bashJob(`submit=$(echo hctabs | rev); echo 1 >a
[ -z "$JOBRACE_SIBLING" ] || env /usr/bin/$submit --wrap true 2>&1 | grep -q 'by name' || echo the peer took a job
$submit -Q --wa$(echo it) -o /dev/null --wrap 'cat a a >b; exit 3'; echo $? $(<b)
echo 2 >a; $submit -Q -o c --wrap 'cat a; ` + signal("child") + `'
` + awaitSignal("child")),
			commands: childrenToo + "sbatch -Q -o log job.sh; finish; cat log c",
			travels:  3, want: "3 1 1\n2\n",
		},
	})
}

func TestACallOutlivesItsJobAndSteersNothingAtHome(t *testing.T) {
	u := newUser(t, strings.Replace(alphaAndBeta, "ssh: beta", `ssh: beta, after_fetch: 'echo "[$STEER]" >>hooks'`, 1)+
		"  box: {scheduler: host, ssh: laptop}\n")
	u.admin("busy", "alpha")
	u.wrap("alpha", "sbatch", `echo "[$STEER]$(type -t f)" >>`+u.shared("seen")+`; exec $real "$@"`)
	u.write("parent.sh", "#!/bin/bash\n"+u.noteRun()+u.awaitRelease()+`echo written >data; f() { echo $STEER; }
export -f f; export STEER=peer SBATCH_JOB_NAME=child; sbatch --race=beta -o out child.sh`)
	u.write("child.sh", "#!/bin/bash\necho $SLURM_JOB_NAME $(f) $(<data)")
	parent := u.sbatch("-o log parent.sh")
	u.awaitSibling(parent, "box", "skipped", "calls sbatch, which only a job on a Slurm cluster")
	sibling := u.awaitState(parent, "running").on("beta").JobID
	u.killAgent()
	u.release()
	u.awaitCall("beta")
	u.on("beta", "scancel "+sibling)
	u.awaitEmpty("beta")
	reason := u.awaitState(parent, "cancelled").Reason
	if !strings.Contains(reason, "carried out: Submitted batch job") {
		t.Errorf("the user is told %q", reason)
	}
	statuses := u.statuses()
	if len(statuses) != 2 {
		t.Fatalf("the races are %+v", statuses)
	}
	for _, s := range statuses {
		if s.ID != parent {
			u.awaitState(s.ID, "completed")
		}
	}
	u.expect("cat out hooks "+u.shared("seen"), "child peer written\n[]\n[]\n[]\n[]\n")
}
