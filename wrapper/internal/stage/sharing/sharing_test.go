package sharing

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"jobrace/shared/job"
)

const sqliteFile = "SQLite format 3\x00 and its pages"

// project makes a folder with pairs of names and contents, and a job that runs there.
func project(t testing.TB, script string, files ...string) job.Job {
	dir := t.TempDir()
	for pair := range slices.Chunk(files, 2) {
		name := filepath.Join(dir, pair[0])
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(pair[1]), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return job.Job{
		Dir: dir, SubmitDir: dir, Script: []byte("#!/bin/bash\n" + script + "\n"), Args: []string{"s1"},
		Env: []string{"HOME=/home/ada", "PATH=/usr/bin", "TMPDIR=/scratch/ada"},
	}
}

func describe(j job.Job) string {
	words := map[Use]string{
		Writes: "writes", Queries: "queries", Locks: "locks", Awaits: "awaits", Signals: "signals",
		Updates: "updates", Picks: "picks", Creates: "creates", Keeps: "keeps",
	}
	var ties []string
	for _, tie := range Read(j).Ties {
		ties = append(ties, words[tie.Use]+" "+strings.TrimPrefix(tie.Path, j.Dir+"/"))
	}
	return strings.Join(ties, ", ")
}

var shellCases = map[string]string{
	`if mkdir claim.$1; then work; fi`:                                         "locks claim.s1",
	`for s in $(cat list); do mkdir "c/$s" 2>/dev/null || continue; go; done`:  "locks c/*",
	`mkdir lock || fail "it is locked"`:                                        "locks lock",
	`cd $TMPDIR; flock $OTHER/a work; cd -; flock b work`:                      "locks */a, locks b",
	`until mkdir lock; do sleep 1; done`:                                       "locks lock",
	`mkdir lock && { work; rmdir lock; }`:                                      "locks lock",
	"mkdir lock\nif [ $? = 0 ]; then work; fi":                                 "locks lock",
	`take() { mkdir "$1.lock"; }; if take a; then work; fi`:                    "locks a.lock",
	`set -e; mkdir lock; trap 'rmdir lock' EXIT; work`:                         "locks lock",
	`if (set -C; echo $$ >lock) 2>/dev/null; then work; fi`:                    "locks lock",
	`ln -s $$ lock 2>/dev/null || exit`:                                        "locks lock",
	`for f in todo/*; do mv "$f" doing/ || continue; work; done`:               "locks todo/*",
	`[ -e busy ] && exit; touch busy; work; rm busy`:                           "locks busy",
	`if [[ ! -e $1.taken ]]; then echo $SLURM_JOB_ID >$1.taken; work; fi`:      "locks s1.taken",
	`flock -w 5 ~/count.lock -c 'echo 1'`:                                      "locks /home/ada/count.lock",
	`(flock -x 9; work) 9>lock`:                                                "locks lock",
	`exec {fd}>>sub/lock; flock $fd`:                                           "locks sub/lock",
	`cd sub; srun -n1 bash -c "flock ../lock work"`:                            "locks lock",
	`if mkdir claim.$SLURM_ARRAY_TASK_ID; then work; fi`:                       "locks claim.*",
	`until [ -e READY ]; do echo waiting for READY; sleep 1; done`:             "awaits READY",
	`while [[ ! -s ${OUT:-out}/done ]]; do :; done`:                            "awaits out/done",
	`while :; do if test -f READY; then use READY; break; fi; sleep 1; done`:   "awaits READY",
	`for i in {1..60}; do [ -e READY ] && break; sleep 1; done`:                "awaits READY",
	`while (($(ls done/* | wc -l) < 4)); do sleep 5; done`:                     "awaits done/*",
	`until grep -q finished a.log; do sleep 5; done`:                           "awaits a.log",
	`while true; do for f in queue/*; do work; done; sleep 5; done`:            "awaits queue/*",
	`timeout 60 sh -c 'until [ -e "$0" ]; do sleep 1; done' READY`:             "awaits READY",
	`if ((RANK == 0)); then make READY & fi; until ls READY; do sleep 1; done`: "awaits READY",
	`sqlite3 runs "insert into t values ($1)"`:                                 "writes runs",
	"sqlite3 -cmd '.timeout 9' r.db <<END\nupdate t set a = 1;\nEND":           "writes r.db",
	`sqlite3 r.db 'select * from t'`:                                           "queries r.db",
	`optuna study optimize --storage sqlite:///$PWD/study`:                     "writes study",
	`export MLFLOW_TRACKING_URI=sqlite:///mlflow.db`:                           "writes mlflow.db",
	`CMD="tool --out=new.sqlite"; srun $CMD`:                                   "writes new.sqlite",
	`tool --store held`:                                                        "writes held",
	`cp held $TMPDIR; cd $TMPDIR; tool new.db`:                                 "queries held",
	`python3 -c "import sqlite3; sqlite3.connect('$1.db')"`:                    "keeps s1.db",
	"python - <<END\nwith FileLock('a.lock'): pass\nEND":                       "locks a.lock",
	`[ -e s1.started ] && exit; touch s1.started; sleep 5; echo $1 >>did`:      "locks s1.started",
	`for f in todo/*; do mv $f doing/ 2>/dev/null || continue; work; done`:     "locks todo/*",
	`mkdir lock || exit 0; work`:                                               "locks lock",
	`mkdir lock || exit 1; work; rmdir lock`:                                   "creates lock, locks lock",

	`n=$(($(cat n)+1)); echo $n > n`:                                   "updates n",
	`[ -f n ] || echo 0 >n; read n <n; echo $((n+1)) | tee n`:          "updates n",
	`echo $(($(<n)+1)) >n`:                                             "updates n",
	`sed -i "s/$1 todo/$1 done/" st.txt`:                               "updates st.txt",
	`perl -pi -e s/a/b/ st.txt; sed -i.bak -e 1d -e 2d list`:           "updates st.txt, updates list",
	`jq .n+=1 s.json >tmp.$$ && mv tmp.$$ s.json`:                      "updates s.json",
	`cp ckpt $TMPDIR; work; cp $TMPDIR/ckpt .`:                         "updates ckpt",
	`if [ -f ckpt ]; then n=$(cat ckpt); fi; echo $n >ckpt; work`:      "updates ckpt",
	`n=$(cat n.$1); echo $n >n.$1`:                                     "updates n.s1",
	`n=0; while [ -d run$n ]; do n=$((n+1)); done; mkdir run$n`:        "picks run*",
	`n=0; until [[ ! -e o/$n.log ]]; do ((n++)); done; work >o/$n.log`: "picks o/*.log",
	`for i in $(seq 99); do [ -d v$i ] || break; done; work v$i/out`:   "picks v*",
	`n=$(ls -d run* | wc -l); mkdir run$n`:                             "picks run*",
	`mkdir out || exit 1; mkdir out_$1 || { echo no; exit 2; }`:        "creates out, creates out_s1",
	`die() { exit 1; }; mkdir a || die; if ! mkdir b; then exit 1; fi`: "creates a, creates b",

	`cp in.tpl in; sed -i s/a/b/ in; work >t; cat t; work >t`:                  "",
	`if [ -f cache ]; then cat cache; else work >cache; fi`:                    "",
	`t=$SLURM_ARRAY_TASK_ID; sed -i 1d s$t; mkdir o$t || exit 1`:               "",
	`for f in $(cat list); do sed -i 1d $f; done; sed -n 1p a >b`:              "",
	`mkdir -p out && work; mkdir logs; mkdir tmp || true; mkdir run && cd run`: "",
	`rm -rf out && mkdir out && work; [ -d a ] || mkdir a; mv a b && gzip b`:   "",
	`if [ ! -d data ]; then mkdir data; tar xf data.tar; fi`:                   "",
	`if [ -f ckpt ]; then work --resume; else work; fi; touch ckpt; report`:    "",
	`[ -e done ] && exit; work; touch done; report`:                            "",
	`[ -f r.csv ] || echo a,b >r.csv; [ -f l ] || touch l; work >>r.csv`:       "",
	`if ! mv a b; then echo failed; exit 1; fi; ln -sf a b || exit`:            "",
	`serve >log & until grep -q up log; do sleep 1; done`:                      "",
	`until [ -s data ]; do wget -O data url; sleep 1; done`:                    "",
	`while sleep 60; do ls ckpt; done & work`:                                  "",
	`for f in a b; do [ -f $f ] || exit 1; work; sleep 1; done`:                "",
	`while read f; do [ -f "$f" ] && work; sleep 1; done <list`:                "",
	`until echo a >result; do sleep 1; done; while work; do sleep 1; done`:     "",
	`flock /tmp/gpu.lock work; flock $TMPDIR/l work; flock l.$$ work`:          "",
	`d=$(mktemp -d); sqlite3 $d/a.db .import; sqlite3 :memory: .import`:        "",
	`tool run-$SLURM_JOB_ID.db task-$SLURM_ARRAY_TASK_ID.db plain.db`:          "",
	`echo "use flock, sqlite:///a.db"; ls -l held; pip install duckdb # flock`: "",
}

func TestWhatAScriptShares(t *testing.T) {
	for script, want := range shellCases {
		if got := describe(project(t, script, "held", sqliteFile, "plain.db", "a text")); got != want {
			t.Errorf("%s: %q, want %q", script, got, want)
		}
	}
}

var programCases = map[string]string{
	"import sqlite3, sys\ndb = sqlite3.connect(sys.argv[1], timeout=9)":                        "writes s1",
	"import sqlite3 as sq\nDB = os.path.join('out', 'r.db')\nsq.connect(DB)":                   "writes out/r.db",
	"from sqlite3 import connect\nconnect(f'{name}.db')":                                       "writes *.db",
	"p.add_argument('--db', default='d.db')\nsqlite3.connect(args.db)":                         "writes d.db",
	"p.add_argument('--out-dir', default='d')\nsqlite3.connect(Path(args.out_dir) / 'r.db')":   "writes given/r.db",
	"optuna.create_study(\n  storage='sqlite:///study.db')":                                    "writes study.db",
	"sqlite3.connect('uuids.db')":                                                              "writes uuids.db",
	"create_engine('sqlite:///' + name)":                                                       "writes *",
	"sqlite3.connect('held').execute('select 1')":                                              "queries held",
	"sqlite3.connect('file:held?mode=ro', uri=True)":                                           "queries held",
	"lmdb.open('train',\n  readonly=True)":                                                     "queries train",
	"library.load('held.bin')":                                                                 "writes held.bin",
	"with open('n', 'r+') as f:\n  fcntl.flock(f.fileno(), fcntl.LOCK_EX)":                     "updates n, locks n",
	"with FileLock(out + '.lock'): pass":                                                       "locks *.lock",
	"os.open('claim', os.O_CREAT | os.O_EXCL)":                                                 "locks claim",
	"Path('claim').open('x')":                                                                  "locks claim",
	"for s in all:\n  try:\n    os.mkdir('c.%s' % s)\n  except FileExistsError:\n    continue": "locks c.*",
	"while not os.path.exists('READY'):\n  time.sleep(1)":                                      "awaits READY",
	"p = Path('out') / 'READY'\nfor _ in range(9):\n  if p.exists(): break\n  sleep(1)":        "awaits out/READY",
	"while True:\n  try:\n    open('f'); break\n  except FileNotFoundError:\n    sleep(1)":     "awaits f",
	"while (!file.exists('READY')) Sys.sleep(1)":                                               "awaits READY",
	"con <- dbConnect(RSQLite::SQLite(), 'r.db')":                                              "writes r.db",
	"from lib.store import save\nsave(1)":                                                      "writes runs.db",
	"import lib\nlib.save(1)":                                                                  "writes runs.db",
	"yaml.safe_load(open('conf.yaml'))":                                                        "writes tuned.db",

	"sqlite3.connect(f'run_{sys.argv[1]}.db')":                                        "keeps run_s1.db",
	"sqlite3.connect('runs1.db')":                                                     "writes runs1.db",
	"d = json.load(open('s.json'))\njson.dump(d, open('s.json', 'w'))":                "updates s.json",
	"def put(d):\n  with open(F, 'w') as f: f.write(d)\nF = 'n'\nput(open(F).read())": "updates n",
	"p = Path('n')\np.write_text(p.read_text() + 'x')":                                "updates n",
	"s = torch.load(f'{sys.argv[1]}.pt')\ntorch.save(s, f'{sys.argv[1]}.pt')":         "updates s1.pt",
	"d = pd.read_csv('r.csv')\nd.to_csv('t')\nos.replace('t', 'r.csv')":               "updates r.csv",
	"n = 0\nwhile os.path.exists(f'run{n}'):\n  n += 1":                               "picks run*",
	"for n in range(99):\n  d = 'v%d' % n\n  if not os.path.isdir(d):\n    break":     "picks v*",

	"s = torch.load('base.pt')\ntorch.save(s, 'tuned.pt')":                      "",
	"open('t', 'w').write(x)\nopen('t').read()\nopen('log', 'a')\nopen('log')":  "",
	"if exists('c.npy'):\n  x = np.load('c.npy')\nelse:\n  np.save('c.npy', x)": "",

	"from lib import mean\nmean(1)":                                                      "",
	"sqlite3.connect(':memory:'); duckdb.connect(); create_engine('sqlite://')":          "",
	"d = tempfile.mkdtemp()\nsqlite3.connect(d + '/a.db')\nFileLock(f'{d}/l')":           "",
	"j = os.environ['SLURM_JOB_ID']\nsqlite3.connect('r{}.db'.format(j))":                "",
	"create_engine(f\"sqlite:///{os.environ['TMPDIR']}/a.db\")":                          "",
	"try:\n  os.mkdir('out')\nexcept FileExistsError:\n  pass\nwork()":                   "",
	"if os.path.exists('ckpt'): load()\nwhile step():\n  time.sleep(1)":                  "",
	"for f in files:\n  if os.path.exists(f): break\n  time.sleep(1)":                    "",
	"\"\"\"Try sqlite:///a.db.\n\"\"\"\n# FileLock('a')\nwith threading.Lock(): clock()": "",
}

func TestWhatAProgramShares(t *testing.T) {
	const store = "import sqlite3\n\ndef mean(x):\n    return x\n\n" +
		"def opened():\n    return sqlite3.connect('runs.db')\n\n" +
		"def save(x):\n    opened().commit()\n\nif __name__ == '__main__':\n    save(0)\n"
	for text, want := range programCases {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			j := project(t, `python -u main.py "$@" --out-dir given`,
				"main.py", strings.ReplaceAll(text, "\n", lineEnd),
				"held", sqliteFile, "held.bin", sqliteFile, "conf.yaml", "storage: sqlite:///tuned.db\n",
				"lib/__init__.py", "from .store import (\n  mean,\n  save,\n)\n", "lib/store.py", store)
			if got := describe(j); got != want {
				t.Errorf("%q: %q, want %q", text, got, want)
			}
		}
	}
}

