package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"jobrace/shared/shell"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/store"
)

// CheckPath sees whether typing each shim's name runs a shim.
func CheckPath() Check {
	self, _ := os.Executable()
	self, _ = filepath.EvalSymlinks(self)
	bin := filepath.Dir(self)
	remedy := fmt.Sprintf(`add this at the end of ~/.bashrc or ~/.zshrc: export PATH=%s:"$PATH"`, shell.Quote(bin))
	if strings.HasSuffix(os.Getenv("SHELL"), "csh") {
		remedy = fmt.Sprintf(`add this at the end of ~/.tcshrc: setenv PATH %s:"$PATH"`, shell.Quote(bin))
	}
	entries, _ := os.ReadDir(bin)
	problem := fmt.Errorf("%s holds none of jobrace's shims", bin)
	// sbatch is the one to complain of, if it is among them.
	names := []string{"sbatch"}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for _, name := range names {
		if !tree.IsShim(filepath.Join(bin, name)) {
			continue
		}
		switch first, err := exec.LookPath(name); {
		case err != nil:
			return Judge("PATH", "", fmt.Errorf("jobrace's %s is not on PATH", name), remedy)
		case !tree.IsShim(first):
			return Judge("PATH", "", fmt.Errorf("%s comes before jobrace's %s", first, name), remedy)
		}
		problem = nil
	}
	return Judge("PATH", "jobrace's sbatch and condor_submit come first", problem,
		"install jobrace again, and keep its tree together")
}

// CheckState sees whether races can be recorded and decided.
func CheckState(st store.Store) Check {
	err := os.MkdirAll(st.Dir, 0o700)
	trial := filepath.Join(st.Dir, ".doctor-"+store.NewToken())
	if err == nil {
		err = os.WriteFile(trial, []byte("trial"), 0o600)
		os.Remove(trial)
	}
	if err == nil {
		err = os.Symlink("trial", trial)
		os.Remove(trial)
	}
	return Judge("state", st.Dir, err,
		"make room there, or set XDG_STATE_HOME to a folder that all login nodes share")
}
