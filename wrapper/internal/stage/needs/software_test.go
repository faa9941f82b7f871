package needs

import (
	"slices"
	"testing"
)

func TestAnEnvironmentIsFoundByItsNameHoweverCondaIsReached(t *testing.T) {
	const files = `mkdir -p forge/{bin,condabin,etc/profile.d,conda-meta,envs/sci/conda-meta}
touch forge/{bin/{conda,mamba,activate},condabin/conda,etc/profile.d/conda.sh}`
	for _, script := range []string{
		`source forge/etc/profile.d/conda.sh; conda activate sci`,
		`source forge/bin/activate sci`,
		`eval "$($PWD/forge/bin/conda shell.bash hook)"; conda activate sci`,
		`eval "$(forge/condabin/conda shell.posix hook 2>/dev/null)"; conda activate sci`,
		`eval "$(forge/bin/mamba shell hook --shell bash)"; mamba activate sci`,
		`forge/bin/conda run -n sci python`,
	} {
		if dir, found := findAmong(t, files, script); !slices.Contains(found.Software, dir+"/forge/envs/sci") {
			t.Errorf("%s uses %v", script, found.Software)
		}
	}
}
