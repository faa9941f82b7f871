package main

import (
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/resources"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

var (
	//go:embed homeid.bash
	homeIDScript string
	//go:embed homeid-words.bash
	homeIDWords string
	//go:embed homeid-calls.bash
	homeIDCalls string
	//go:embed keep-path.bash
	keepPathScript string
)

// clientCommands get a stand-in. Those that take no job id need one to get past the fence.
const clientCommands = "srun scontrol scancel squeue sstat sacct sbcast sattach seff sprio strigger sgather " +
	"sbatch salloc sinfo sacctmgr sshare sreport sdiag"

// fence is a slurm.conf that no command can read. Slurm quotes the line in its error.
const fence = "jobrace: call Slurm's commands by name, since this job's id may be another job's on this cluster\n"

var (
	anyClient    = "(?:" + strings.ReplaceAll(clientCommands, " ", "|") + ")"
	clientByPath = regexp.MustCompile("(?m)(^|[\\s\"'`=(;&|]|:-)((?:/[\\w.+-]+)*/bin/" + anyClient + `)\b([^./-]|$)`)
	reachesSlurm = regexp.MustCompile(`(?m)^[^#\n]*\b(` + anyClient + `|mpirun|mpiexec)\b`)

	setsPath = regexp.MustCompile(`(?m)^[^#\n]*?\b(?:PATH=|setenv\s+PATH\s|set\s+path\s*=)(.*)`)
	oldPath  = regexp.MustCompile(`\$\{?(PATH|path)\b`)
	// slurmFolder matches a list of folders of which one may hold Slurm's commands.
	slurmFolder = regexp.MustCompile(`slurm|(^|[\s"'(:])(/usr(/local)?)?/bin\b`)
	loadsSlurm  = regexp.MustCompile(`(?m)^[^#\n]*(\b(module|ml)\s.*\bslurm|/etc/profile(\s|$))`)

	loginOption = regexp.MustCompile(`(^| )(--login|-[a-zA-Z]*l[a-zA-Z]*)( |$)`)
	shellName   = regexp.MustCompile(`(?:^|[ /])((?:ba|da|k|z|t?c)?sh)(?: |$)`)
)

// checkHomeID says why the script could not both see home's id and reach the peer's Slurm.
func checkHomeID(submission backend.Submission) error {
	j := submission.Job
	if resources.HomeName(submission) == "" || !reachesSlurm.Match(j.Script) {
		return nil
	}
	if strings.Contains(submission.Folder, ":") || clientByPath.Match(j.Script) && !shell.IsPlain(submission.Folder) {
		return fmt.Errorf("the job cannot run Slurm's commands from %s; choose a plainer `spool`", submission.Folder)
	}
	if name, _ := shellOf(j); name != "bash" && hidesStandIns(j.Script) {
		return errors.New("the script sets PATH anew and is not a bash script, so Slurm's commands would not find " +
			"the job under home's id there; keep $PATH at the front of it, or start with #!/bin/bash")
	}
	return nil
}

// hidesStandIns reports whether a script seems to put Slurm's own commands first on PATH.
func hidesStandIns(script []byte) bool {
	for _, match := range setsPath.FindAllSubmatch(script, -1) {
		if kept := oldPath.FindIndex(match[1]); kept == nil || slurmFolder.Match(match[1][:kept[0]]) {
			return true
		}
	}
	return loadsSlurm.Match(script)
}

// shellOf returns the shell that runs the script, if one does, and whether as a login shell.
func shellOf(j job.Job) (name string, login bool) {
	interpreter := strings.Join(j.Interpreter(), " ")
	if match := shellName.FindStringSubmatch(interpreter); match != nil {
		return match[1], loginOption.MatchString(interpreter)
	}
	return "", false
}

// showHomeID makes a sibling run under home's id, behind stand-ins that turn it back for Slurm's commands.
func showHomeID(submission *backend.Submission, dialect *gate.Dialect) {
	name := resources.HomeName(*submission)
	if name == "" {
		return
	}
	inFolder := func(file string) string { return shell.Quote(path.Join(submission.Folder, file)) }
	keepPath := "{ . " + inFolder("keep-path") + "; } 2>/dev/null"
	script, paths := redirectPaths(string(submission.Job.Script), path.Join(submission.Folder, "at"))
	// A shell's start-up files may replace both PATH and BASH_ENV. The script's lines keep their numbers.
	switch interpreter, login := shellOf(submission.Job); {
	case strings.HasSuffix(interpreter, "csh"):
		script = strings.Replace(script, "\n", "\nsetenv PATH "+inFolder("bin")+`:"$PATH"; `, 1)
	case login || interpreter == "zsh":
		script = strings.Replace(script, "\n", "\n"+keepPath+"; ", 1)
	}
	submission.Job.Script = []byte(script)

	folder := "jr_folder=" + inFolder("") + "\n"
	settings := fmt.Sprintf("jr_name=%s jr_id=%s jr_no_seff=%s\njr_commands=(%s)\njr_paths=(%s)\n",
		name, job.Number(name), shell.Quote(resources.NoSeff), clientCommands, shell.Join(paths...))
	for _, name := range []string{"jr_valued", "jr_bare"} {
		names, letters := sbatch.Spellings(name == "jr_valued")
		settings += fmt.Sprintf("%s=%s %[1]s_letters=%[3]s\n", name, shell.Quote(strings.Join(names, " ")), letters)
	}
	usersBashEnv := `{ [ ! -r "${JOBRACE_BASH_ENV-}" ]; } 2>/dev/null || . "$JOBRACE_BASH_ENV"`
	dialect.Files = map[string]string{
		// Bash must know extglob before it reads the functions.
		"homeid": "#!/bin/bash -p\nshopt -s extglob\n" + folder + settings +
			resources.StepFunctions + homeIDWords + homeIDCalls + homeIDScript,
		"prolog":    "#!/bin/bash -p\nexec " + inFolder("homeid") + " prolog\n",
		"keep-path": folder + keepPathScript,
		"bash-env":  usersBashEnv + "\n" + keepPath + "\n",
		"fence":     fence,
	}
	dialect.OnLaunch += "jr_command=(/bin/bash -p " + inFolder("homeid") + ` start "${jr_command[@]}")` + "\n"
}

// redirectPaths puts a prefix before each of Slurm's commands that the script names by its path, and lists those.
func redirectPaths(script, prefix string) (redirected string, paths []string) {
	redirected = clientByPath.ReplaceAllStringFunc(script, func(found string) string {
		parts := clientByPath.FindStringSubmatch(found)
		paths = append(paths, parts[2])
		return parts[1] + prefix + parts[2] + parts[3]
	})
	slices.Sort(paths)
	return redirected, slices.Compact(paths)
}
