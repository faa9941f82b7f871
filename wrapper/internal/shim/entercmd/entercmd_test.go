package entercmd

import (
	"fmt"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for line, want := range map[string]string{
		"srun -n2 hostname":                               " [] []",
		"srun --jobid=12 --overlap --pty bash -l":         "12 [[--overlap] [--pty]] [bash -l]",
		"srun -lN 2 -w n1 --jobi 12 -K0 -I top --jobid 3": "12 [[-l] [-N 2] [-w n1] [-K0] [-I]] [top --jobid 3]",
		"srun --exclusive --jobid 12_3 -- -x":             "12_3 [[--exclusive]] [-- -x]",
		"srun --job-name --jobid=12 true":                 " [[--job-name --jobid=12]] [true]",
		"srun -n1 echo --jobid 12":                        " [[-n1]] [echo --jobid 12]",
		"srun -M other --jobid 12 true":                   " [] []",
		"srun --jobid":                                    " [] []",
		"condor_ssh_to_job -auto 12 ls -l":                "12.0 [[-auto-retry]] [ls -l]",
		"condor_ssh_to_job -ssh sftp 12.3":                "12.3 [[-ssh sftp]] []",
		"condor_ssh_to_job -name other 12":                " [] []",
		"condor_tail -f 12.1 -max 9 log":                  "12.1 [[-follow] [-maxbytes 9]] [log]",
		"condor_tail -n other 12":                         " [] []",
		"condor_tail 12 -maxbytes":                        " [] []",
	} {
		words := strings.Fields(line)
		call := Parse(words[0], words[1:])
		if got := fmt.Sprint(call.ID, " ", call.Options, call.Operands); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("--jobid=1 -lN 2 - -- -max -ssh")
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		for _, name := range []string{Srun, SSH, Tail} {
			if call := Parse(name, args); len(call.Operands) > len(args) {
				t.Errorf("%s %q has the operands %q", name, args, call.Operands)
			}
		}
	})
}
