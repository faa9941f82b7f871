package jobcode

import (
	"testing"

	"jobrace/shared/job"
)

func usesOf(code string) Uses {
	return UsesOf(job.Job{Dir: "/nowhere", Script: []byte(code), Env: []string{"LOG=logs/results.csv"}})
}

func TestAppendsAreToldFromRewrites(t *testing.T) {
	for want, codes := range map[Certainty][]string{
		Named: {
			`echo $1 >> results.csv`, `run 2>&1 >>"$OUT/results.csv"; date >$OUT/done`,
			`run | tee -a results.csv`, `echo x >>$LOG`,
			"F=${DIR}/results.csv # all\necho x >>\"$F\"; echo y >$G",
			`echo x >>${OUT:-results.csv}`, `echo x >>$NAME.csv`,
			"[ -e results.csv ] || echo a,b >results.csv\necho 1,2 >>results.csv",
			`with open("results.csv", "a") as f:`, `df.to_csv(f"{out}/results.csv", mode='a')`,
			`open(os.path.join(d, "results.csv"), "a+")`,
			"p = root / 'results.csv'\nwith p.open('a') as f:\nopen(config, 'w')",
			`write.table(x, "results.csv", append = TRUE)`,
			"add_argument('--out-file', default='results.csv')\nopen(args.out_file, 'a')\nopen(other, 'w')",
			"python t.py --out results.csv\nopen(args.out, 'a')\nopen(other, 'w')", `fopen("results.csv", "a")`,
			`awk -v n=$1 'BEGIN{print n >> "results.csv"}'`, `awk '{ print >>"results.csv"}' in; echo 'done'`,
			`awk "BEGIN{print $1 >> \"results.csv\"}"`, `awk -v out=results.csv '{print $2 >> out}' in`,
		},
		Perhaps: {`echo x >>$2`, `open(sys.argv[1], "a").write(f"{x}\n")`, "open(p, 'a')\nopen('config.json', 'w')"},
		Unknown: {
			`./solver`, `echo x >>other.csv`, `echo x >$2`,
			`echo x >>$1; echo y >$2`, "# echo x >>results.csv", `print("a")`,
		},
		Never: {
			`echo $1 >results.csv`, `run | tee results.csv`, "echo a,b >results.csv\necho 1,2 >>results.csv",
			"df.to_csv('results.csv')\nopen(log, 'a')", `open(name + ".csv", "w")`,
		},
	} {
		for _, code := range codes {
			if got := usesOf(code).Appends("out/results.csv"); got != want {
				t.Errorf("%s: got %d, want %d", code, got, want)
			}
		}
	}
}

func TestOnlyATestOfTheAppendedFileCounts(t *testing.T) {
	for code, want := range map[string]bool{
		"new = not os.path.exists(args.out)\nopen(args.out, 'a')":   true,
		"df.to_csv(p, mode='a', header=not p.exists())":             true,
		"f = open(p, 'a')\nif f.tell() == 0:":                       true,
		"[ -s results.csv ] || echo a,b >>results.csv":              true,
		"if not os.path.exists(checkpoint): pass\nopen(table, 'a')": false,
		"[ -e model.pt ] || ./train; echo done >>results.csv":       false,
	} {
		if got := usesOf(code).Tests("results.csv"); got != want {
			t.Errorf("%s: got %v", code, got)
		}
	}
}

func TestRemovalsAreFoundByTheirNames(t *testing.T) {
	for want, codes := range map[Certainty][]string{
		Named: {
			`rm -rf out`, `rm -f "$PWD"/out/*`, `gzip out/*.dat`,
			"D=out\nrm -r $D/", `find out -type f -delete`, `mv out $TMPDIR`,
			`shutil.rmtree("out")`, "folder = 'out'\nshutil.rmtree(folder)",
			`for f in glob("*.dat"): os.remove(f)`, `Path("out/x.dat").unlink()`,
		},
		Perhaps: {`rm -rf $1`, `os.remove(f)`, `ls | xargs rm`, `rm out/*.tmp`},
		Unknown: {`cat out/x.dat`, `./perform out`, `items.remove("out")`},
	} {
		for _, code := range codes {
			if got := usesOf(code).Removes("out/x.dat"); got != want {
				t.Errorf("%s: got %d, want %d", code, got, want)
			}
		}
	}
}

func FuzzUses(f *testing.F) {
	f.Add("A=$A$A$A\necho >>$A; rm [x")
	f.Fuzz(func(t *testing.T, code string) {
		got := usesOf(code + "\n\necho x >>only-here.csv\n").Appends("only-here.csv")
		if got == Unknown || got == Perhaps {
			t.Errorf("the code hides a later line: %d", got)
		}
	})
}
