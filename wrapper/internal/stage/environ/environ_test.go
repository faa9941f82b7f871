package environ

import (
	"slices"
	"strings"
	"testing"
)

// sorted says what becomes of the last of some pairs.
func sorted(env ...string) string {
	site := "SCRATCH=/s OMP_NUM_THREADS=1 BOTH=1 UNUSED=1 WHERE=alpha CHANGED=1 BASH_FUNC_quota%%= BASH_FUNC_news%%="
	own := " HOME=/h SEED=42 CACHE=/s/cache DATA=/h/data ONLY_HERE=/s/x"
	code := strings.Fields("SCRATCH OMP_NUM_THREADS BOTH WHERE TMP SBATCH_ACCOUNT PATH quota module")
	travelling, withheld := Submission{
		Env: env, Named: []string{"NAMED_PASSWORD", "LD_PRELOAD"}, Allowed: []string{"WANDB_API_KEY"},
		Site: Parse(strings.Fields(site)), Login: Parse(strings.Fields(site + own)), HomeNames: []string{"alpha"},
		InCode: func(word string) bool { return slices.Contains(code, word) },
		Peer:   func() Set { return Parse(strings.Fields("BOTH=2 SEED=1 CACHE=/work DATA=/work")) },
	}.Sort()
	last := env[len(env)-1]
	switch name, _, _ := strings.Cut(last, "="); {
	case slices.Contains(travelling, last):
		return "travels"
	case slices.Contains(withheld, name):
		return "is withheld"
	}
	return "stays"
}

func TestWhichVariablesTravel(t *testing.T) {
	for want, pairs := range map[string]string{
		"travels": `LR=0.1 DATA_PATH=/d TEMP=350 ENV=CartPole-v1 PROMPT=hello WINDOW=5 HISTORY=3 MODULE=net
			LD_THRESHOLD=0.8 HOST=db
			CONDA_ENV=lab TZ=UTC LC_ALL=C XDG_CACHE_HOME=/h/c TMP=/h/tmp SORT_KEY=length TOKENIZERS_PARALLELISM=no a.b=1
			SEED=42 DATA=/h/data ONLY_HERE=/s/x CHANGED=2 SCRATCH=/mine OMP_NUM_THREADS=1
			SRUN_CPUS_PER_TASK=2 SLURM_LABELIO=1
			SBATCH_ACCOUNT=lab NAMED_PASSWORD=p LD_PRELOAD=x WANDB_API_KEY=k BASH_FUNC_say%%=() BASH_FUNC_quota%%=()`,
		"stays": `SCRATCH=/s BOTH=1 UNUSED=1 WHERE=alpha CACHE=/s/cache TEMP=/tmp DISPLAY=:0 PATH=/b
			CONDA_PREFIX=/c LOADEDMODULES=m
			EBROOTGCC=/e SLURM_CONF=c SLURM_JWT=j SBATCH_TIME=1 SSH_AUTH_SOCK=s https_proxy=p LC_CTYPE=UTF-8
			BASH_FUNC_module%%=() BASH_FUNC_news%%=() BASH_FUNC_news()=()`,
		"is withheld": "MY_API_TOKEN=t AWS_SECRET_ACCESS_KEY=k PGPASSWORD=p DB=postgres://u:p@h/d",
	} {
		for pair := range strings.FieldsSeq(pairs) {
			if got := sorted(pair); got != want {
				t.Errorf("%s %s, want that it %s", pair, got, want)
			}
		}
	}
}

func TestAVariableIsJudgedBesideTheOthers(t *testing.T) {
	for pairs, want := range map[string]string{
		"GH_TOKEN=0123456789 HEADER=Bearer:0123456789":      "is withheld",
		"WANDB_API_KEY=0123456789 COPY=0123456789":          "travels",
		"TEXT_KEY=sentence DATASET=sentence-compression":    "travels",
		"SLURM_STEP_ID=0 SLURM_CPU_BIND=quiet,mask_cpu:0x1": "stays",
	} {
		if got := sorted(strings.Fields(pairs)...); got != want {
			t.Errorf("the last of %s %s, want that it %s", pairs, got, want)
		}
	}
}
