package needs

import (
	"os"
	"strings"
	"testing"
)

func TestThePathsThatAScriptNames(t *testing.T) {
	m := newMachine(t, "~/idx/hg.1.bt2", "", "~/idx/x.bam", "", "~/idx/x.bam.bai", "", "~/my data/f", "")
	if err := os.Symlink(m.path("@/data/set"), m.path("link")); err != nil {
		t.Fatal(err)
	}
	m.check(t, m.paths, [][2]string{
		{"echo @/data/set; cat in.txt /dev/null # @/data", ""},
		{"prog --data=@/data/set -I@/data/other", "@/data/other @/data/set"},
		{"prog ../refs/genome; prog <@/data/set/a.csv", "@/data/set/a.csv ~/refs/genome"},
		{`prog "$HOME/refs" ~/refs/genome ~me/idx "$HOME/my data"`, "~/idx ~/my data ~/refs ~/refs/genome"},
		{"cd @/data; prog set word 0.5; cd -; prog other", "@/data(entered) @/data/set"},
		{"(cd @/data); pushd @/data; popd; prog set", "@/data(entered)"},
		{"prog link/../other", "@/data/other"},
		{"prog $WORK/set", "@/data/set($WORK)"},
		{"prog ${DATA:-@/data/set} ${WORK:-/tmp}/other", "@/data/other(optional,$WORK) @/data/set"},
		{"A=@/data/set:@/data/other prog", "@/data/other @/data/set"},
		{"prog host:@/data/set s3://b/data --in=@/data/set,@/data/other", "@/data/other @/data/set"},
		{"export REF=~/refs ROOT=@/data; OLD=~/idx; prog $ROOT/set", "@/data/set ~/idx(optional) ~/refs"},
		{"export REF=~/refs; echo $REF; ls ~", "~(optional) ~/refs"},
		{"prog ~/idx/x.bam -x ~/idx/hg", "~/idx+hg(output) ~/idx/hg.1.bt2 ~/idx/x.bam ~/idx/x.bam.bai"},
		{"f=@/data/set/a.txt; prog ${f%.txt}.csv $(dirname $f)/b.csv", "@/data/set/a.csv @/data/set/b.csv"},
		{"cd /; prog / /tmp /tmp/new.txt $TMPDIR/x", ""},
	})
}

func TestWhereAScriptWrites(t *testing.T) {
	m := newMachine(t)
	m.check(t, m.paths, [][2]string{
		{"prog >../results/x", "~+results/x(output,target)"},
		{"prog >@/data/set/a.csv 2>>@/data/set/b.csv", "@/data/set/a.csv(output,target) @/data/set/b.csv(target)"},
		{"prog --output-dir $SCRATCH/runs --data @/data", "@/data @/scratch/runs(target)"},
		{"prog trainer.saveDir=$SCRATCH/runs", "@/scratch/runs(target)"},
		{"prog --out $SCRATCH/runs --resume $SCRATCH/runs", "@/scratch/runs"},
		{"mkdir -p $SCRATCH/runs; prog $SCRATCH/runs", "@/scratch/runs(target)"},
		{"mkdir -p $SCRATCH/new; prog $SCRATCH/new/x", "@/scratch+new(output,target)"},
		{"cp -r out/. $SCRATCH/runs; cp in.txt ~", "@/scratch/runs(target) ~+in.txt(output,target)"},
		{"rm -rf $SCRATCH/runs/old $SCRATCH/none", "@/scratch/runs/old(target)"},
		{"prog $SCRATCH/runs/$SLURM_JOB_ID/x", "@/scratch/runs(output)"},
		{"prog $SCRATCH/fits/r_$SLURM_JOB_ID", "@/scratch+fits(output)"},
		{"srun -o $SCRATCH/runs/%j.out prog", "@/scratch/runs(output,target)"},
		{"D=$(mktemp -d -p $SCRATCH); prog $D/x", "@/scratch(output)"},
	})
}

