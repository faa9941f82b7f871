package needs

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/job"
)

func findAmong(t *testing.T, files, script string) (dir string, found Requirements) {
	dir = t.TempDir()
	prepare := exec.Command("bash", "-ec", files)
	prepare.Dir = dir
	if output, err := prepare.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	j := job.Job{Dir: dir, Script: []byte("#!/bin/bash\n" + script), Env: []string{"PATH=" + os.Getenv("PATH")}}
	return dir, Scan{Job: j, Travels: func(name string) bool { return strings.HasPrefix(name, dir) }}.Find()
}

func TestAnEnvironmentThatWouldHaveToBeMadeIsNoted(t *testing.T) {
	const project, inline = "touch pyproject.toml", `printf '# /// script\n# dependencies = [\n#  "six"]\n' >a.py`
	for _, c := range []struct{ files, script, want string }{
		{project, "uv run a.py", "run `uv sync`"},
		{project, "uv sync; . .venv/bin/activate", "run `uv sync`"},
		{project, "srun pixi run train", "run `pixi install`"},
		{project, "poetry run train", "poetry finds"},
		{project + "; mkdir .venv", "uv run --with six a.py", "for one command"},
		{inline, "uv run a.py", "for one command"},
		{"", "uvx ruff", "for one command"},
		{project + "; mkdir .venv", "uv run a.py; poetry run train", ""},
		{"mkdir -p .pixi/envs/default", "pixi run train", ""},
		{project, "uv venv; uv pip install six; uv run a.py", ""},
		{project, "uv run --no-project a.py; uv --version", ""},
		{project, "conda activate x; poetry run train", ""},
		{"", "uv run a.py", ""},
	} {
		_, found := findAmong(t, c.files, c.script)
		got := found.Unbuilt
		if len(got) != min(len(c.want), 1) || got != nil && !strings.Contains(got[0].Why, c.want) {
			t.Errorf("%s: got %v, want %q", c.script, got, c.want)
		}
	}
}

func TestANameIsWalkedUnlessItEndsInASlash(t *testing.T) {
	dir, found := findAmong(t, "", "rsync -a a/ b; ls c")
	for name, want := range map[string]bool{"a": false, "b": true, "c": false} {
		if slices.Contains(found.Walked, dir+"/"+name) != want {
			t.Error(name, found.Walked)
		}
	}
}
