package sbatch

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"jobrace/shared/job"
)

func resolve(args []string, header string, env ...string) Request {
	caller := Caller{Dir: "/w", User: func() string { return "ada" }, Env: env}
	return Resolve(ParseArgs(args), []byte("#!/bin/sh\n"+header), caller)
}

func TestOptionsAreMergedAsSbatchMergesThem(t *testing.T) {
	for _, c := range []struct{ args, header, env, want string }{
		{args: "--job a --part=b -OJfoo -t 5 s -c 2", want: "--partition=b --overcommit --job-name=foo --time=5"},
		{args: "-J=foo --nice 5", want: "--job-name==foo --nice"},
		{args: "--tasks-per-node 2 --time 1 --time-m 2 -- -s", want: "--ntasks-per-node=2 --time=1 --time-min=2"},
		{
			args:   "-t 3 s",
			header: "#SBATCH -t 1 -p a -c 4",
			env:    "SBATCH_TIMELIMIT=2 SBATCH_PARTITION=b",
			want:   "--cpus-per-task=4 --partition=b --time=3",
		},
		{
			args:   "--mail-type=FAIL --requeue s",
			header: "#SBATCH --mail-type=END --no-requeue",
			want:   "--mail-type=END --mail-type=FAIL --requeue",
		},
		{env: "SBATCH_NO_REQUEUE=1 SBATCH_OVERCOMMIT=0 SBATCH_EXCLUSIVE=", want: "--exclusive --no-requeue"},
		{header: "#SBATCH -J\n  # note\n\n#SBATCH a#b -t 1\necho\n#SBATCH -t 2", want: "--job-name=a"},
		{header: " #SBATCH -t 1\n#sbatch -t 1\n##SBATCH -t 1\n#SBATCH-c 2", want: "--cpus-per-task=2"},
		{
			header: `#SBATCH --comment='a \' "b" #c' -J "" -t 1` + "\n#SBATCH x",
			want:   `--comment=a ' "b" #c --job-name=x`,
		},
		{
			args:   "-N 3 s",
			header: "#SBATCH -t 1\ntrue\n#PBS -l walltime=2:00,nodes=2:ppn=4,mem=1gb -j oe -V\n#PBS -Nx -m ae",
			want:   "--time=2:00 --ntasks=8 --mem=1g --job-name=x --mail-type=END,FAIL --nodes=3",
		},
		{header: "#PBS -N x\n#BSUB -n 2,4 -x -cwd /d", want: "--ntasks=4 --exclusive --chdir=/d"},
		{args: "--wrap x", header: "#SBATCH -t 1", want: "--wrap=x"},
	} {
		request := resolve(strings.Fields(c.args), c.header, strings.Fields(c.env)...)
		var words []string
		for _, option := range request.Job.Components[0].Options {
			words = append(words, Word(option))
		}
		if got := strings.Join(words, " "); got != c.want || request.StaysHome != "" {
			t.Errorf("%+v gave %q (%s)", c, got, request.StaysHome)
		}
	}
}

func TestJobracesOwnOptionsAreTakenOnlyBeforeTheScript(t *testing.T) {
	line := ParseArgs(strings.Fields("--race a,b -J --no-race --race-wait s --no-race"))
	if diff := cmp.Diff(strings.Fields("-J --no-race s --no-race"), line.Words); diff != "" {
		t.Error(diff)
	}
	diff := cmp.Diff(job.Options{{Name: "race", Value: "a,b"}, {Name: "race-wait", Bare: true}}, line.Race)
	if diff != "" {
		t.Error(diff)
	}
	if race := resolve(nil, "#JOBRACE a, b # why\ntrue\n#JOBRACE c").Race; race != "a, b" {
		t.Errorf("the script chose %q", race)
	}
}

