package gate_test

import (
	"strings"
	"testing"

	"jobrace/shared/gate"
	"jobrace/shared/job"
)

func (r *rig) runToTheEnd(env ...string) {
	cmd := r.start(append(env, "ID=9")...)
	r.grant("9")
	if status := r.finish(cmd); status != 0 {
		r.Errorf("status %d; output: %q", status, r.file("out"))
	}
}

func TestAnyFunctionOrVariableThatBashPassesOnArrives(t *testing.T) {
	const script = "#!/bin/bash\nmy-tool; a.b::c; old; time_; pick ab; exec; export; printenv a.b 'x y' LAST"
	for name, setup := range map[string]string{"plain": "", "after a setup": "true"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, script, func(a *gate.Attempt) {
				a.Setup = setup
				a.Job.Env = []string{
					"BASH_FUNC_exec%%=() { echo 6\n}", "BASH_FUNC_export%%=() { echo 7\n}",
					"BASH_FUNC_eval%%=() { :\n}",
					"BASH_FUNC_my-tool%%=() { echo 1\n}", "BASH_FUNC_a.b::c%%=() { echo 2\n}",
					"BASH_FUNC_old()=() { echo 3\n}",
					"BASH_FUNC_time_%%=() { echo 4\n}", "BASH_FUNC_pick%%=() { [[ $1 == @(ab|c) ]] && echo 5\n}",
					"BASH_FUNC_$(echo no);%%=() { :\n}", "BASH_FUNC_broken%%=() { (", "a.b=8", "x y=$9", "LAST=10",
				}
			})
			r.runToTheEnd()
			if got, want := r.file("out"), "1\n2\n3\n4\n5\n6\n7\n8\n$9\n10\n"; !strings.HasSuffix(got, want) {
				t.Errorf("the script printed %q, want %q", got, want)
			}
		})
	}
}

func TestTheScriptStartsWithItsLimits(t *testing.T) {
	const script = "#!/bin/bash\nulimit -Ss; ulimit -St; ulimit -Sf; [ $(ulimit -Sn) = $(ulimit -Hn) ]"
	r := newRig(t, script, func(a *gate.Attempt) {
		a.Job.Limits = []job.Limit{
			{Name: "STACK", Soft: 4 << 20}, {Name: "CPU", Soft: 500}, {Name: "FSIZE", Soft: 1 << 20},
			{Name: "NOFILE", Soft: -1}, {Name: "INVENTED", Soft: 1},
		}
	})
	r.runToTheEnd()
	r.expect("out", "4096\n500\n1024\n")
}
