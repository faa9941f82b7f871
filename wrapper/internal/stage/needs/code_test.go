package needs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/job"
)

var credentials = strings.Fields(".env .Renviron .aws kaggle.json deploy_key in/s2.cfg conf/keys.yaml pkg/settings.py")

// codeOf reads a script in a project that holds the credentials, and pairs of names and contents.
func codeOf(t testing.TB, script string, env []string, files ...string) (*Code, string) {
	dir := t.TempDir()
	for _, name := range append(credentials, "in/s1.txt", "conf/train.yaml") {
		files = append([]string{name, ""}, files...)
	}
	for file := range slices.Chunk(files, 2) {
		name := filepath.Join(dir, file[0])
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return ReadCode(job.Job{Script: []byte("#!/bin/sh\n" + script), Dir: dir, SubmitDir: dir, Env: env}), dir
}

func TestWhichCredentialsAJobMayRead(t *testing.T) {
	all, visible := strings.Join(credentials, " "), strings.Join(credentials[3:], " ")
	for _, c := range []struct{ script, python, want string }{
		{"cat in/s1.txt conf/train.yaml # not deploy_key\ncp in/s1.txt .; cd .; echo $((2 * 3)) $*", "", ""},
		{"mkdir -p in; cd conf; env A=1 prog train.yaml; case $1 in/x) ;;\n*) ;; esac", "", ""},
		{"cat in/*.txt; pip install -e .", "", ""},
		{"ssh -i deploy_key host", "", "deploy_key"},
		{`bash -c ". $PWD/.env"`, "", ".env"},
		{"cat in/*", "", "in/s2.cfg"},
		{"cat in/s$SLURM_ARRAY_TASK_ID.cfg", "", "in/s2.cfg"},
		{`D=in; for f in "$D"/*; do :; done`, "", "in/s2.cfg"},
		{"cd conf && prog keys.yaml", "", "conf/keys.yaml"},
		{"prog --key=${KEY:-deploy_key}", "", "deploy_key"},
		{"prog --data=in/", "", "in/s2.cfg"},
		{"xargs cat <list.txt", "", "in/s2.cfg"},
		{"prog job.yaml", "", "deploy_key"},
		{"wc -c *", "", visible},
		{"ls -l", "", visible},
		{"tar czf /tmp/all.tgz .", "", all},
		{"cp -r . $TMPDIR", "", all},
		{"Rscript fit.R", "", ".Renviron"},
		{"kaggle datasets list", "", "kaggle.json"},
		{"python a.py", "conf = 2 * 3\nfor x in os.environ: print(x.split('.'), open('conf/train.yaml', 'r'))", ""},
		{"python a.py", "from dotenv import load_dotenv", ".env"},
		{"python a.py", "import boto3", ".aws"},
		{"python a.py", "from pkg.settings import KEY", "pkg/settings.py"},
		{"python a.py", "open(os.path.join('conf', name))", "conf/keys.yaml"},
		{"python a.py", "open(f'in/s{i}.cfg')", "in/s2.cfg"},
		{"python a.py", "open('in/s' + i + ending)", "in/s2.cfg"},
		{"python a.py", "glob.glob('**/*.cfg')", "in/s2.cfg"},
		{"python a.py", "os.walk('.')", all},
	} {
		code, dir := codeOf(t, c.script, nil, "a.py", c.python,
			"list.txt", "in/s2.cfg\n", "job.yaml", "key: deploy_key\n")
		read := slices.DeleteFunc(slices.Clone(credentials), func(name string) bool {
			return !slices.ContainsFunc(code.Uses(), func(pattern string) bool { return Covers(pattern, dir+"/"+name) })
		})
		if got := strings.Join(read, " "); got != c.want {
			t.Errorf("%q %q reads %q, want %q", c.script, c.python, got, c.want)
		}
	}
}

func TestAVariableMayNameTheCredential(t *testing.T) {
	code, dir := codeOf(t, "prog", []string{"GOOGLE_APPLICATION_CREDENTIALS=kaggle.json"})
	if !slices.Contains(code.Uses(), dir+"/kaggle.json") {
		t.Errorf("it uses %q", code.Uses())
	}
}

func TestWhichVariablesAJobMayRead(t *testing.T) {
	code, _ := codeOf(t, "# $COMMENT\necho ${A:-1}; . lib.sh; outer; python a.py job.yaml; "+
		"curl https://github.com/x/$B",
		[]string{"BASH_FUNC_outer%%=() { inner\n}", "BASH_FUNC_inner%%=() { echo $C\n}",
			"BASH_FUNC_idle%%=() { echo $IDLE\n}"},
		"lib.sh", "echo $D", "a.py", "import b\nWandbLogger()\nModel.from_pretrained(api)", "b.py", "os.getenv('E')",
		"job.yaml", "key: ${oc.env:F}", "other.py", "os.getenv('OTHER'); import openai")
	var read []string
	const names = "A B C D E F COMMENT IDLE OTHER HF_TOKEN WANDB_API_KEY OPENAI_API_KEY GITHUB_TOKEN API_KEY"
	for name := range strings.FieldsSeq(names) {
		if code.Names(name) || code.Reader(name) != "" {
			read = append(read, name)
		}
	}
	if got := strings.Join(read, " "); got != "A B C D E F HF_TOKEN WANDB_API_KEY" {
		t.Errorf("it reads %s", got)
	}
}

func TestWhetherAJobSpeaksOfResuming(t *testing.T) {
	for python, want := range map[string]bool{"torch.load(last_ckpt)": true, "ModelCheckpoint()": true,
		"# resume": false} {
		if code, _ := codeOf(t, "python a.py", nil, "a.py", python); code.Resumes() != want {
			t.Errorf("%q resumes: %t", python, !want)
		}
	}
}

func FuzzUses(f *testing.F) {
	f.Add(`cat "$D"/[a-/*.x **/../in ${A:-{b,c}} ~/x`)
	_, dir := codeOf(f, "", nil)
	f.Fuzz(func(t *testing.T, script string) {
		for _, pattern := range ReadCode(job.Job{Script: []byte(script), Dir: dir}).Uses() {
			Covers(pattern, dir+"/in/s2.cfg") // It must not panic.
			if !filepath.IsAbs(pattern) {
				t.Errorf("%q is not absolute", pattern)
			}
		}
	})
}

// BenchmarkReadCode reads a project of 100 modules with 300 lines each.
func BenchmarkReadCode(b *testing.B) {
	var files []string
	for i := range 100 {
		module := fmt.Sprintf("import m%d\n", i+1)
		for line := range 300 {
			module += fmt.Sprintf("    loss_%d = model.step(batch['image'], rate=0.1 * scale)  # one step\n", line)
		}
		files = append(files, fmt.Sprintf("m%d.py", i), module)
	}
	code, _ := codeOf(b, "python m0.py", nil, files...)
	for b.Loop() {
		ReadCode(code.job)
	}
}
