package sbatch

import (
	"strings"
	"testing"

	"jobrace/shared/job"
)

func TestANearMissOfTheOptOutIsHonoured(t *testing.T) {
	for _, line := range []string{
		"#JOBRACE off", "# JOBRACE off", "#jobrace off", "#JOBRACE: off",
		"#JOBRACE=off", "  #JobRace\tOFF\r", "## JOBRACE off",
		"#JOBRACE\u00a0off", "#JOBRACE no", "#JOBRACE 0",
		`#JOBRACE "false"`, "#JOBRACE --no-race", "#JOBRACE --race=off",
		"#JOBRACE off (patient data)", "#JOBRACE none # patient data",
		"export JOBRACE=off", "#JOBRACE off\n#JOBRACE beta",
		"set -e\n#JOBRACE off", strings.Repeat("true\n", 2*foreignReach) + "#JOBRACE off",
	} {
		if got := ParseDirectives([]byte("#!/bin/sh\n" + line + "\ntrue\n")).Race; got != job.Off {
			t.Errorf("%q chooses %q", line, got)
		}
	}
}

func TestOtherMentionsOfJobraceAreNoOptOut(t *testing.T) {
	for line, want := range map[string]string{
		"#JOBRACE offsite": "offsite", "#JOBRACE a, b # not off": "a, b", "# jobrace never copies .git": "",
		"echo '#JOBRACE off'": "", "jobrace disable beta": "", "JOBRACE_SHIMS=off": "", "JOBRACE=off ./other.sh": "",
	} {
		if got := ParseDirectives([]byte("#!/bin/sh\n" + line + "\n")).Race; got != want {
			t.Errorf("%q chooses %q, want %q", line, got, want)
		}
	}
}
