package needs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/federation"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/placement"
)

// survey reads a script that is submitted from @/home/p, where @ is a folder that holds a small machine.
// It returns what the job needs outside that working folder, with @/home mapped to /u.
func survey(t *testing.T, root, script string, env ...string) string {
	in := strings.NewReplacer("@", root).Replace
	for i := range env {
		env[i] = in(env[i])
	}
	login := []string{"HOME=" + root + "/home", "PATH=" + root + "/bin", "SCRATCH=" + root + "/data"}
	if !strings.HasPrefix(script, "#!") {
		script = "#!/bin/sh\n" + script
	}
	found := Scan{
		Job:       job.Job{Script: []byte(in(script)), Dir: root + "/home/p", SubmitDir: root + "/home/p", Env: env},
		Cluster:   federation.Cluster{Modules: map[string]string{"gcc/12": "GCC/12.3"}},
		HomeLogin: login, PeerEnv: []string{"HOME=/u", "PATH=/usr/bin"},
		Travels: func(home string) bool {
			return strings.HasPrefix(home, root+"/home/p") && !strings.Contains(home, ".venv")
		},
	}.Find()
	var lines []string
	for _, p := range found.Paths {
		there := strings.Replace(p.Home, root+"/home", "/u", 1)
		switch _, copied := placement.Inside("/u/p", there); {
		case p.Unset != "":
			lines = append(lines, "$"+p.Unset)
		case there != "/bin/sh" && (!copied || strings.Contains(there, ".venv")):
			lines = append(lines, there)
		}
	}
	for _, step := range found.Steps {
		if step.Need != "" {
			lines = append(lines, string(step.Need)+":"+step.Name)
		}
	}
	t.Log(script)
	return strings.ReplaceAll(strings.Join(lines, " "), root, "@")
}

func smallMachine(t testing.TB) string {
	// Outputs under /tmp need nothing, so the machine cannot be there.
	temporary = nil
	root := t.TempDir()
	for name, content := range map[string]string{
		"data/set/a.csv": "", "home/refs/genome": "",
		"bin/python": "", "bin/srun": "", "bin/cat": "", "conda/bin/tool": "",
		"home/p/.venv/bin/activate": "", "home/p/in.txt": "",
		"home/p/train.py": "# '" + root + "/bin/cat'\nopen('" + root + "/data/set/a.csv')\n",
		"home/p/step.sh":  "cat ~/refs/genome\nbash step.sh\n",
	} {
		full := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(full), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(full, []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func TestWhatAScriptNeeds(t *testing.T) {
	root := smallMachine(t)
	for _, c := range [][2]string{
		{"echo @/data/set >out.txt # @/data", ""},
		{"cat in.txt /dev/null", "command:cat"},
		{"prog --data=@/data/set", "@/data/set"},
		{"prog ../refs/genome; prog <@/data/set/a.csv", "/u/refs/genome @/data/set/a.csv"},
		{`prog "$HOME/refs" ~/refs/genome`, "/u/refs /u/refs/genome"},
		{`D=@/data; prog "$D/set/$SLURM_JOB_ID.csv"`, "@/data/set"},
		{"for f in @/data/set/*.csv; do prog $f; done", "@/data/set"},
		{"cd @/data; prog set", "@/data @/data/set"},
		{"prog >@/data/new.txt", "@/data"},
		{"prog $SCRATCH/set", "$SCRATCH"},
		{"prog ${DATA:-@/data/set}", "@/data/set"},
		{`f() { prog "$1/set"; }; f @/data`, "@/data/set"},
		{"source .venv/bin/activate", "/u/p/.venv/bin/activate"},
		{"python -m venv .venv; . .venv/bin/activate", ""},
		{"srun -n1 python train.py", "@/data/set/a.csv command:srun command:python"},
		{"bash step.sh", "/u/refs/genome command:cat"},
		{"module load gcc/12 cuda; ml fftw", "module:GCC/12.3 module:cuda module:fftw"},
		{"module load cuda || true", ""},
		{"module load cuda || exit 1", "module:cuda"},
		{"conda activate lab", "conda environment:lab"},
		{"if [ $SLURM_CLUSTER_NAME = a ]; then prog @/data; module load x; fi", ""},
		{"if [ -d @/data ]; then D=@/data; else D=.; fi; prog $D/set", ""},
		{"eval $(prog); module load x; python", ""},
		{"#!@/bin/python\nopen('@/data/set')", "@/bin/python @/data/set"},
	} {
		t.Run("", func(t *testing.T) {
			if got := survey(t, root, c[0]); got != c[1] {
				t.Errorf("needs %q, want %q", got, c[1])
			}
		})
	}
}

func TestAnEnvironmentThatWasActiveAtSubmissionIsNeeded(t *testing.T) {
	got := survey(t, smallMachine(t), "tool", "CONDA_PREFIX=@/conda", "PATH=@/conda/bin")
	if got != "command:tool inherited:tool" {
		t.Errorf("needs %q", got)
	}
}

func TestModulesLoadedBeforeSubmissionAreInheritedUnlessPurged(t *testing.T) {
	j := job.Job{Env: []string{"LOADEDMODULES=StdEnv:gcc/12:site/only:cuda"}}
	inherited := func() []string {
		names := map[string]string{"gcc/12": "GCC/12.3", "site/only": ""}
		return InheritedModules(j, []string{"LOADEDMODULES=StdEnv"}, names)
	}
	if got := inherited(); !slices.Equal(got, []string{"GCC/12.3", "cuda"}) {
		t.Errorf("inherited %q", got)
	}
	j.Script = []byte("module --force purge\n")
	if inherited() != nil {
		t.Errorf("inherited %q after a purge", inherited())
	}
}

// Steps run on a login node, so nothing of a script but its changes to the environment may get into one.
func FuzzSteps(f *testing.F) {
	root := smallMachine(f)
	f.Add("module load 'a;b' $(rm x); conda activate \"$HOME\"; . /etc/profile `x`; f() { f; }; f")
	f.Fuzz(func(t *testing.T, script string) {
		s := Scan{
			Job:     job.Job{Script: []byte("#!/bin/sh\n" + script), Dir: root},
			Travels: func(string) bool { return false },
		}
		for _, step := range s.Find().Steps {
			word, _, _ := strings.Cut(step.Script, " ")
			if !slices.Contains(strings.Fields("module source command conda mamba micromamba eval ["), word) {
				t.Errorf("would run %q", step.Script)
			}
		}
	})
}
