package engine

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/job"
)

// taskOf returns a task whose wrapper has only the lines that are read.
func taskOf(t *testing.T, setup, launch, own string) job.Job {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/.command.sh", []byte(own), 0o600); err != nil {
		t.Fatal(err)
	}
	return job.Job{Dir: dir, Script: fmt.Appendf(nil, "#!/bin/bash\nnxf_launch() {\n %s /w/.command.sh\n}\n"+
		"nxf_stage() {\n ln -s /d/a\\ b a\n}\nnxf_main() {\n touch /w/.command.begin\n %s\n [[ $NXF_SCRATCH ]]\n}\n",
		launch, setup)}
}

func TestNextflowTasksThatStayHome(t *testing.T) {
	for _, c := range []struct{ setup, launch, own, want string }{
		{"", "docker run -i image /bin/bash", "", "uses docker"},
		{"spack env activate -d /e", "/bin/bash", "", "uses spack"},
		{"source /h/.nextflow/secrets/.nf-1.secrets", "/bin/bash", "", "uses secrets"},
		{"", "/bin/bash", "bash $nxf_array_task_dir/.command.run", "is an array"},
		{"export PATH=/home/docker/bin", "/bin/bash", "", ""},
	} {
		got := Recognise(taskOf(t, c.setup, c.launch, c.own)).StaysHome
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("for %+v the reason is %q", c, got)
		}
	}
}

func TestWhatANextflowTaskIsReadAs(t *testing.T) {
	j := taskOf(t, "nxf_module_load gcc 13", "singularity exec --no-home /i.sif /bin/bash -c \"cd /w; python3", "")
	p, read := Recognise(j), string(AsRun(j).Script)
	if !slices.Equal(p.Inputs, []string{"/d/a b"}) {
		t.Errorf("the inputs are %q", p.Inputs)
	}
	for text, want := range map[string][]string{
		read: {"module load gcc/13\n", "--no-home /i.sif /bin/bash -c '\n" + j.Dir + "/.command.sh'"},
		p.OnPeer: {
			"module load gcc/13 || nxf_module_load gcc 13\n",
			`singularity exec ${JOBRACE_LINKED:+-B "$JOBRACE_LINKED"} --no-home /i.sif /bin/bash -c`,
		},
	} {
		for _, part := range want {
			if !strings.Contains(text, part) {
				t.Errorf("%q lacks %q", text, part)
			}
		}
	}
}
