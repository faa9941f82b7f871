package needs

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"

	"jobrace/shared/federation"
	"jobrace/shared/job"
)

// A machine is a folder, written @ in the tests, that holds a home folder ~ with the project ~/p, and a scratch.
type machine string

func newMachine(t testing.TB, files ...string) machine {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	m := machine(root)
	for name := range strings.FieldsSeq(`@/data/set/a.csv @/data/set/b.csv @/data/other/c.bin @/scratch/runs/old/m.pt
		~/refs/genome ~/p/in.txt ~/p/.venv/bin/activate ~/.bashrc @/bin/python @/bin/srun @/bin/cat @/bin/seff
		@/bin/jupyter @/conda/bin/tool @/site/bin/solver`) {
		m.write(t, name, "")
	}
	m.write(t, files...)
	return m
}

// write takes pairs of a name, from ~/p, and a content.
func (m machine) write(t testing.TB, files ...string) {
	for file := range slices.Chunk(files, 2) {
		name := m.path(file[0])
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(m.fill(file[1])), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

func (m machine) path(name string) string {
	if name = m.fill(strings.Replace(name, "~", "@/home", 1)); filepath.IsAbs(name) {
		return name
	}
	return string(m) + "/home/p/" + name
}

func (m machine) fill(text string) string { return strings.ReplaceAll(text, "@/", string(m)+"/") }

func (m machine) short(text string) string {
	return strings.NewReplacer(string(m)+"/home/p/", "", string(m)+"/home", "~", string(m), "@").Replace(text)
}

// scan returns a job that is submitted from ~/p. The peer has all of its variables, and of the login's all but $WORK.
func (m machine) scan(script string, env ...string) Scan {
	env = strings.Fields(m.fill(strings.Join(env, " ")))
	if !strings.HasPrefix(script, "#!") {
		script = "#!/bin/sh\n" + script
	}
	dir := m.path("~/p")
	return Scan{
		Job:       job.Job{Script: []byte(m.fill(script)), Dir: dir, SubmitDir: dir, Env: env},
		Cluster:   federation.Cluster{Modules: map[string]string{"gcc/12": "GCC/12.3"}},
		HomeLogin: strings.Fields(m.fill("HOME=@/home PATH=@/bin SCRATCH=@/scratch WORK=@/data USER=me")),
		PeerEnv:   append([]string{"HOME=/u", "PATH=/usr/bin", "SCRATCH=/s"}, env...),
		Travels: func(name string) bool {
			return isInAny([]string{m.path("~"), m.path("@/data"), m.path("@/scratch")}, name) &&
				!strings.Contains(name[len(m):], "/.")
		},
	}
}

// paths describes in order of name all that a job touches, but for its shell, its folder and the plain files in that.
func (m machine) paths(found Requirements) string {
	var lines []string
	for _, p := range found.Paths {
		line := m.short(p.Home)
		if p.New != "" {
			line += "+" + p.New[len(p.Home)+1:]
		}
		var marks []string
		for _, mark := range []struct {
			is   bool
			text string
		}{
			{p.Output, "output"}, {p.Target, "target"}, {p.Partial && !p.Output, "partial"},
			{p.Entered, "entered"}, {p.Optional, "optional"},
			{p.Ambient, "ambient " + p.Variable}, {p.Unset != "", "$" + p.Unset},
			{p.Role != "", strings.TrimPrefix(p.Role, "the ")},
		} {
			if mark.is {
				marks = append(marks, mark.text)
			}
		}
		if marks != nil {
			line += "(" + strings.Join(marks, ",") + ")"
		}
		if p.Role != Interpreter && (!isInside(m.path("~/p"), p.Home) || p.Role != "") {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

func (m machine) steps(found Requirements) string {
	var lines []string
	for _, step := range found.Steps {
		line := m.short(step.Script)
		switch step.Need {
		case Command:
			line = step.Name
		case "":
			line += "?"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

// check takes pairs of a script and what describe says of it.
func (m machine) check(t *testing.T, describe func(Requirements) string, cases [][2]string, env ...string) {
	t.Helper()
	for _, c := range cases {
		if got := describe(m.scan(c[0], env...).Find()); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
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

func FuzzSteps(f *testing.F) {
	m := newMachine(f)
	f.Add("module load 'a;b' $(rm x); conda activate \"$HOME\"; . /etc/profile `x`; f() { f; }; f")
	f.Add("export PATH='/a;b':$PATH; spack load 'x;y'; eval \"$(conda shell.bash hook)\"; conda run -n 'a b' c")
	f.Add("a=(x ~/y); for i in ${a[@]} ../*; do srun apptainer exec -B $i:/b i.sif bash -c \"cp ${i%/*} $1\"; done")
	f.Add("from . import (a as b)\nR = Path.home() / f'{os.environ[\"A\"]}' % x.parents[1]\nk: ${oc.env:A,~/x}")
	f.Fuzz(m.checkAny)
}

// checkAny reads a text as a script, a program and settings. Steps run on a login node, so nothing of a script
// but its changes to the environment may get into one.
func (m machine) checkAny(t *testing.T, text string) {
	allowed := setOf("module source command conda mamba micromamba eval [ export spack")
	for _, first := range []string{"#!/bin/sh\n", "#!/bin/python\n", "#!/bin/csh\n"} {
		s := m.scan(first + text)
		s.Job.Args = []string{"", "-o", "../x"}
		found := s.Find()
		for _, step := range found.Steps {
			word, _, _ := strings.Cut(step.Script, " ")
			if !allowed[filepath.Base(word)] || strings.ContainsAny(step.Script, markers) {
				t.Errorf("%q would run %q", text, step.Script)
			}
		}
		for _, p := range found.Paths {
			isClean := filepath.IsAbs(p.Home) && p.Home == filepath.Clean(p.Home)
			if !isClean || strings.ContainsAny(p.Home+p.New, markers) {
				t.Errorf("%q reports %+v", text, p)
			}
		}
	}
}

func TestAnyMixOfKnownWordsIsRead(t *testing.T) {
	commands := strings.Fields(`prog cd pushd popd . eval trap module ml [ shift set read echo printf dirname basename
		realpath git srun env bash python cp ls cat mktemp mkdir conda pip uv spack apptainer docker export declare
		A=~/x PATH=$A:$PATH A+=(x) f`)
	words := strings.Fields(`"" - -- -c -m -t -p -n -B -B: --mount --pwd --name= = : , / . .. ../.. ~ ~/refs @/data/*
		** {a,b} $A "$@" ${A[1]} ${A%/*} ${A:=$1} ${A/x/} $(pwd) $SLURM_JOB_ID $PWD PWD activate exec run load use env
		create venv "env activate x" 'a b' /a:/b >x <<<$A in.txt x.py ${oc.env:A,b}`)
	code := strings.Fields(`( ) [ ] { } , . = : / + % x Path join format parent parents 1 environ getenv chdir open
		dirname glob home import from __file__ sys.path.append "" "/" ".." "~" "--o" f"{x}/a" "$A" "{" 'w' '''`)
	shapes := []string{"%s", "%s | bash", "f() { %s; }", "for A; do %s; done", "while shift; do %s; done", "a || %s"}
	m, random := newMachine(t), rand.New(rand.NewPCG(1, 2))
	some := func(from []string, most int, between string) (text string) {
		for range 1 + random.IntN(most) {
			text += from[random.IntN(len(from))] + between
		}
		return text
	}
	for range 300 {
		var script string
		for range 8 {
			script += fmt.Sprintf(some(shapes, 1, "\n"), some(commands, 2, " ")+some(words, 5, " "))
		}
		// One line that is not valid would hide those after it.
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(script)), func(line string) bool {
			_, err := syntax.NewParser().Parse(strings.NewReader(line), "")
			return err != nil
		})
		m.checkAny(t, strings.Join(lines, ""))
		m.checkAny(t, some(code, 60, ""))
	}
}