func TestTheFilesThatAJobRunsAreRead(t *testing.T) {
	files := []string{
		"lib.sh", `await() { until [ -e "$1" ]; do sleep 1; done; }`, "pkg/__main__.py", "FileLock('m')",
		"bin/step", "#!/bin/sh\n. \"$(dirname \"$0\")/../lib.sh\"; await $1",
		"client.sh", "until [ -s address ]; do sleep 1; done",
	}
	for script, want := range map[string]string{
		"source lib.sh":                    "",
		"source lib.sh; await a":           "awaits a",
		"srun bin/step b":                  "awaits b",
		"PATH=$PWD/bin:$PATH; step c":      "awaits c",
		"python -m pkg":                    "locks m",
		"cat client.sh; cp bin/step copy":  "",
		"hostname >address; serve":         "signals address",
		"work; hostname >address":          "",
		"hostname >where; touch up; serve": "",
	} {
		if got := describe(project(t, script, files...)); got != want {
			t.Errorf("%s: %q, want %q", script, got, want)
		}
	}
}

func TestAFunctionThatWasExportedIsRead(t *testing.T) {
	j := project(t, "guarded work")
	j.Env = append(j.Env, "BASH_FUNC_guarded%%=() {  flock lock \"$@\"\n}")
	if got := describe(j); got != "locks lock" {
		t.Errorf("it %s", got)
	}
}

