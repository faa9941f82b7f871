package resources

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/backend"
	"jobrace/shared/job"
)

func optionsOf(words string) (options job.Options) {
	for word := range strings.FieldsSeq(words) {
		name, value, hasValue := strings.Cut(word, "=")
		options = append(options, job.Option{Name: name, Value: value, Bare: !hasValue})
	}
	return options
}

func asking(words string) (s backend.Submission) {
	s.Job = job.Job{Dialect: job.Slurm, DefaultQueue: "main", Components: []job.Component{{Options: optionsOf(words)}}}
	s.GPUs = map[string]string{"a100": "ampere"}
	s.Partitions = map[string]string{"short": "express"}
	return s
}

func mustRead(t *testing.T, s backend.Submission) Request {
	t.Helper()
	r, err := Read(s)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAmounts(t *testing.T) {
	for words, want := range map[string]Request{
		"comment=x partition=main hold":      {CPUs: 1},
		"cpus-per-task=4 mem-per-cpu=1G":     {CPUs: 4, Memory: 4096, MemoryPerCPU: 1024},
		"cpus-per-task=2 mincpus=3 mem=1K":   {CPUs: 3, Memory: 1},
		"gpus=2 cpus-per-gpu=3":              {CPUs: 6, GPUs: 2},
		"gres=gpu:a100:2 mem-per-gpu=5":      {CPUs: 1, GPUs: 2, GPUType: "ampere", Memory: 10},
		"gres=gpu:v100":                      {CPUs: 1, GPUs: 1, GPUType: "v100"},
		"gres=gpu:2 gpus-per-task=1":         {CPUs: 1, GPUs: 2},
		"tmp=2GB time=1:00:01 nodes=1-4":     {CPUs: 1, Disk: 2048, Minutes: 61},
		"partition=short no-requeue":         {CPUs: 1, Queue: "express", RunsOnce: true},
		"export=NONE ntasks=1 time=INFINITE": {CPUs: 1, BareEnvironment: true},
	} {
		want.Nodes, want.Tasks = 1, 1
		if diff := cmp.Diff(want, mustRead(t, asking(words))); diff != "" {
			t.Errorf("%s:\n%s", words, diff)
		}
	}
}

func TestWhatIsLeftOverIsNamedAndCanBeDropped(t *testing.T) {
	for word, kind := range map[string]Kind{
		"nodes=2": SeveralNodes, "ntasks=4": SeveralTasks, "partition=long": HomeQueue,
		"mem=0": Unexpressed, "gres=tmp:5": Unexpressed, "gpus=a100:1,v100:1": Unexpressed,
		"gres=gpu:-1": Unexpressed, "constraint=avx2": Unexpressed, "signal=B:USR1": Unexpressed,
	} {
		s, option := asking(word), optionsOf(word)[0]
		extras := mustRead(t, s).Extras
		if len(extras) != 1 || extras[0] != (Extra{option, kind}) {
			t.Fatalf("%s leaves %#v", word, extras)
		}
		err := extras[0].Refuse("is odd")
		want := "--" + word + " is odd; if the job can do without it there, `drop: [" + option.Name + "]`"
		if !errors.Is(err, backend.ErrRefused) || err.Error() != want {
			t.Errorf("%s is refused with %v", word, err)
		}
		s.Drop = []string{option.Name}
		if extras := mustRead(t, s).Extras; extras != nil {
			t.Errorf("dropped, %s leaves %v", word, extras)
		}
	}
}

func TestHomesDefaultsAreToldFromTheUsersChoices(t *testing.T) {
	s := asking("cpus-per-task=2 mem=100 time=5")
	s.Job.Components[0].Defaults = optionsOf("mem=100 cpus-per-task=2")
	r := mustRead(t, s)
	if r.Defaulted != (Defaulted{CPUs: true, Memory: true}) {
		t.Errorf("defaulted: %+v", r.Defaulted)
	}
	env := strings.Join(append(Variables(s.Job), r.OneTaskVariables(s.Job, "beta")...), " ")
	if strings.Contains(env, "PER_TASK") {
		t.Errorf("the script is told of a default: %s", env)
	}
}

func TestSrunRunsOneTaskOnly(t *testing.T) {
	script := OneTaskSetup("7", "$PWD", "Ada's box") +
		"output=a value=b srun -n1 printenv SLURM_JOB_ID output value; srun -o %3j.%J echo; ls 0*; srun -n2 true"
	command := exec.Command("bash", "-c", script)
	command.Dir = t.TempDir()
	output, err := command.CombinedOutput()
	const want = "7\na\nb\n007.7.0\nsrun: error: this job runs on Ada's box, and has only one task\n"
	if err == nil || string(output) != want {
		t.Errorf("%v: %s", err, output)
	}
}

func FuzzAmounts(f *testing.F) {
	for _, seed := range []string{"4G", "gpu:a100:2", "9000000000T", "gpu:-1", "gpu", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s := asking("")
		s.Job.Components[0].Options = job.Options{{Name: "gres", Value: text}, {Name: "mem", Value: text}}
		if r := mustRead(t, s); r.GPUs < 0 || r.Memory < 0 || r.Memory == 0 && r.Extras == nil {
			t.Errorf("%q gives %+v", text, r)
		}
	})
}
