//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

// alpha and beta are members of Slurm's own federation, and gamma is not.
func TestMembersOfSlurmsFederationAreHomeAndPeer(t *testing.T) {
	const pinned = "head_start: 0s\nclusters:\n" +
		"  alpha: {scheduler: slurm, ssh: alpha, options: [--clusters=alpha]}\n" +
		"  gamma: {scheduler: slurm, ssh: gamma}\n"
	u := federationYard.newUser(t, "alpha", strings.Replace(pinned, "options: [--clusters=alpha]", "poll: 1s", 1))
	u.admin("federate", "alpha", "beta")
	u.admin("busy", "alpha", "beta")

	// A job that the federation may start anywhere cannot be parked, so it is left to the federation.
	loose := u.sbatch("-D " + u.shared("") + " job.sh")
	u.awaitSibling(loose, "gamma", "skipped", "--clusters")
	u.admin("free", "beta")
	u.awaitState(loose, "completed")
	u.expectRuns(loose, "beta")

	u.configure(pinned)
	kept, _, _ := strings.Cut(u.run("sbatch --parsable job.sh"), ";")
	u.awaitState(kept, "completed")
	u.expectRuns(kept, "gamma")
	u.awaitSettled()

	// A sibling stays on the member that has its files, though another is idle.
	u.site = "gamma"
	u.configure(strings.Replace(pinned, ", options: [--clusters=alpha]", "", 1))
	u.admin("busy", "gamma")
	id := u.sbatch("job.sh")
	u.expectEqual("its clusters",
		u.on("alpha", "squeue -h -O SiblingsViable: -j "+u.awaitSibling(id, "alpha", "pending", "").JobID), "alpha\n")
	u.admin("free", "alpha")
	u.awaitState(id, "completed")
	u.expectRuns(id, "alpha")
}