func TestQuietIsRemovedInEverySpelling(t *testing.T) {
	got := ParseArgs(strings.Fields("-Q --qui -QOQ -QJQ -J -Q s -Q")).Loud
	if diff := cmp.Diff(strings.Fields("-O -JQ -J -Q s -Q"), got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatStaysHomeSaysWhy(t *testing.T) {
	for _, c := range []struct{ args, header, want string }{
		{args: "--x11 s", want: "does not know the option --x11"},
		{args: "--par x s", want: "does not know the option --par"},
		{header: "#SBATCH --site-thing=1", want: "--site-thing"},
		{header: "#SBATCH -J 'a", want: "unmatched quote"},
		{header: "#SBATCH --reservation=r", want: "--reservation"},
		{header: "#SBATCH -n 1\n#SBATCH HetJob\n#SBATCH -w n1", want: "--nodelist"},
		{header: "true\n#PBS -l nodes=n1+n2", want: "#PBS -l"},
		{args: "-o %j.%r s", want: "newest Slurm"},
		{args: "s \xff", want: "UTF-8"},
	} {
		if got := resolve(strings.Fields(c.args), c.header).StaysHome; !strings.Contains(got, c.want) {
			t.Errorf("%+v gave %q", c, got)
		}
	}
	if why := resolve([]string{"--ignore-pbs"}, "#PBS -?").StaysHome; why != "" {
		t.Error(why)
	}
}

func TestFilenamePatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"":                  "/w/d/slurm-42.out",
		"../%x.%u.%j.%J.%A": "/w/5%j.ada.42.42.42",
		"/l/%5j-%N-%3t-%s":  "/l/00042-n1-000-batch",
		"%a.%b.%%j.%q.%":    "/w/d/4294967294.4.%j.%q.%",
		`\%j`:               "/w/d/%j",
		"none":              "/dev/null",
	} {
		j := resolve([]string{"-D", "d", "-J", "5%j", "-o", pattern, "-e", pattern}, "").Job
		if got := j.Stdout.Expand("42", "n1"); got != want || j.Stderr != "" {
			t.Errorf("%q gave %q and %q, want %q", pattern, got, j.Stderr, want)
		}
	}
}

func TestExport(t *testing.T) {
	for export, want := range map[string]string{
		"ALL": "A=0 B=0", "NONE": "", "NIL": "", "A": "A=0",
		"NONE,A=1": "A=1", "ALL,A=1": "B=0 A=1", "A=1,ALL": "A=0 B=0", `C="x,y",Z`: `C="x,y"`,
	} {
		if got := strings.Join(resolve([]string{"--export=" + export}, "", "A=0", "B=0").Job.Env, " "); got != want {
			t.Errorf("--export=%s gave %q, want %q", export, got, want)
		}
	}
	if names := ExportNames(`A=secret,B="x,y"`) + " " + ExportNames("A=secret,all"); names != "A,B ALL" {
		t.Error(names)
	}
}

func TestTheIdIsFoundInEveryShapeOfReply(t *testing.T) {
	for _, reply := range []string{"123", "123;b", "Submitted batch job 123", "Submitted batch job 123 on cluster b"} {
		for _, banner := range []string{"", "Quota: 99 of 100\n", "2026\n7; see 8\n"} {
			if id := FindID(banner + reply + "\nCharged 5 units to 77\n"); id != "123" {
				t.Errorf("%q gave %q", banner+reply, id)
			}
		}
	}
	if id := FindID("Submitted batch job soon\n12 jobs\n"); id != "" {
		t.Errorf("found %q", id)
	}
}

func FuzzResolve(f *testing.F) {
	f.Add("-QJ a\x00--out=%5j\x00:\x00-n1\x00s\x00x", "#SBATCH -t '1' hetjob\n#PBS x")
	f.Add("--race\x00a\x00-D\x00%\\\x00--export=A=\"x,\x00--",
		"#SBATCH -o 'a\\ b'#\n#SBATCH hetjob\n#JOBRACE off\n#PBS -l select=2:ncpus=4:mpiprocs=2")
	f.Add("--wrap\x00x\x00-e%99999999999999999999a", "#BSUB -n 1, -cwd\n")
	f.Fuzz(func(t *testing.T, joined, header string) {
		args := strings.Split(joined, "\x00")
		line := ParseArgs(args)
		if len(line.Race) == 0 && !slices.Equal(line.Words, args) {
			t.Errorf("the real command would get %q for %q", line.Words, args)
		}
		if line.Unknown == nil && ParseArgs(line.Loud).Has("quiet") {
			t.Errorf("%q is still quiet", line.Loud)
		}
		if same := line.WordsWith(nil, nil); !slices.Equal(same, line.Words) {
			t.Errorf("adding nothing made %q of %q", same, line.Words)
		}
		if output := resolve(args, header).Job.Stdout.Expand("1", "n"); !strings.HasPrefix(output, "/") {
			t.Errorf("the output is %q", output)
		}
	})
}
