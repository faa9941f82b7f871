package sbatch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAJobPastALimitStaysHomeAndSaysWhich(t *testing.T) {
	repeat := strings.Repeat
	for _, c := range []struct {
		args         []string
		header, want string
	}{
		{args: []string{"--array=0-4000000"}},
		{args: []string{"--array=0-4000001"}, want: "above 4000000"},
		{args: []string{"--array=0-4000000000"}, want: "above 4000000"},
		{args: []string{"--array=0-999999999:2,1-999999999:2"}, want: "above 4000000"},
		{header: "#SBATCH --array=" + repeat("1,", 1_000_000) + "1\n", want: "1 MiB of directives"},
		{header: repeat("#SBATCH --mail-type=END\n", maxDirectiveWords)},
		{header: "#SBATCH" + repeat(" -v", maxDirectiveWords+1) + "\n", want: "10000 words"},
		{header: repeat("#SBATCH hetjob\n", maxComponents-1)},
		{header: repeat("#SBATCH hetjob\n", 50_000), want: "128 components"},
		{args: slices.Repeat([]string{":"}, 50_000), want: "128 components"},
		{args: []string{"-J", repeat("n", 100_000), "-o", repeat("%x", 50_000)}, want: "4096 bytes"},
	} {
		request := resolve(c.args, c.header)
		if got := request.StaysHome; !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%.60s %.60q: %.200q; want %q", strings.Join(c.args, " "), c.header, got, c.want)
		}
		if j := request.Job; len(j.Components) > maxComponents || len(j.Stdout) > 1<<20 {
			t.Errorf("past %s, the job has %d components and an output name of %d bytes",
				c.want, len(j.Components), len(j.Stdout))
		}
	}
}

func TestAHugeEnvironmentIsExportedOnce(t *testing.T) {
	env := make([]string, 50_000)
	for i := range env {
		env[i] = fmt.Sprint("V", i, "=x")
	}
	if got, _ := exported(strings.Repeat("ALL,", 30_000), env); !slices.Equal(got, env) {
		t.Errorf("%d variables became %d", len(env), len(got))
	}
}