func TestANameWithAnUnknownPart(t *testing.T) {
	m := newMachine(t)
	m.check(t, m.paths, [][2]string{
		{"prog @/data/set/*.csv", "@/data/set/a.csv @/data/set/b.csv"},
		{"for f in @/data/set/*; do prog $f; done", "@/data/set"},
		{"prog @/data/set/a$SLURM_ARRAY_TASK_ID.csv", "@/data/set(output) @/data/set/a.csv"},
		{"prog @/data/set/$(prog)", "@/data/set(partial)"},
		{"prog $SCRATCH/$(prog); tar cf x.tar $SCRATCH", "@/scratch"},
		{"export D=$SCRATCH; prog", "@/scratch(partial)"},
		{"prog $SCRATCH/runs/*/m.pt", "@/scratch/runs/old/m.pt"},
		{"prog $SCRATCH/$(prog)/m.pt", "@/scratch(partial,optional)"},
		{"prog '@/data/**/*.csv'", "@/data"},
		{"prog @/data/set/{a,b}.csv", "@/data/set/a.csv @/data/set/b.csv"},
	})
}

func TestTheWalkReachesEveryCommand(t *testing.T) {
	m := newMachine(t, "step.sh", "prog ~/refs/$1\nbash step.sh\n", "lib/paths.sh", "D=@/data\n",
		"lib/run", "#!/bin/bash\nH=$(cd \"$(dirname \"${BASH_SOURCE[0]}\")\" && pwd)\n. $H/paths.sh\nprog $D/set\n",
		"crlf.sh", "\ufeffD=@/data\r\nprog $D/set\r\n")
	const both = "@/data/other @/data/set"
	m.check(t, m.paths, [][2]string{
		{"if [ -f ckpt ]; then prog @/data/set; else prog @/data/other; fi", both},
		{"if a; then D=set; elif b; then D=other; fi; prog @/data/$D", both},
		{"case $1 in a) D=@/data/set ;; *) D=@/data/other ;; esac; prog $D", both},
		{"D=set; [ $1 ] && D=other; prog @/data/$D", both},
		{"for d in set other; do prog @/data/$d; done", both},
		{
			"for d in @/site/fast @/data/set; do cd $d && break; done",
			"@/data/set(entered) @/site+fast(output,entered,optional)",
		},
		{"for d in @/site/fast @/data/set; do cd $d; done", "@/data/set(entered) @/site+fast(output,entered)"},
		{"D=(set other); prog @/data/${D[$SLURM_ARRAY_TASK_ID]}", both},
		{`A=(--in @/data/set); A+=(@/data/other); prog "${A[@]}"`, both},
		{`f() { local d=$1; shift; prog "$d/set" "$@"; }; f @/data @/data/other`, both},
		{`bash -c "cd @/data && prog set"`, "@/data(entered) @/data/set"},
		{`srun -n 1 sh -ec 'prog $1/set' sh @/data`, "@/data/set"},
		{`CMD="prog --in @/data/set"; srun $CMD; eval "$CMD/../other"`, both},
		{"bash <<EOF\nprog $WORK/set\nEOF", "@/data/set($WORK)"},
		{"trap 'cp x.pt $SCRATCH' EXIT", "@/scratch+x.pt(output,target)"},
		{"bash step.sh genome", "~/refs/genome"},
		{"bash crlf.sh", "@/data/set"},
		{"lib/run", "@/data/set lib/paths.sh(sourced file) lib/run(program)"},
		{`. "$(dirname $0)/lib/paths.sh"; prog $D/set`, "@/data/set lib/paths.sh(sourced file)"},
		{"export PATH=$PWD/lib:$PATH; run", "@/data/set lib/paths.sh(sourced file) lib/run(program)"},
		{"cp lib/* $TMPDIR; cd $TMPDIR; . lib/paths.sh; prog $D/set", "@/data/set lib/paths.sh(sourced file)"},
		{"prog @/data/set\nif then ( @/data/other", both},
		{"#!/bin/csh\nsetenv D @/data/set\nprog $SCRATCH/runs", "@/data/set @/scratch/runs"},

		{"if [ $SLURM_CLUSTER_NAME = a ]; then prog @/data; fi", "@/data(optional)"},
		{"if [ -d @/data ]; then D=@/data; else D=.; fi; prog $D/set", "@/data(partial,optional) @/data/set(optional)"},
		{"if [ -f $SCRATCH/runs/old/m.pt ]; then a; else b; fi", "@/scratch/runs/old/m.pt"},
		{"[ -d @/data/set ] || exit; prog @/data/set", "@/data/set"},
		{"prog @/data/set || true", "@/data/set"},
	})
}

