package condor

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/job"
)

// What the real commands make of these texts is tested in contrib/e2e.

func TestWordsSurviveJoiningAndSplitting(t *testing.T) {
	parts := []string{"", "a", " ", "\t", "'", `"`, `\`, "é"}
	for n := range 8 * 8 * 8 * 8 {
		words := []string{parts[n&7] + parts[n>>3&7] + parts[n>>6&7], parts[n>>9]}
		value := JoinWords(words)
		if got := splitWords(strings.ReplaceAll(value[1:len(value)-1], `""`, `"`)); !slices.Equal(got, words) {
			t.Fatalf("%q came back as %q", words, got)
		}
	}
}

func TestADescriptionKeepsTextAsText(t *testing.T) {
	var d Description
	d.Set("output", `$(Cluster) $ENV(HOME)\`)
	d.SetVerbatim("+Tag", "$(Cluster)")
	text, err := d.Text()
	want := "output = $(DOLLAR)(Cluster) $(DOLLAR)ENV(HOME)\\$(jobrace_nothing)\n+Tag = $(Cluster)\nqueue\n"
	if err != nil || text != want {
		t.Errorf("%q, %v", text, err)
	}
	d.Set("output", "a\nqueue 100")
	if _, err := d.Text(); err == nil {
		t.Error("a line break was let through")
	}
	for _, line := range []string{"queue 5", "a = 1\nqueue", `a = b \`, "include : x = y"} {
		if command, err := ParseCommand(line); err == nil {
			t.Errorf("%q was taken for %v", line, command)
		}
	}
}

func TestParseArgs(t *testing.T) {
	for args, want := range map[string]CommandLine{
		"":                                  {File: "-"},
		"-terse a=1 job.sub -a b=2":         {File: "job.sub", Lines: []string{"a=1", "b=2"}},
		"job.sub -queue x in a b -a c=3":    {File: "job.sub", Lines: []string{"c=3"}},
		"-batch-name other -file job.sub":   {File: "job.sub"},
		"executable=x -q 1":                 {Lines: []string{"executable=x"}},
		"-i":                                {File: "-", Bypass: "-interactive"},
		"-dry-run:cluster=3 out -d job.sub": {File: "job.sub", Bypass: "-dry-run"},
	} {
		if diff := cmp.Diff(want, ParseArgs(strings.Fields(args))); diff != "" {
			t.Error(args, diff)
		}
	}
}

func TestOnlyReferencesAreReplaced(t *testing.T) {
	got := ReplaceReferences(`regexp("a \"MY.b\"", TARGET.Name) && my.Size > 1e3 && Gpu.Id`,
		func(scope, name string) string { return "<" + scope + " " + name + ">" })
	if want := `regexp("a \"MY.b\"", <target Name>) && <my Size> > 1e3 && < Gpu>.Id`; got != want {
		t.Errorf("%s, want %s", got, want)
	}
}

func TestAJobHasOnlyWhatItsDescriptionAskedFor(t *testing.T) {
	ad := ParseAds(`Cmd = "/w/run"
Iwd = "/w"
JobUniverse = 5
ShouldTransferFiles = "IF_NEEDED"
TransferInput = "../shared/,img.sif,osdf:///a"
TransferOutput = "deep/a,b"
TransferOutputRemaps = "b = /far/b\;c"
WantContainer = true
ContainerImage = "img.sif"
RequestDisk = DiskUsage
RequestMemory = ifthenelse(MemoryUsage =!= undefined,MemoryUsage,(ImageSize + 1023) / 1024)
RequireGPUs = Capability >= GPUsMinCapability && GlobalMemoryMb >= GPUsMinMemory
JobMaxRetries = 2
OnExitRemove = NumJobCompletions > JobMaxRetries || ExitCode =?= 0 || ExitCode =?= 5
x509userproxy = "/tmp/x509up_u1"
Own = 1
SiteAdded = 2
AccountingGroup = "lab.ada"
`)[0]
	j, staysHome := JobOf(ad, ReadSource(CommandLine{File: "-"}, []byte("+Own = 1\n+AccountingGroup = \"lab.ada\"\n")))
	want := job.Options{
		{Name: "max_retries", Value: "2"}, {Name: "transfer_output_files", Value: "deep/a,b"},
		{Name: "transfer_output_remaps", Value: `b = /far/b\;c`},
		{Name: "x509userproxy"}, {Name: "+Own", Value: "1"},
		{Name: "retry_until", Value: "5"}, {Name: "should_transfer_files", Value: "YES"},
		{Name: "executable", Value: "/w/run"}, {Name: "container_image", Value: "/w/img.sif"},
		{Name: "transfer_input_files", Value: "/shared/,osdf:///a"},
	}
	if diff := cmp.Diff(want, j.Components[0].Options); diff != "" || staysHome != "" {
		t.Error(staysHome, diff)
	}
	if !slices.Equal(j.Inputs, []string{"/w/run", "/shared", "/w/img.sif"}) ||
		!slices.Equal(j.Outputs, []string{"/far/b;c", "/w/a"}) {
		t.Errorf("inputs %q, outputs %q", j.Inputs, j.Outputs)
	}
	j, _ = JobOf(ad, Source{Partial: true})
	if !j.Components[0].Options.Has("+Own") {
		t.Error("an attribute of unread text was left behind")
	}
}

func TestRemapsApplyAsInHTCondor(t *testing.T) {
	remaps := SplitRemaps("out/a = a.7; out = run.7; out = ignored; run.7 = /far/7; loop = loop")
	for name, want := range map[string]string{
		"out/a":      "a.7",
		"out/deep/b": "/far/7/deep/b",
		"outer/a":    "outer/a",
		"loop":       "loop",
	} {
		if got := Remapped(remaps, name); got != want {
			t.Errorf("%s lands as %s, want %s", name, got, want)
		}
	}
}

func TestWhatAnUnknownCommandMadeIsKept(t *testing.T) {
	const common = "ClusterId = 1\nProcId = 0\nJobUniverse = 5\nTotalSubmitProcs = 1\nSiteDefault = 1\n"
	ad := ParseAds(common + "TransferFancy = 3\nTransformed = 1\nLongJob = true\nRequestMemory = 128\n" +
		"JobraceRace = \"true\"\n")[0]
	source := ReadSource(CommandLine{File: "-"},
		[]byte("n = 3\nfancy = $(n)$(Item)\nLongJob = true\nlog = $(n)\nqueue"))
	tried := source.Tried(func(description string) string {
		if strings.Contains(description, "\nfancy = $(n)1\n") && !strings.Contains(description, "log") {
			return common + "TransferFancy = 31\n"
		}
		return common
	})
	array, err := ArrayOf(ad, tried, "schedd")
	j, _ := JobOf(ad, tried)
	want := job.Options{
		{Name: "+LongJob", Value: "true"}, {Name: "TransferFancy", Value: "3"}, {Name: "executable", Value: "."},
	}
	for _, j := range []job.Job{j, TaskOf(job.Job{Array: &array}, 0, ad)} {
		if diff := cmp.Diff(want, j.Components[0].Options); diff != "" || err != nil {
			t.Error(err, diff)
		}
	}
	if ClassOf("TransferFancy") != Unknown || Drop(want, []string{"+transferfancy"}).Has("TransferFancy") {
		t.Error("the attribute is not unknown, or cannot be dropped")
	}
	j, _ = JobOf(ad, source.Tried(func(string) string { return "" }))
	if !j.Components[0].Options.Has("Transformed") {
		t.Error("with no dry run, an attribute that nothing explains was passed over")
	}
	description := []byte("log = a\nrequest_cpus = 1\n+Own = 1\nrace = true")
	ReadSource(CommandLine{File: "-"}, description).Tried(func(text string) string {
		t.Errorf("known commands were tried: %s", text)
		return ""
	})
}
