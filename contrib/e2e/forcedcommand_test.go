//go:build testbed

package e2e

import (
	"strings"
	"testing"

	"jobrace/shared/shell"
)

// addForcedKey gives ada the key ~/.ssh/robot, for which a peer runs the script that the returned function sets.
func (u *user) addForcedKey(peer string) (force func(script string)) {
	key := u.on(u.site, "ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/robot; cat ~/.ssh/robot.pub")
	line := `restrict,command="bash ` + u.shared("forced") + `" ` + key
	u.on(peer, "cp -p ~/.ssh/authorized_keys{,.saved}; printf %s "+shell.Quote(line)+" >>~/.ssh/authorized_keys")
	u.Cleanup(func() {
		u.Do("", "on", u.site, "rm ~/.ssh/robot{,.pub}")
		u.Do("", "on", peer, "mv ~/.ssh/authorized_keys{.saved,}")
	})
	return func(script string) { u.must(u.Do(script, "on", u.site, "cat >"+u.shared("forced"))) }
}

func TestAKeyWithAForcedCommandIsRecognised(t *testing.T) {
	const (
		robot   = "Host beta\n  IdentitiesOnly yes\n  IdentityFile ~/.ssh/robot\n"
		noShell = "no shell, as for a key with a forced command"
		remedy  = "point `ssh` at a host and key that give you a shell"
	)
	u := newUser(t, alphaAndBeta)
	force := u.addForcedKey("beta")
	u.configureSSH(robot)
	allowList := `echo >>` + u.shared("calls") + `
case $SSH_ORIGINAL_COMMAND in
  sbatch* | squeue* | scancel* | scontrol*) $SSH_ORIGINAL_COMMAND ;;
  *) echo "Command rejected by the list: $SSH_ORIGINAL_COMMAND" ;;
esac`
	force(allowList)
	u.expect("ssh beta squeue --noheader && ssh beta bash", "Command rejected by the list: bash\n")

	u.admin("busy", "alpha")
	id := u.sbatch("job.sh")
	reason := u.awaitSibling(id, "beta", "skipped", noShell).Reason
	u.expectMatch(reason, "Command rejected by the list", remedy)
	u.expectMatch(u.run("jobrace status "+id), "forced command")
	u.awaitSibling(u.sbatch("job.sh"), "beta", "skipped", noShell)
	if calls := strings.Count(u.sharedFile("calls"), "\n") - 2; calls > 2 {
		t.Errorf("the agent was refused %d times", calls)
	}
	u.run("jobrace cancel --all")
	u.awaitSettled()
	u.run("jobrace agent stop")

	// A ProxyCommand makes jobrace use the ssh program.
	for _, way := range []string{"", "  ProxyCommand ssh -F /dev/null -W %h:%p beta\n"} {
		u.must(u.Do(robot+way, "on", u.site, "cat >~/.ssh/config"))
		refusals := map[string]string{
			allowList:                     "Command rejected by the list",
			"echo only rsync >&2; exit 1": "only rsync",
			"$SSH_ORIGINAL_COMMAND":       "it said",
			"exit 0":                      "",
		}
		if way == "" {
			refusals["exec /usr/lib/openssh/sftp-server"] = ""
		}
		for script, said := range refusals {
			force(script)
			doctor := u.try("jobrace doctor beta")
			if doctor.Status == 0 {
				t.Errorf("doctor is content with %q: %s", script, doctor)
			}
			u.expectMatch(strings.Join(strings.Fields(doctor.Stdout), " "), noShell, said, remedy)
		}
		force(allowList)
		u.expectRefusal("jobrace login beta", remedy)
	}

	// An agent that has been refused takes the peer in once the key is an ordinary one.
	u.on(u.site, "printf %s "+shell.Quote(robot)+" >~/.ssh/config")
	id = u.sbatch("job.sh")
	u.awaitSibling(id, "beta", "skipped", noShell)
	u.on(u.site, ": >~/.ssh/config")
	id = u.sbatch("job.sh")
	u.awaitState(id, "completed")
	u.expectRuns(id, "beta")
}