func TestOnlyTheOuterSideOfAContainerCounts(t *testing.T) {
	m := newMachine(t, "~/i.sif", "")
	m.check(t, m.paths, [][2]string{
		{"apptainer exec -B $SCRATCH/runs:/root/out ~/i.sif prog /root/out", "@/scratch/runs(target) ~/i.sif"},
		{
			"srun singularity exec --nv --bind=@/data:/in:ro,$SCRATCH ~/i.sif /usr/bin/env /opt/app /in/set ~/refs",
			"@/data(partial) @/data/set @/scratch(partial) ~/i.sif ~/refs",
		},
		{
			"apptainer run --mount type=bind,src=@/data/set,dst=/etc docker://x /etc/a.csv",
			"@/data/set @/data/set/a.csv",
		},
		{
			`export APPTAINER_BIND=@/data:/d; apptainer exec i bash -c "cd /d/set"`,
			"@/data(partial) @/data/set(entered)",
		},
		{"srun --container-mounts=@/data/set:/root/in prog /root/in", "@/data/set"},
	})
	m.check(t, m.steps, [][2]string{{`apptainer exec i bash -c "module load x; python"; cat`, "cat"}})
}

func TestTheSoftwareThatAScriptNeeds(t *testing.T) {
	m := newMachine(t, "bin/cat", "")
	m.check(t, m.steps, [][2]string{
		{"srun -J cat -n1 python x.py; prog", "srun; python"},
		{`bash -c "python x.py"; C="cat x"; $C`, "python; cat"},
		{"module load gcc/12 cuda; ml fftw", "module load GCC/12.3; module load cuda; module load fftw"},
		{"module load a || true; module load b || exit 1", "module load a?; module load b"},
		{"if [ -f ckpt ]; then module load a; else module load b; fi", "module load a; module load b"},
		{"if [ $SLURM_CLUSTER_NAME = a ]; then module load x; python; fi", "module load x?"},
		{"case $HOSTNAME in a*) M=a ;; *) M=b ;; esac; module load $M", "module load a?; module load b?"},
		{"source /etc/os-release; module load a", "module load a"},
		{". ~/.bashrc; conda activate lab", "source ~/.bashrc?; conda activate lab"},
		{`eval "$(conda shell.bash hook)"; conda activate`, `eval "$(conda shell.bash hook)"?; conda activate`},
		{"conda run -n lab python x.py; cat", "conda run -n lab true; cat"},
		{"spack load hdf5@1.14 +mpi; python", "spack load hdf5@1.14 +mpi; python"},
		{"spack load zlib >load.log; python", "spack load zlib; python"},
		{"eval `spack load --sh zlib`; python", `spack load --sh zlib; eval "$(spack load --sh zlib)"?; python`},
		{"export PATH=$PWD/bin:$PATH; cat; python", "python"},
		{"export PATH=@/site/bin:$PATH; solver", `export PATH=@/site/bin:"$PATH"?; solver`},
		{"source .venv/bin/activate", "source .venv/bin/activate?"},

		{"export PATH=@/site/bin; solver", `export PATH=@/site/bin:"$PATH"?; solver`},
		{"export PATH=$(prog):$PATH; python", ""},
		{"eval $(prog); module load x; python", ""},
		{"seff $SLURM_JOB_ID", ""},
		{"conda create -y -n x; conda activate x; python", ""},
		{"conda env create -f e.yml; conda activate x", ""},
		{"python -m venv .venv; . .venv/bin/activate; cat", "python"},
		{"pip install jupyter; jupyter nbconvert x", ""},
	})
	m.check(t, m.paths, [][2]string{
		{". ~/.bashrc; . /etc/os-release", ""},
		{"python -m venv .venv; . .venv/bin/activate", ""},
		{"source .venv/bin/activate", ".venv/bin/activate(sourced file)"},
		{"export PATH=@/site/bin:$PATH; solver", "@/site/bin(entered,optional) @/site/bin/solver(program)"},
	})
	m.write(t, "~/bin/mine", "prog @/data/set")
	m.check(t, m.paths, [][2]string{{"module load a; mine", "@/data/set ~/bin/mine(program)"}}, "PATH=@/home/bin")
	m.check(t, m.steps, [][2]string{{"tool", `tool; [ "$VIRTUAL_ENV$CONDA_PREFIX" ]`}},
		"CONDA_PREFIX=@/conda", "PATH=@/conda/bin")
}