func TestACompiledProgramThatLocksIsKnownByItsImports(t *testing.T) {
	program, err := os.ReadFile("/usr/bin/flock")
	if err != nil {
		t.Skip(err)
	}
	if got := describe(project(t, "./solver", "solver", string(program))); got != "locks *" {
		t.Errorf("it %s", got)
	}
}

func TestAJobInASandboxSharesOnlyAbsolutePaths(t *testing.T) {
	j := project(t, "flock a work; flock /data/b work")
	j.Dialect, j.Components = job.HTCondor, []job.Component{{Options: job.Options{{Name: "should_transfer_files"}}}}
	if got := describe(j); got != "locks /data/b" {
		t.Errorf("it %s", got)
	}
}

func TestWhichJobsMayWriteAnAwaitedFile(t *testing.T) {
	for _, c := range []struct {
		script, awaited string
		want            bool
	}{
		{"work; touch READY", "READY", true}, {"rm RUN.lock", "RUN.lock", true},
		{"work >part.$SLURM_JOB_ID", "part.*", true},
		{"python make.py", "out/READY", true}, {"touch done/$1", "done/*", true}, {"work", "*", true},
		{"touch ../READY", "../READY", true}, {"work", "../*", true},
		{"work >>results.csv; cd $PWD", "READY", false},
		{"cat READY", "READY", false}, {"work >$x.log", "part.*", false},
		{"work >out/a", "done/*", false}, {"touch READY", "../other/READY", false}, {"work", "../other/*", false},
	} {
		j := project(t, c.script, "make.py", "open(os.path.join(out, 'READY'), 'w')")
		if got := Read(j).MayWrite(filepath.Join(j.Dir, c.awaited)); got != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestEndlessCodeIsReadOnlyInPart(t *testing.T) {
	for _, script := range []string{
		"f() { f; f; f; f; f; f; f; f; f; f; }; f",
		"a=aa\n" + strings.Repeat("a=$a$a\n", 100), strings.Repeat("(", 1<<20),
		strings.Repeat("for a in 1 2 3 4; do ", 50) + "work" + strings.Repeat("; done", 50), "bash self.sh $1 $1",
		"python -c '" + strings.Repeat("a = a + a + a\nFileLock(a)\n", 5000) + "'",
	} {
		got := describe(project(t, "flock first work\n"+script, "self.sh", "bash self.sh a$1; bash self.sh b$1"))
		if !strings.HasPrefix(got, "locks first") {
			t.Errorf("%.40s: %q", script, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, cases := range []map[string]string{shellCases, programCases} {
		for text := range cases {
			f.Add(text)
		}
	}
	j := project(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		for _, language := range []string{"bash", "python"} {
			j.Script = fmt.Appendf(nil, "#!/bin/%s\n%s", language, text)
			code := Read(j)
			for _, tie := range code.Ties {
				code.MayWrite(tie.Path)
				if !filepath.IsAbs(tie.Path) || strings.ContainsAny(tie.Path, private+perTask) {
					t.Errorf("%q gives %q", text, tie.Path)
				}
			}
		}
	})
}

// BenchmarkRead reads a script, and a program with 50 modules of 500 lines.
func BenchmarkRead(b *testing.B) {
	var main string
	var files []string
	for i := range 50 {
		main += fmt.Sprintf("from m%d import step\n", i)
		module := "import os\ndef step(x):\n" + strings.Repeat("    x = torch.cat([x, block(x, 'mean')]) # next\n", 500)
		files = append(files, fmt.Sprintf("m%d.py", i), module)
	}
	j := project(b, "mkdir -p out; python main.py", append(files, "main.py", main)...)
	for b.Loop() {
		Read(j)
	}
}
