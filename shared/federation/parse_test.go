package federation

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

const (
	everyKeyFile = "testdata/every-key.yaml"
	exampleFile  = "../../contrib/examples/federation.yaml"
	// slurmCluster is three lines, to which a test adds settings of cluster a from line 4.
	slurmCluster = "clusters:\n  a:\n    scheduler: slurm\n"
)

func withSettings(lines ...string) string {
	return slurmCluster + "    " + strings.Join(lines, "\n    ") + "\n"
}

func mustParse(t *testing.T, text string) *Federation {
	t.Helper()
	federation, err := Parse("f.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return federation
}

func mustRead(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func assertEqual(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func defaultFederation(clusters ...Cluster) *Federation {
	return &Federation{
		Path: "f.yaml", HeadStart: 5 * time.Second, GateTimeout: time.Minute, Placeholder: true, Clusters: clusters,
	}
}

func defaultCluster(name, scheduler string) Cluster {
	return Cluster{Name: name, Scheduler: scheduler, Spool: "~/.jobrace", MaxQueued: 20, Poll: time.Minute, Slots: 1}
}

func TestEveryKey(t *testing.T) {
	pool := defaultCluster("pool", "htcondor")
	pool.SSH, pool.Options = "pool", []string{`+JobFlavour = "workday"`}
	gpubox := defaultCluster("gpubox", "host")
	gpubox.SSH, gpubox.Slots = "gpubox", 2
	want := defaultFederation(defaultCluster("alpha", "slurm"), Cluster{
		Name:       "beta",
		Scheduler:  "slurm",
		SSH:        "beta",
		Options:    []string{"--account=def-lab"},
		Drop:       []string{"mem"},
		Variants:   [][]string{{"--account=rrg-lab"}, {"--partition=accel", "--qos=low"}},
		Partitions: map[string]string{"main": "batch", "gpu": "accel"},
		GPUs:       map[string]string{"a100": "nvidia_a100"},
		Modules:    map[string]string{"python/3.11": "Python/3.11.5"},
		Paths:      map[string]string{"/scratch/ada": "$SCRATCH"},
		Env:        map[string]string{"WANDB_MODE": "offline"},
		Setup:      "module load StdEnv",
		Check:      "test -d /datasets/imagenet",
		Spool:      "$SCRATCH/.jobrace",
		MaxQueued:  20,
		Poll:       time.Minute,
		Slots:      1,
	}, pool, gpubox)
	want.Home, want.Send, want.Fetch = "alpha", []string{"~/data/small"}, []string{"/scratch/ada/out"}
	assertEqual(t, want, mustParse(t, mustRead(t, everyKeyFile)))
}

func TestExampleParsesAndShowsEveryKey(t *testing.T) {
	text := mustRead(t, exampleFile)
	assertEqual(t, []string{"campus", "national", "grid", "gpubox"}, mustParse(t, text).Names())
	for indent, keys := range map[string][]string{"\n": topKeys, "\n    ": clusterKeys} {
		for _, key := range keys {
			if !strings.Contains(text, indent+key+":") {
				t.Errorf("the example does not show %s", key)
			}
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"512B":              512,
		"4k":                4 << 10,
		"1.5 GB":            3 << 29,
		"2TiB":              2 << 40,
		FormatSize(5 << 20): 5 << 20,
	} {
		assertEqual(t, want, mustParse(t, "max_send: "+text).MaxSend)
	}
}

func TestFilesWithNoClusters(t *testing.T) {
	for _, text := range []string{
		"", "\n", " \t\n", "\ufeff", "\xff\xfe", "# nothing yet\r\n", "---\n", "---\n# nothing\n...\n", "{}",
		"clusters:\n", "clusters: {}\n", "clusters:\n  # a: {scheduler: slurm}\n", "---\nclusters:\n---\n",
	} {
		t.Run(text, func(t *testing.T) { assertEqual(t, defaultFederation(), mustParse(t, text)) })
	}
}

func encodeUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEncodings(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	good := withSettings("setup: |", "  echo é", "  echo 🏁")
	want := defaultCluster("a", "slurm")
	want.Setup = "echo é\necho 🏁\n"
	for name, encode := range map[string]func(string) string{
		"CRLF":      crlf,
		"CR":        strings.NewReplacer("\n", "\r").Replace,
		"UTF-8 BOM": func(text string) string { return "\ufeff" + text },
		"UTF-16LE":  func(text string) string { return encodeUTF16(crlf(text), binary.LittleEndian) },
		"UTF-16BE":  func(text string) string { return encodeUTF16(text, binary.BigEndian) },
	} {
		t.Run(name, func(t *testing.T) {
			assertEqual(t, defaultFederation(want), mustParse(t, encode(good)))
			assertMistake(t, encode(good+"   ssh: a\n"), 7, "invalid YAML")
		})
	}
}

func TestTopLevelValues(t *testing.T) {
	for text, change := range map[string]func(*Federation){
		"head_start: 0":         func(f *Federation) { f.HeadStart = 0 },
		"head_start: 0s":        func(f *Federation) { f.HeadStart = 0 },
		"head_start: 1m30s":     func(f *Federation) { f.HeadStart = 90 * time.Second },
		"gate_timeout: 1s":      func(f *Federation) { f.GateTimeout = time.Second },
		"placeholder: no":       func(f *Federation) { f.Placeholder = false },
		"placeholder: Off":      func(f *Federation) { f.Placeholder = false },
		"placeholder: on":       func(*Federation) {},
		"send:":                 func(*Federation) {},
		"send: ~":               func(f *Federation) { f.Send = []string{"~"} },
		"send: /my data":        func(f *Federation) { f.Send = []string{"/my data"} },
		"fetch: [~, /a, '~/b']": func(f *Federation) { f.Fetch = []string{"~", "/a", "~/b"} },
	} {
		t.Run(text, func(t *testing.T) {
			want := defaultFederation()
			change(want)
			assertEqual(t, want, mustParse(t, text))
		})
	}
}

func TestClusterValues(t *testing.T) {
	for setting, change := range map[string]func(*Cluster){
		"ssh: ada@[::1]:2222":          func(c *Cluster) { c.SSH = "ada@[::1]:2222" },
		"options:":                     func(*Cluster) {},
		"options: --qos=low":           func(c *Cluster) { c.Options = []string{"--qos=low"} },
		"options: [-p, gpu, -c, 04]":   func(c *Cluster) { c.Options = []string{"-p", "gpu", "-c", "04"} },
		"options: [--time=1:00:00]":    func(c *Cluster) { c.Options = []string{"--time=1:00:00"} },
		"drop: [--mem, -C, qos]":       func(c *Cluster) { c.Drop = []string{"mem", "C", "qos"} },
		"drop: mem":                    func(c *Cluster) { c.Drop = []string{"mem"} },
		"variants: [[], -Ax, [-p, a]]": func(c *Cluster) { c.Variants = [][]string{nil, {"-Ax"}, {"-p", "a"}} },
		"partitions: {'*': 2}":         func(c *Cluster) { c.Partitions = map[string]string{"*": "2"} },
		"gpus: {}":                     func(*Cluster) {},
		"modules: {1.10: 1.20}":        func(c *Cluster) { c.Modules = map[string]string{"1.10": "1.20"} },
		"paths: {~: $WORK, /a: ~}":     func(c *Cluster) { c.Paths = map[string]string{"~": "$WORK", "/a": "~"} },
		"env: {A: 0.10, B: yes}":       func(c *Cluster) { c.Env = map[string]string{"A": "0.10", "B": "yes"} },
		"env: {A: ~, B: null, C: }":    func(c *Cluster) { c.Env = map[string]string{"A": "~", "B": "null", "C": ""} },
		"env: {A: !!str 1}":            func(c *Cluster) { c.Env = map[string]string{"A": "1"} },
		"setup: [module purge, ml x]":  func(c *Cluster) { c.Setup = "module purge\nml x" },
		"setup:":                       func(*Cluster) {},
		"check: false":                 func(c *Cluster) { c.Check = "false" },
		"check: '! test -e /full'":     func(c *Cluster) { c.Check = "! test -e /full" },
		"check: test ! -e /full":       func(c *Cluster) { c.Check = "test ! -e /full" },
		"spool: ~":                     func(c *Cluster) { c.Spool = "~" },
		"spool: ${SCRATCH}/j":          func(c *Cluster) { c.Spool = "${SCRATCH}/j" },
		"software: $WORK/envs":         func(c *Cluster) { c.Software = "$WORK/envs" },
		"software: off":                func(c *Cluster) { c.Software = SoftwareOff },
		"software: False":              func(c *Cluster) { c.Software = SoftwareOff },
		"max_queued: 1":                func(c *Cluster) { c.MaxQueued = 1 },
		"poll: 1s":                     func(c *Cluster) { c.Poll = time.Second },
		"disabled: YES":                func(c *Cluster) { c.Disabled = true },
	} {
		t.Run(setting, func(t *testing.T) {
			want := defaultCluster("a", "slurm")
			change(&want)
			assertEqual(t, defaultFederation(want), mustParse(t, withSettings(setting)))
		})
	}
}

func TestOtherBackendsHaveTheirOwnOptionsAndSlots(t *testing.T) {
	want := defaultCluster("a", "slrum")
	want.Options, want.Slots = []string{"queue long"}, 3
	got := mustParse(t, "clusters: {a: {options: queue long, slots: 3, scheduler: slrum}}")
	assertEqual(t, defaultFederation(want), got)
}

func TestClustersKeepTheirOrderAndMayBeNamedLikeKeysOrNumbers(t *testing.T) {
	names := []string{"z", "home", "ssh", "01", "no", "A_b-c.d"}
	text := "home: 01\nclusters:\n  " + strings.Join(names, ": {scheduler: host}\n  ") + ": {scheduler: host}\n"
	federation := mustParse(t, text)
	assertEqual(t, names, federation.Names())
	assertEqual(t, "01", federation.Home)
}

func TestAliasesAndMerges(t *testing.T) {
	federation := mustParse(t, `
clusters:
  a: &a {scheduler: slurm, ssh: a, options: &options [-A, lab], env: &env {X: 1, Y: 1}}
  b: &b
    ssh: b
    <<: *a
    env: {<<: *env, Y: 2}
    variants: [*options]
  c: {<<: [*b, *a], poll: 5s}
  d: *a
`)
	a := defaultCluster("a", "slurm")
	a.SSH, a.Options, a.Env = "a", []string{"-A", "lab"}, map[string]string{"X": "1", "Y": "1"}
	b := a
	b.Name, b.SSH, b.Env, b.Variants = "b", "b", map[string]string{"X": "1", "Y": "2"}, [][]string{a.Options}
	c := b
	c.Name, c.Poll = "c", 5*time.Second
	d := a
	d.Name = "d"
	assertEqual(t, defaultFederation(a, b, c, d), federation)
}