func TestTheSetupComesFirst(t *testing.T) {
	m := newMachine(t)
	s := m.scan("prog $WORK/set; python")
	s.Preloaded = "export WORK=/w PATH=/opt/bin:$PATH; module load gcc/12"
	found := s.Find()
	if got := m.steps(found); got != `export PATH=/opt/bin:"$PATH"?; module load gcc/12; python` || found.Prelude != 2 {
		t.Errorf("the steps are %s, and %d the setup's", got, found.Prelude)
	}
	if got := m.paths(found); got != "@/data/set" {
		t.Errorf("the paths are %s", got)
	}
}

func TestWhatTiesAJobToHome(t *testing.T) {
	m := newMachine(t, "lib/lib.sh", "next() { sbatch job.sh; }\n", "go.py", `run(["sbatch", script])`,
		"doc.py", `"""sbatch job.sh runs this."""`, "next.sh", "sbatch x")
	tie := func(found Requirements) string {
		why, _, _ := strings.Cut(found.Tie+found.Submits, ", and ")
		why, _, _ = strings.Cut(why, ", which")
		return why
	}
	const calls = "the script calls sbatch"
	m.check(t, tie, [][2]string{
		{`D=lib; . "$D/lib.sh"; next`, "in lib/lib.sh, " + calls},
		{`D=$(dirname "$(readlink -f "$0")"); . "$D/lib/lib.sh"; next`, "in lib/lib.sh, " + calls},
		{"id=$(/usr/bin/sbatch x)", calls},
		{"ls | xargs -n1 sbatch", calls},
		{`echo "sbatch x" | bash`, calls},
		{"trap 'sbatch $0' USR1", calls},
		{`pipeline --cluster "sbatch -n 1"`, calls},
		{"python go.py", "in go.py, " + calls},
		{"J='jupyter lab'; srun $J", "the script starts a Jupyter server"},

		{". lib/lib.sh; python doc.py; cp next.sh old; grep sbatch log; cat job.sbatch", ""},
		{`echo "Starting sbatch script"; echo Starting sbatch at $(date) >>log`, ""},
		{"tar cf code.tar next.sh; prog *.sh", ""},
		{"pip install jupyter notebook; jupyter nbconvert x", ""},
	})
}

func TestArgumentsAndVariables(t *testing.T) {
	m := newMachine(t, "a.py", "open(os.environ['D'] + '/set')")
	s := m.scan("prog $1/genome $A/runs; python a.py", "A=@/scratch", "D=@/data", "IDLE=@/data/other:@/site", "N=1")
	s.Job.Args = []string{m.path("~/refs"), "", "--out", "../new"}
	want := "@/data/other(ambient IDLE) @/data/set @/scratch/runs @/site(ambient IDLE) " +
		"~+new(output,target) ~/refs ~/refs/genome"
	if got := m.paths(s.Find()); got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}

func TestWhatIsSpeltOutAndWhatIsLacking(t *testing.T) {
	m := newMachine(t, "lib.sh", "D=@/data", "home.sh", "prog ~/refs $SCRATCH/runs /usr/bin", "c.yaml",
		"d: @/data/other",
		"a.py", "print('@/data'); open(f'{os.environ[\"SCRATCH\"]}/runs')")
	found := m.scan(". lib.sh; . home.sh; python a.py c.yaml $D/set @/scratch /no/such/file ../none.txt " +
		"--out @/new/x\nsrun -n 2 gmx_mpi; cd .; prog /far/away/*.csv; seff").Find()
	got := m.short(strings.Join(found.Spelling, " ") + "; " + strings.Join(found.Absent, " ") + "; " +
		strings.Join(found.Unknown, " "))
	if want := "c.yaml lib.sh; /no/such/file ~/none.txt @/new/x /far/away; prog gmx_mpi"; got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
	for _, p := range found.Paths {
		if p.Home == m.path("@/data/set") && p.In != m.path("lib.sh") {
			t.Errorf("%s is said to be spelt in %q", p.Home, p.In)
		}
	}
}

func TestAFolderOfPackagesThatDoesNotTravelIsNeeded(t *testing.T) {
	m := newMachine(t, "~/.own/lib/a.py", "")
	m.check(t, m.paths, [][2]string{
		{"export PYTHONPATH=~/.own/lib:@/gone:$PYTHONPATH", "~/.own/lib(entered)"},
		{"export LD_LIBRARY_PATH=~/.own/lib:@/gone:/usr/lib:$LD_LIBRARY_PATH", "~/.own/lib(entered)"},
		{"export PERL5LIB=@/site", "@/site(entered)"},
		{"export PATH=@/site/bin:$PATH", "@/site/bin(entered,optional)"},
	})
}
