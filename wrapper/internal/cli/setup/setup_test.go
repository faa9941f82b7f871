package setup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
)

func TestConfiguredHosts(t *testing.T) {
	home := t.TempDir()
	for name, text := range map[string]string{
		"config": "Include conf.d/*\r\n# Host commented\nHOST alpha a # the campus\n\tUser=ada\nHost=\"beta\"\n" +
			"Host * !x login?\n User git\n" +
			"Host forge\n User git\nHost *.org gamma\nMatch all\n User git\nHost alpha\n",
		"conf.d/work": "Host included\nInclude ~/.ssh/conf.d/work\n",
	} {
		file := filepath.Join(home, ".ssh", name)
		if os.MkdirAll(filepath.Dir(file), 0o700) != nil || os.WriteFile(file, []byte(text), 0o600) != nil {
			t.Fatal("cannot write", file)
		}
	}
	if diff := cmp.Diff([]string{"included", "alpha", "beta", "gamma"}, ConfiguredHosts(home)); diff != "" {
		t.Error(diff)
	}
}

func TestNameOf(t *testing.T) {
	for target, want := range map[string]string{
		"beta": "beta", "ada@beta.example.org:2222": "beta", "login3.big.example.org": "big", "login.example": "login",
		"192.0.2.7": "192.0.2.7", "[2001:db8::1]:22": "2001-db8-1", "off": "cluster",
	} {
		if got := NameOf(target); got != want {
			t.Errorf("%s is named %s, want %s", target, got, want)
		}
	}
}

func TestOnlyTheSameModelOfGPUIsProposed(t *testing.T) {
	for pair, want := range map[string]bool{
		"a100 nvidia_a100-sxm4-80gb": true, "tesla_v100 V100": true,
		"a100_80gb nvidia_a100_80gb_pcie": true, "mi250x amd_mi250x": true,
		"a10 a100": false, "a100 h100": false, "l40 l40s": false,
		"a100_80gb a100": false, "a100 a100_3g.20gb": false, "tesla volta": false,
	} {
		if ours, theirs, _ := strings.Cut(pair, " "); sameModel(ours, theirs) != want {
			t.Errorf("%s: want %t", pair, want)
		}
	}
}

func TestTheDraftMapsWhatDiffersAndKeepsOddNamesAsText(t *testing.T) {
	cpu := func(name string, hours time.Duration) backend.Partition {
		return backend.Partition{Name: name, Default: name == "main" || name == "std", MaxTime: hours * time.Hour}
	}
	gpu := func(name string, types ...string) backend.Partition {
		return backend.Partition{Name: name, HasGPUs: true, GPUTypes: types}
	}
	text := Draft([]Finding{
		{Cluster: federation.Cluster{Name: "no", Scheduler: "slurm"}, Scratch: "/scratch/a b", Survey: backend.Survey{
			Version: "Slurm\nhome: nowhere", Accounts: []string{"one", "two"},
			Partitions: []backend.Partition{
				cpu("main", 24), cpu("debug", 1), cpu("long", 100), cpu("1.50", 0), cpu("same", 1),
				gpu("gpu", "a100", "t4"),
			},
		}},
		{
			Cluster: federation.Cluster{Name: "peer", Scheduler: "slurm", SSH: "ada@peer:22"},
			Scratch: "/work",
			Survey: backend.Survey{Accounts: []string{"a,b"}, MaxSubmitted: 1, Partitions: []backend.Partition{
				cpu("std", 12), cpu("week", 168), cpu("month", 720), cpu("same", 2),
				gpu("old", "v100"), gpu("new", "nvidia_a100"),
			}},
		},
	}, "/scratch/a b")
	got, err := federation.Parse("", []byte(text))
	want, _ := federation.Parse("", []byte(`clusters:
  "no": {scheduler: slurm}
  peer: {scheduler: slurm, ssh: "ada@peer:22", options: ["--account=a,b"], max_queued: 1,
    paths: {/scratch/a b: $SCRATCH},
    partitions: {debug: std, long: week, "1.50": month, gpu: new}, gpus: {a100: nvidia_a100}}`))
	if diff := cmp.Diff(want, got); err != nil || diff != "" || !strings.Contains(text, "# Nothing here matches t4.") {
		t.Error(err, diff, text)
	}
}

func TestALaptopsDraftMapsItsOwnScratchAndHomes(t *testing.T) {
	found := func(name, scratch string) Finding {
		return Finding{Cluster: federation.Cluster{Name: name, Scheduler: "slurm", SSH: name}, Scratch: scratch}
	}
	text := Draft([]Finding{found("a", "/a"), found("b", "/b"), found("c", "")}, "/own")
	got, err := federation.Parse("", []byte(text))
	want, _ := federation.Parse("", []byte(`home: a
clusters:
  a: {scheduler: slurm, ssh: a, paths: {/own: $SCRATCH}}
  b: {scheduler: slurm, ssh: b, paths: {/own: $SCRATCH, /a: $SCRATCH}}
  c: {scheduler: slurm, ssh: c}`))
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}
