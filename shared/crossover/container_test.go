package crossover

import (
	"slices"
	"strings"
	"testing"

	"jobrace/shared/job"
)

func TestTheClustersCommandIsFittedToTheJob(t *testing.T) {
	docker := job.Options{{Name: "docker_image", Value: "lab"}, {Name: "executable", Value: "run"}}
	withGPU := append(slices.Clone(docker), job.Option{Name: "request_gpus", Value: "1"})
	for _, c := range []struct {
		commands      job.Options
		runtime, want string
	}{
		{docker, "/opt/apptainer/bin/apptainer -q exec -B /a", "bin/apptainer -q)\njr_options=( -B /a)\njr_action=run"},
		{withGPU, "singularity exec", "(singularity)\njr_options=( --nv)"},
		{withGPU, "apptainer exec --rocm", "jr_options=( --rocm)"},
		{docker, "site-run --fast", "jr_runtime=(site-run --fast docker://lab)"},
		{docker[:1], "site-run", "names no executable"},
		{job.Options{{Name: "container_image", Value: "/w/a.sif"}}, "apptainer exec", "jr_action=run"},
		{job.Options{{Name: "container_image", Value: "osdf:///a.sif"}}, "apptainer exec", "transfer plugins"},
	} {
		got, err := containerOf(c.commands, nil, c.runtime)
		if err != nil {
			got.lines = err.Error()
		}
		if !strings.Contains(got.lines, c.want) {
			t.Errorf("%s for %v lacks %q:\n%.200s", c.runtime, c.commands, c.want, got.lines)
		}
	}
}

func TestAnImagesSearchPathsStayOffTheNode(t *testing.T) {
	image := job.Options{{Name: "docker_image", Value: "lab"}}
	got, err := containerOf(image, []string{"PATH=/app", "LD_PRELOAD=/x.so", "A=b"}, "apptainer exec")
	want := []string{insidePrefix + "PATH=/app", insidePrefix + "LD_PRELOAD=/x.so", insidePrefix + "A=b", "A=b"}
	if err != nil || !slices.Equal(got.env, want) {
		t.Errorf("%q, %v", got.env, err)
	}
	if _, err := containerOf(image, []string{"a.b=c"}, "apptainer exec"); err == nil {
		t.Error("a variable that cannot be set was passed over")
	}
}
