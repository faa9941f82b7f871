package condor

import (
	"os"
	"strings"
	"testing"
)

func TestOnlyAnInteractiveJobThatPlainlyAsksBecomesABatchJob(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("job.sub", []byte("race = true\nqueue\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"-interactive job.sub":                "job.sub",
		"-batch-name -i job.sub -i":           "-batch-name -i job.sub",
		"-i race=true":                        "race=true -queue 1",
		"job.sub":                             "",
		"":                                    "",
		"-i":                                  "",
		"-i - race=true":                      "",
		"-i job.sub race=false":               "",
		"-i job.sub -name other":              "",
		"-spool -i job.sub":                   "",
		"-i job.sub universe=docker":          "",
		"-i job.sub container_image=some.sif": "",
	} {
		batch, races := AsBatchJob(strings.Fields(line), []string{"/bin/sh", "-c", "echo $(date)"})
		own, added, _ := strings.Cut(strings.Join(batch, " "), " -append ")
		if own != want || races != (want != "") || races && !strings.Contains(added, `"-c 'echo $(DOLLAR)(date)'"`) {
			t.Errorf("%s: got %q, %t", line, batch, races)
		}
	}
}
