package usertest

import (
	"strings"
	"testing"
)

// withStandIns has real commands that keep a checksum of their input.
func withStandIns(t *testing.T) user {
	u := newUser(t, "clusters:\n  alpha: {scheduler: slurm}\n  pool: {scheduler: htcondor}\n"+
		"  box: {scheduler: host, disabled: true}\n")
	u.write("site/sbatch", "#!/bin/sh\ncat \"$@\" | cksum >$ROOT/got; echo Submitted batch job 7")
	u.write("site/scontrol", "#!/bin/sh\necho ClusterName = alpha")
	u.write("site/condor_submit", "#!/bin/sh\ncksum >$ROOT/got")
	u.write("site/condor_q", "#!/bin/sh\n")
	return u
}

func TestAScriptPastTheLimitGoesHomeWhole(t *testing.T) {
	u := withStandIns(t)
	want := u.run(`echo '#!/bin/sh' >big && truncate -s 17M big && echo end >>big && cksum <big`)
	for _, command := range []string{"sbatch ./big", "sbatch <big", "cat big | sbatch"} {
		if got := u.run("rm -f $ROOT/got; " + command + " && cat $ROOT/got"); got != "Submitted batch job 7\n"+want {
			t.Errorf("%s: %q; want the checksum %s", command, got, want)
		}
		u.expect("jobrace status 7", "the script is larger than 16 MiB")
	}
}

func TestEndlessInputIsRefusedAndNotCutShort(t *testing.T) {
	u := withStandIns(t)
	r := u.try("sbatch </dev/zero || cat $ROOT/got")
	if r.status == 0 || !strings.Contains(r.stderr, "more than 512 MiB") {
		t.Errorf("%+v", r)
	}
}

func TestAnEndlessScriptIsRefusedWhereThereIsNoSbatch(t *testing.T) {
	u := newUser(t, twoBoxes)
	for _, command := range []string{"sbatch /dev/zero", "sbatch </dev/zero"} {
		u.expect(command, "the script is larger than 16 MiB")
	}
}

func TestADescriptionPastTheLimitReachesTheRealCommandWhole(t *testing.T) {
	u := withStandIns(t)
	want := u.run(`echo 'race = true' >big && truncate -s 65M big && echo queue >>big && cksum <big`)
	if got := u.run("cat big | condor_submit - && cat $ROOT/got"); got != want {
		t.Errorf("the checksum is %s; want %s", got, want)
	}
}
