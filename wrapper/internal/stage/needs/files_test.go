package needs

import (
	"slices"
	"strings"
	"testing"
)

// checkFile takes pairs of a file's content and the paths of a script that names the file.
func checkFile(t *testing.T, script, name string, cases [][2]string) {
	t.Helper()
	m := newMachine(t, "~/ckpt/m.pt", "", "~/my data/f", "", "inner.yaml", "d: ~/refs")
	for _, c := range cases {
		m.write(t, name, c[0])
		if got := m.paths(m.scan(script).Find()); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestPathsInLists(t *testing.T) {
	const both = "@/data/set/a.csv @/data/set/b.csv"
	checkFile(t, "while read f; do prog $f; done <files.txt", "files.txt", [][2]string{
		{"@/data/set/a.csv\n@/data/set/b.csv", both},
		{"\ufeff@/data/set/a.csv\r\n@/data/set/b.csv\r\n# ~/refs\r\n", both},
		{"@/data/set/a.csv 3\nid\t@/data/set/b.csv", both},
		{"../refs/genome\n~/my data/f\n", "~/my data/f ~/refs/genome"},
		{"inner.yaml", "~/refs"},
		{"this was copied from @/data/set.", "@/data/set(optional)"},
		{"1/2 and/or / .. http://host@/data", "~(optional)"},
	})
	checkFile(t, "prog ~/t.csv", "~/t.csv", [][2]string{
		{"id,file\n1,@/data/set/a.csv\n2,\"refs/genome\"\n", "@/data/set/a.csv ~/refs/genome ~/t.csv"},
	})
	checkFile(t, "lmp -in in.melt", "in.melt", [][2]string{{"read_data ../refs/genome # ~/ckpt", "~/refs/genome"}})
	checkFile(t, "prog >files.txt; prog files.txt", "files.txt", [][2]string{{"~/refs", ""}})
}

func TestPathsInSettings(t *testing.T) {
	checkFile(t, "prog --config=c.yaml", "c.yaml", [][2]string{
		{"data: ~/refs # not ~/ckpt\nhelp: ~/ckpt", "~/refs"},
		{"a: ${SCRATCH}/runs\nb: '$HOME/refs'", "@/scratch/runs ~/refs"},
		{"a: ${oc.env:SCRATCH}/runs/old\nb: ${oc.env:NONE,@/data}/set", "@/data/set @/scratch/runs/old"},
		{"paths:\n  root: @/data\ntrain: ${paths.root}/set", "@/data/set"},
		{"out_dir: $SCRATCH/runs\nlog: ~/logs/${now:%H}/x", "@/scratch/runs(target) ~+logs(output,target)"},
		{
			"files: [~/refs, ~/ckpt]\nmore:\n  - @/data/set\n  - {d: @/data/other}",
			"@/data/other @/data/set ~/ckpt ~/refs",
		},
		{"base: inner.yaml\nself: c.yaml\nd: ~/my data", "~/my data ~/refs"},
	})
	checkFile(t, "prog c.json", "c.json", [][2]string{
		{`{"data":"~\/refs","output": "@/scratch/runs", "n": ["../ckpt"]}`, "@/scratch/runs(target) ~/ckpt ~/refs"},
	})
	checkFile(t, "pixi run train", "pixi.toml", [][2]string{
		{"[tasks]\ntrain = \"python t.py inner.yaml --data @/data/set --out=$SCRATCH/runs\"",
			"@/data/set @/scratch/runs(target) ~/refs"},
	})
	checkFile(t, `python -c 'hydra.main(config_path="conf")'`, "conf/data/a.yaml", [][2]string{
		{"root: ~/refs", "~/refs(optional)"},
	})
}

func TestPathsInPrograms(t *testing.T) {
	checkFile(t, "python a.py --given=x", "a.py", [][2]string{
		{"open('@/data/set/a.csv')  # '@/data'\nload(\"../refs\", 'inner.yaml')", "@/data/set/a.csv ~/refs"},
		{`torch.load(Path.home()/"ckpt"/"m.pt")`, "~/ckpt/m.pt"},
		{`torch.save(m, Path.home() / "new" / "m.pt")`, "~+new/m.pt(output,target)"},
		{`f(os.path.expanduser("~/refs"), Path("~/ckpt").expanduser())`, "~/ckpt ~/refs"},
		{"f(os.path.join(\n  os.environ[\"SCRATCH\"],\n  \"runs\", name))", "@/scratch/runs(partial)"},
		{"Trainer(os.environ['SCRATCH'])", "@/scratch(partial)"},
		{"os.makedirs(f'../ckpt/{x}'); open('~/refs/genome', 'wb')", "~/ckpt(target,partial) ~/refs/genome(target)"},
		{"plot_outputs('@/data/set'); create_loader('@/data/other')", "@/data/other @/data/set"},
		{"data.to_csv('@/data/set/a.csv')", "@/data/set/a.csv(target)"},
		{`f(os.path.join(os.getenv("SCRATCH"), "runs", os.environ["SLURM_JOB_ID"]))`, "@/scratch/runs(output)"},
		{`f(f"{os.environ['SCRATCH']}/runs/{run}/m.pt")`, "@/scratch/runs(output) @/scratch/runs/old/m.pt"},
		{
			"root = Path(os.environ.get('D', '@/data'))\nf(root / 'set', root.joinpath('other'))",
			"@/data/other @/data/set",
		},
		{"self.d: str = '@/data'\nf('{}/set'.format(self.d), '%s/other' % self.d)", "@/data/other @/data/set"},
		{"DATA = '@/data/set' if big else '@/data/other'", "@/data/other @/data/set"},
		{"f(Path(__file__).resolve().parents[1] / 'refs')", "~/refs"},
		{"f(join(dirname(dirname(abspath(__file__))), 'refs'))", "~/refs"},
		{"for f in Path('@/data/set').glob('a*.csv'): pass", "@/data/set/a.csv"},
		{"os.chdir('@/data')\nopen('set/a.csv')", "@/data(entered) @/data/set/a.csv"},
		{"os.system('prog --in ~/refs')", "~/refs"},
		{"c = {'a': '@/data/set', 'out': ['@/data/other']}", "@/data/other @/data/set"},
		{"p.add_argument('--data', default='@/data/set', help='as in @/data')", "@/data/set"},
		{"p.add_argument('--save-dir',\n  default='@/scratch/runs')", "@/scratch/runs(target)"},
		{"p.add_argument('--given', default='@/data/set')", "@/data/set(optional)"},
		{"f(Path.home() / name)", "~(partial,optional)"},

		{
			"'''Reads\n@/data.'''\nprint('@/data'); raise ValueError('@/data'); x = a / b; '/'.join(c); get('/api/v1')",
			"",
		},
		{"log('could not find the file @/data/set')", "@/data/set(optional)"},
	})
	checkFile(t, "Rscript a.R", "a.R", [][2]string{
		{`d <- read.csv(file.path(Sys.getenv("SCRATCH"), "runs", "old"))`, "@/scratch/runs/old"},
		{"f <- function(x) {\n  root <- '@/data'\n  readRDS(paste0(root, '/set'))\n}", "@/data/set"},
	})
	checkFile(t, "julia a.jl", "a.jl", [][2]string{
		{`x = A'; load(joinpath(homedir(), "refs"), "$(ENV["X"])", ENV["SCRATCH"] * "/runs")`, "@/scratch/runs ~/refs"},
		{`load("$(ENV["SCRATCH"])/runs/old", "$(homedir())/refs")`, "@/scratch/runs/old ~/refs"},
		{`load("$(@__DIR__)/../refs")`, "~/refs"},
	})
	checkFile(t, "papermill a.ipynb", "a.ipynb", [][2]string{
		{`{"cells": [{"cell_type": "code", "source": ["open(\"~/refs\")\n"], "outputs": ["~/ckpt"]}]}`, "~/refs"},
	})
}

func TestTheModulesThatPythonImportsAreRead(t *testing.T) {
	m := newMachine(t, "pkg/__init__.py", "", "pkg/x.py", "from . import (\n  y as z,\n)\nopen(z.ROOT + '/set')",
		"pkg/y.py", "import pkg.x\nROOT = '~/refs'", "pkg/idle.py", "open('~/p/../.bashrc')",
		"pkg/__main__.py", "import pkg.y",
		"up.py", "sys.path.append('..')\nimport os, shared.io", "~/shared/io.py", "open('@/data/other')",
		"lib.py", "from tool import f", "@/data/lib/tool.py", "open('@/data/set')")
	m.write(t, "~/refs/set", "")
	m.check(t, m.paths, [][2]string{
		{"python -u -m pkg.x", "~/refs ~/refs/set"},
		{"torchrun --nproc 2 -m pkg", "~/refs"},
		{"python up.py", "@/data/other ~(entered) ~/shared(entered) ~/shared/io.py"},
		{"PYTHONPATH=@/data/lib:$PYTHONPATH python lib.py", "@/data/lib(entered) @/data/lib/tool.py @/data/set"},
		{"python - <<EOF\nopen('$SCRATCH/runs')\nEOF", "@/scratch/runs"},
		{"#!@/bin/python\nopen('@/data/set')", "@/data/set"},
	})
	m.check(t, m.paths, [][2]string{{"python lib.py", "@/data/lib(entered) @/data/lib/tool.py @/data/set"}},
		"PYTHONPATH=@/data/lib")
}

func TestEditableInstalls(t *testing.T) {
	const packages = "/lib/python3.12/site-packages/"
	m := newMachine(t, "~/a/src/a.py", "open('@/data/set')", "~/b/b/__init__.py", "", "~/c/c.py", "", "~/d/d.py", "",
		".venv/pyvenv.cfg", "", ".venv/bin/python", "",
		".venv"+packages+"__editable__.a-1.pth", "@/home/a/src\n",
		".venv"+packages+"other.pth", "import os\n./inside.egg\n@/gone\n",
		"@/conda/envs/lab/conda-meta/history", "",
		"@/conda/envs/lab"+packages+"__editable___b_finder.py", "MAPPING: dict[str, str] = {'b': '@/home/b/b'}",
		"@/conda/envs/lab"+packages+"c.egg-link", "@/home/c\n.",
		"~/.local"+packages+"easy-install.pth", "@/home/d\n")
	const mark = "(entered,editable install)"
	const venv, lab, own = "~/a/src" + mark, "~/b" + mark + " ~/c" + mark, "~/d" + mark
	m.check(t, m.paths, [][2]string{
		{"cat in.txt", ""},
		{"python x.py", own},
		{". .venv/bin/activate; python x.py", ".venv/bin/activate(sourced file) " + venv},
		{".venv/bin/python -c 'import a'", ".venv/bin/python(program) @/data/set " + venv + " ~/a/src/a.py"},
		{"uv run python x.py", venv},
		{"conda activate lab; python x.py", lab + " " + own},
	}, "CONDA_EXE=@/conda/bin/conda")
	m.check(t, m.paths, [][2]string{{"python x.py", venv}}, "VIRTUAL_ENV=@/home/p/.venv", "PATH=@/home/p/.venv/bin")
}

func TestSourceActivateUsesTheCondaOnPath(t *testing.T) {
	m := newMachine(t, "~/forge/bin/conda", "", "~/forge/envs/lab/conda-meta/history", "")
	m.check(t, m.software, [][2]string{{"source activate lab", "~/forge/bin/conda ~/forge/envs/lab"}},
		"PATH=@/home/forge/bin")
}

func TestTheEnvironmentsOfAProjectsManager(t *testing.T) {
	m := newMachine(t, ".venv/pyvenv.cfg", "", "sub/.venv/pyvenv.cfg", "", "other/pyvenv.cfg", "",
		".pixi/envs/default/bin/python", "", ".pixi/envs/gpu/bin/python", "")
	for script, want := range map[string]string{
		"uv run x.py":               ".venv",
		"uv run --project sub x.py": "sub/.venv",
		"export UV_PROJECT_ENVIRONMENT=other; uv run x.py": "other",
		"pixi run python -e 1":                             ".pixi/envs/default",
		"pixi run -e gpu python x.py":                      ".pixi/envs/gpu",
		"pixi run train":                                   ".pixi/envs/default .pixi/envs/gpu",
		`eval "$(pixi shell-hook)"`:                        ".pixi/envs/default",
	} {
		m.check(t, m.software, [][2]string{{script, want}})
	}
}

func (m machine) software(found Requirements) string {
	var names []string
	for _, name := range slices.Sorted(slices.Values(found.Software)) {
		names = append(names, m.short(name))
	}
	return strings.Join(names, " ")
}
