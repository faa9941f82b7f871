package engine

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobrace/shared/job"
)

const builtByHand = ".snakemake/conda/0123456789abcdef0123456789abcdef_"

// stepOf returns the job for the rule a, in a new project.
func stepOf(t *testing.T, snakefile, options string) job.Job {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"Snakefile": snakefile, "rules/more.smk": "rule a:\n  conda: '../own'\n  shell: 'more'\n",
		"own/conda-meta/history": "", builtByHand + "/conda-meta/history": "",
	} {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	line := "/v/bin/python -m snakemake --snakefile 'DIR/Snakefile' --target-jobs 'a:' --allowed-rules a " +
		"--conda-base-path /c --wait-for-files 'DIR/.snakemake/tmp.x' " + options
	return job.Job{Dir: dir, Script: []byte("#!/bin/sh\n" + strings.ReplaceAll(line, "DIR", dir) + "\n")}
}

const deploysAll = "--deployment-method conda apptainer env-modules"

func TestWhatASnakemakeRuleIsReadAs(t *testing.T) {
	for snakefile, want := range map[string]string{
		"rule b:\n shell: 'b'\nrule a:\n shell:\n  'x {input} ' # it's\n  \"| y '{{}}'\"\n": "x /dev/null | y '{}'",
		"rule a:\n shell: '''\nx\nconda: y\n'''\n":                                          "\nx\nconda: y\n",

		"if x:\n rule a:\n  conda: 'sci'\n  shell: 'x'\n": "conda info\nsource /c/bin/activate sci\nx",
		"include: 'rules/more.smk'\n":                     "conda info\nsource /c/bin/activate DIR/own\nmore",
		"rule a:\n envmodules: 'm/1', 'n'\n shell: 'x'\n": "module load m/1 n\nx",
		"container: 'i.sif'\nrule a:\n shell: 'x'\n":      "apptainer exec i.sif bash -c x",

		"container: 'i.sif'\nrule a:\n container: None\n shell: 'x'\n": "x",
		"rule a:\n container: config['i']\n shell: 'x'\n": "apptainer exec " +
			"DIR/.snakemake/singularity bash -c x",
		"rule a:\n container: 'docker://i'\n shell: 'x'\n": "apptainer exec " +
			"DIR/.snakemake/singularity/25f8d8d79fa0ad380041c8c31d787771.simg bash -c x",
	} {
		j := stepOf(t, snakefile, deploysAll)
		_, got, _ := strings.Cut(strings.ReplaceAll(string(AsRun(j).Script), j.Dir, "DIR"), "(:\n")
		if got != want+"\n)\n" {
			t.Errorf("%q is read as %q, want %q", snakefile, got, want)
		}
	}
}

func TestSnakemakeStepsThatStayHome(t *testing.T) {
	for _, c := range []struct{ snakefile, options, want string }{
		{"rule a:\n wrapper: 'v1/bio/x'\n", "", "use a wrapper"},
		{"rule b:\n wrapper: 'v1/bio/x'\nuse rule b as a\n", "", "use a wrapper"},
		{"conda: 'e.yaml'\nrule a:\n shell: 'x'\n", deploysAll, "workflow's own conda environment"},
		{"use rule b as a with:\n conda: 'sci'\n", deploysAll, ""},
		{"rule a:\n shell: 'x'\nrule b:\n wrapper: 'v1/bio/x'\n", "", ""},
		{"module m:\n snakefile: github('o/r', path='S')\n", "", "download a part"},
		{"rule a:\n conda: config['e']\n", deploysAll, "name is computed"},
		{"rule a:\n conda: config['e']\n", "", ""},
		{"rule a:\n conda: 'e.yaml'\n", "DIR/" + builtByHand + " " + deploysAll, "build that environment anew"},
		{"rule a:\n shell: 'jupyter lab'\n", "", "Jupyter server"},
		{"", "--slurm-jobstep-array-execs=e30=", "its array"},
	} {
		got := Recognise(stepOf(t, c.snakefile, c.options)).StaysHome
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("for %q %s the reason is %q, want %q", c.snakefile, c.options, got, c.want)
		}
	}
}

func TestSnakemakesEncodedPathsAreSpeltOut(t *testing.T) {
	encoded := func(text string) string { return " base64//" + base64.StdEncoding.EncodeToString([]byte(text)) }
	kept := " --default-resources" + encoded("mem=size / 2")
	j := stepOf(t, "container: 'i.sif'", deploysAll+" --apptainer-args"+encoded("-B /a:/b")+kept+encoded("tmpdir=/t")+
		" --runtime-source-cache-path /h/.cache/x --mode remote")
	if read := string(AsRun(j).Script); !strings.Contains(read, "\napptainer exec -B /a:/b i.sif ") {
		t.Errorf("the step is read as %q", read)
	}
	got := Recognise(j).OnPeer
	want := " --apptainer-args='-B /a:/b'" + kept + " tmpdir=/t --mode remote\n"
	if !strings.HasSuffix(got, want) {
		t.Errorf("the peer gets %q, want it to end in %q", got, want)
	}
}
