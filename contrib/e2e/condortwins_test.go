//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

// poolTwins are delta and a peer. The descriptions do not say race = true, for which the real command would warn.
func poolTwins(peer, scheduler string) *twinSites {
	return &twinSites{
		yard: poolYard, home: "delta", peer: peer,
		federation: onDelta + "  " + peer + ": {scheduler: " + scheduler + ", ssh: " + peer + ", %s}\n",
		functions: `finish() { while [[ $(condor_q -af ClusterId) ]]; do sleep 0.5; done; }
condor_submit() { command condor_submit race=true "$@"; }
`,
		unraced: "unset -f condor_submit\n",
		nextID:  `echo $(($(condor_history -af ClusterId | sort -n | tail -n 1) + 1))`,
		ends: `[[ -z $(condor_q -af ClusterId) ]] &&
condor_history -constraint "ClusterId >= $1" -af:j JobStatus ExitBySignal \
  'ExitBySignal ? ExitSignal : ExitCode' | sort -V`,
		occupy: func(u *user) { u.admin("busy", "delta") },
	}
}

var (
	// epsilon's nodes share no files with it, so a job that counts on its folder is carried there.
	toPool  = poolTwins("epsilon", "htcondor")
	toSlurm = poolTwins("gamma", "slurm")
)

// submitEach submits job.sh once for each of the descriptions' ends.
func submitEach(common string, ends ...string) (commands string) {
	for _, end := range ends {
		commands += "condor_submit >/dev/null <<'END'\nexecutable = job.sh\n" + common + "\n" + end + "\nqueue\nEND\n"
	}
	return commands + "finish\n"
}

func TestTwinsOfCarriedJobs(t *testing.T) {
	runTwins(t, map[string]twin{
		"removals, renames, links and a retry": {
			sites: toPool, travels: 1, want: "try\ntry\nsecond\n",
			files: bashJob(`echo try >>tries
if [ ! -e checkpoint ]; then echo 1 >checkpoint; rm RUN.lock; exit 1; fi
mv a b; mv folder moved; rm -rf out; mkdir out empty; echo new >out/part-0; rm c; mkdir c; echo in >c/in
echo second >'odd, "name" *'; ln -s moved/deep latest; chmod +x tool; echo more >>notes; rm -rf "${TMPDIR:?}"/*.tmp`,
				"a", "a\n", "c", "c\n", "RUN.lock", "", "out/part-7", "old\n", "folder/deep/x", "x\n", "tool", "t\n",
				"notes", "notes\n", "kept/1", "1", "kept/2", "2", "kept/3", "3", "kept/4", "4"),
			commands: submitEach("", "max_retries = 1") + "cat tries odd*",
		},
		"a sweep that appends": {
			sites: toPool, travels: 8,
			want: "1\n2\n3\n4\n5\n6\n7\n8\nold\n1\n2\n3\n4\n5\n6\n7\n8\nseed\n",
			files: bashJob(
				`echo $1 >>results.csv
if [ ! -e fresh.csv ]; then (set -C; echo seed >fresh.csv) 2>/dev/null; fi; echo $1 >>fresh.csv`,
				"results.csv", "old\n",
			),
			commands: `condor_submit >/dev/null executable=job.sh 'arguments=$(Item)' -queue in 1 2 3 4 5 6 7 8; finish
for name in *.csv; do sort -o $name $name; done; cat results.csv fresh.csv`,
		},
	})
}

func TestTwinsOfRemaps(t *testing.T) {
	const listed = "transfer_output_files = "
	remaps := func(lines, rules string) string { return lines + "\ntransfer_output_remaps = \"" + rules + "\"" }
	c := twin{
		travels: 6, want: "run.1/a.txt\na.2.txt\nfirst.3\nthen.4/deep/b.txt\nb.5.txt\nlogs/said.6\n",
		files:   bashJob("mkdir -p out/deep; echo a >out/a.txt; echo b >out/deep/b.txt; echo top >top; echo said"),
		prepare: "mkdir logs",
		commands: submitEach("should_transfer_files = YES",
			remaps(listed+"out/a.txt\npreserve_relative_paths = true", "out=run.1"),
			remaps(listed+"out", "out/a.txt=a.2.txt"),
			remaps(listed+"top", "top=first.3; top=second.3"),
			remaps(listed+"out", "out=via.4; via.4=then.4"),
			remaps(listed+"out/", "a.txt=a.5.txt; deep=deep.5; deep/b.txt=b.5.txt"),
			remaps(listed+"top\noutput = said", "top=top.6; said=logs/said.6"),
		) + "ls -U run.1/a.txt a.2.txt first.3 then.4/deep/b.txt b.5.txt logs/said.6",
	}
	runTwins(t, map[string]twin{"on Slurm": c.with(toSlurm), "on a pool": c.with(toPool)})
}

func (c twin) with(sites *twinSites) twin {
	c.sites = sites
	return c
}

func TestTwinsOfSubmitCommands(t *testing.T) {
	// The site's own attributes are not the description's.
	addAttributes := func(u *user) {
		u.reconfigurePool("delta",
			"Colour = 1\nSUBMIT_ATTRS = Colour\nJOB_TRANSFORM_NAMES = site\nJOB_TRANSFORM_site = SET Shade 2")
	}
	known := twin{
		travels: 3, want: "4096\npublic\nran\n", arrange: addAttributes,
		files: bashJob(`case $1 in stack) ulimit -s ;; public) cat shared ;; *) echo ran ;; esac >made.$1`,
			"shared", "public\n"),
		commands: submitEach(`should_transfer_files = YES
stem = made
transfer_output_files = $(stem).$(arguments)
description = harmless
job_lease_duration = 3000
job_machine_attrs = Name
nice_user = false`,
			"arguments = stack\nstack_size = 4194304",
			"arguments = public\npublic_input_files = shared",
			"arguments = flow\nskip_if_dataflow = true",
		) + "cat made.stack made.public made.flow",
	}
	runTwins(t, map[string]twin{
		"known ones on Slurm": known.with(toSlurm), "known ones on a pool": known.with(toPool),
		"an unknown one": {
			sites: toPool, stays: "the job has RemoteIwd", want: "ran\n", arrange: addAttributes,
			files:   bashJob("echo ran >made"),
			prepare: "mkdir elsewhere",
			commands: submitEach("", "place = $ENV(PWD)/elsewhere\nremote_initialdir = $(place)") +
				"cat elsewhere/made",
		},
		"a job to be skipped": {
			sites: toSlurm, stays: "skip_if_dataflow", want: "old\n",
			files:   bashJob("echo new >made", "made", "old\n"),
			prepare: "touch -d yesterday job.sh",
			commands: submitEach("should_transfer_files = YES",
				"transfer_output_files = made\nskip_if_dataflow = true") + "cat made",
		},
	})
}

func TestCondorACarriedJobThatCannotSendItsFilesFails(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon)
	u.script(`echo half >result; rm "$_CONDOR_SCRATCH_DIR/jobrace/before"`)
	id := u.condorSubmit(racing+"race_clusters = epsilon\nqueue\n") + ".0"
	if s := u.awaitState(id, "failed"); !strings.Contains(s.Reason, "did not come back") {
		u.Errorf("status %+v", s)
	}
	u.expectEqual("the end", u.condorWait("log", ends+"; test ! -e result"), "0 removed\n")
}
