//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

func TestTheShimAnswersAsTheRealCommandDoes(t *testing.T) {
	u := newUser(t, alphaAndBeta)
	u.admin("busy", "alpha", "beta")
	u.write("crlf.sh", "#!/bin/bash\r\ntrue\r\n")
	withoutNumbers := func(r result) result {
		drop := func(c rune) rune {
			if '0' <= c && c <= '9' {
				return -1
			}
			return c
		}
		return result{strings.Map(drop, r.stdout), strings.Map(drop, r.stderr), r.status}
	}
	for _, args := range []string{
		"job.sh", "--parsable job.sh", "-Q job.sh", "-QJ name job.sh", "<job.sh", "/dev/stdin a <job.sh", "<(cat job.sh)", "--wrap true", "-M alpha job.sh",
		"--version", "--usage", "--test-only job.sh",
		"missing.sh", "crlf.sh", "</dev/null", "--nonsense job.sh", "--par x job.sh", "-t never job.sh", "-p nowhere job.sh", "-Q -p nowhere job.sh", "-J",
	} {
		shimmed, plain := u.try("sbatch "+args), u.try("PATH=/usr/bin; sbatch "+args)
		if withoutNumbers(shimmed) != withoutNumbers(plain) {
			t.Errorf("sbatch %s:\nshim: %s\nreal: %s", args, shimmed, plain)
		}
	}
	u.run("jobrace cancel --all")
	u.admin("free", "beta")
	id := strings.TrimSpace(u.run("sbatch -Q job.sh; squeue -h -o %i -S -i | head -n 1"))
	u.awaitState(id, "completed")
}
