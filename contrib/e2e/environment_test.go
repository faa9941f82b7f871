//go:build testbed

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestASecretIsFoundNowhereOnThePeer(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.write("job.sh", "#!/bin/bash\nenv >variables; "+u.noteRun()+u.awaitRelease())
	variables := "MY_API_TOKEN=secret-" + u.name + " HEADER=bearer:secret-" + u.name + " LR=plain-" + u.name
	id := strings.TrimSpace(u.run(variables + " sbatch --parsable --race=beta job.sh"))
	u.await("the job", func() bool { return len(u.runs(id)) > 0 })
	// The brackets keep the search from finding itself.
	search := func(prefix, places string) string {
		return u.root("beta", "grep -rlsD skip -e '"+prefix+"[-]"+u.name+"' "+places+"; true")
	}
	everywhere := "/u /tmp /run /dev/shm /var/lib/slurm /var/log /proc/[0-9]*/{environ,cmdline}"
	if found := search("secret", everywhere); found != "" {
		t.Errorf("the secret is in %s", found)
	}
	found := search("plain", everywhere)
	if !strings.Contains(found, "/variables") || strings.Contains(found, "cmdline") {
		t.Errorf("the user's variable is in %s", found)
	}
	u.expect(variables+" jobrace explain job.sh | grep -c 'like secrets.*MY_API_TOKEN'", "1\n")
}

func TestEveryFormOfExportGivesAPeerWhatItGivesHome(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	show := `echo "A=${A-none} B=${B-none} C=${C-none} KEY=${MY_KEY-none}"`
	u.write("job.sh", "#!/bin/bash\n"+show+"\nsrun /bin/bash -c '"+show+"'\n")
	u.write("directive.sh", "#!/bin/bash\n#SBATCH --export=B,C=3\n"+show+"\n")
	forms := []string{
		"sbatch job.sh",
		"sbatch --export=ALL job.sh",
		"sbatch --export=NONE job.sh",
		"sbatch --export=NIL job.sh",
		"sbatch --export=A job.sh",
		`sbatch "--export=A=x y,B,C=" job.sh`,
		`sbatch "--export=C='a,b'" job.sh`,
		"sbatch --export=ALL,C=3,A=9 job.sh",
		"MY_KEY=named sbatch --export=ALL,MY_KEY job.sh",
		"SBATCH_EXPORT=B sbatch job.sh",
		"sbatch directive.sh",
	}
	submit := "export A=1 B='two\nlines $HOME' SBATCH_MEM_PER_NODE=10\n"
	for _, form := range forms {
		submit += "JOBRACE=off " + form + "\nJOBRACE=beta " + form + "\n"
	}
	ids := strings.Fields(strings.ReplaceAll(u.run(submit), "Submitted batch job", ""))
	u.awaitEmpty("alpha")
	for i, form := range forms {
		atHome, onPeer := u.run("cat slurm-"+ids[2*i]+".out"), u.run("cat slurm-"+ids[2*i+1]+".out")
		if atHome != onPeer || !strings.HasPrefix(atHome, "A=") {
			t.Errorf("%s:\nat home %q\non beta %q", form, atHome, onPeer)
		}
	}
}

func TestNothingOfJobracesIsOpenToOtherUsers(t *testing.T) {
	u := newUser(t, "")
	spool := "/tmp/" + u.name
	u.configure(withBeta("spool: " + spool))
	u.on("beta", "mkdir -m 755 "+spool)
	u.admin("busy", "alpha")
	listening := u.root("alpha", "ss -Hlntu") + u.root("beta", "ss -Hlntu")
	// A folder outside ~ is mirrored into the spool.
	id := strings.TrimSpace(u.run("umask 0; mkdir " + spool + "-work; cd " + spool + "-work; " +
		"sbatch --parsable --wrap '" + u.noteRun() + u.awaitRelease() + "'"))
	u.awaitRuns(id, 1)
	const readable = "setpriv --reuid nobody --regid nogroup --clear-groups find %s " +
		"! -type l '(' -readable -o -writable ')' 2>/dev/null; :"
	u.expectEqual("what others reach at home",
		u.root("alpha", fmt.Sprintf(readable, "/tmp/jobrace-* ~ada/."+u.name+"/jobrace")), "")
	u.expectEqual("what others reach on the peer",
		u.root("beta", fmt.Sprintf(readable, spool+" -mindepth 1 ! -empty")), "")
	u.expectEqual("sockets without a file",
		u.root("alpha", "ss -Hlxp | grep jobrace | grep -v ' /tmp/jobrace-'; :"), "")
	u.expectEqual("the open ports", u.root("alpha", "ss -Hlntu")+u.root("beta", "ss -Hlntu"), listening)
	u.release()
	u.awaitState(id, "completed")
}
