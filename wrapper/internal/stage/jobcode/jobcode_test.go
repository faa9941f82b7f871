package jobcode

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/job"
)

func project(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(dir+"/"+name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(dir+"/"+name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestTextsFollowWhatTheCodeNames(t *testing.T) {
	dir := project(t, map[string]string{
		"settings": "A=1", "lib/common.sh": "", "bin/run": "#!/bin/sh\nRscript plot.R",
		"bin/plot.R": "", "sub/main.py": "import os, helper",
		"sub/helper.py": "from pkg import model", "pkg/__init__.py": "",
		"pkg/model.py": "from .layers import x", "pkg/layers.py": "",
		"tool/__main__.py": "", "given.py": "", "Makefile": "",
		"unused.py": "", "commented.py": "", "data/in.csv": "1", "binary.py": "\x00",
	})
	script := `#!/bin/bash
# python commented.py
. settings; source "$(dirname "$0")"/lib/common.sh
$SLURM_SUBMIT_DIR/bin/run data/in.csv binary.py
make; python -m tool; cd sub && python main.py; python $1`
	var got []string
	for _, text := range Texts(job.Job{
		Dir: dir, SubmitDir: dir, Script: []byte(script), Args: []string{"given.py"},
	})[1:] {
		got = append(got, strings.TrimPrefix(text.Path, dir+"/"))
	}
	want := strings.Fields("Makefile bin/plot.R bin/run given.py lib/common.sh pkg/__init__.py " +
		"pkg/layers.py pkg/model.py settings sub/helper.py sub/main.py tool/__main__.py")
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestACommandOfTheUsersOwnIsRead(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "train"), []byte("#!/bin/sh\necho $RATE"), 0o700); err != nil {
		t.Fatal(err)
	}
	j := job.Job{
		Dir: t.TempDir(), Script: []byte("srun -n 1 train"), Env: []string{"HOME=" + home, "PATH=/bin:" + home},
	}
	if texts := Texts(j); len(texts) != 2 || texts[1].Path != filepath.Join(home, "train") {
		t.Errorf("read %v", texts)
	}
}
