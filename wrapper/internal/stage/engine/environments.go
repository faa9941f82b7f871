package engine

import (
	"os"
	"path"
	"path/filepath"

	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// LinkedVariable lists, for a container, the peer's own folders to which the job's tree has only links.
const LinkedVariable = "JOBRACE_LINKED"

// lookPath returns the file behind a command of the job's, or nothing.
func lookPath(j job.Job, name string) string {
	for _, folder := range filepath.SplitList(job.Variables(j.Env...)["PATH"]) {
		if file, err := filepath.EvalSymlinks(path.Join(folder, name)); err == nil && path.IsAbs(file) {
			return file
		}
	}
	return ""
}

// condaBase returns the installation that the job's conda belongs to, or nothing.
func condaBase(j job.Job) string {
	for _, program := range []string{job.Variables(j.Env...)["CONDA_EXE"], lookPath(j, "conda")} {
		if base := path.Dir(path.Dir(program)); path.IsAbs(base) && exists(base+"/bin/activate") {
			return base
		}
	}
	return ""
}

// activation returns the lines by which an engine enters a conda environment, which is given as a word of shell.
func activation(base, environment string) string {
	if base == "" {
		return "conda activate " + environment
	}
	return "conda info\nsource " + shell.Quote(base+"/bin/activate") + " " + environment
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
