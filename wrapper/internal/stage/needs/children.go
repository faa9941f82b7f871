package needs

import (
	"path/filepath"
	"regexp"
	"strings"

	"jobrace/wrapper/internal/stage/jobcode"
)

const unseenFiles = ", and on a peer it would not see the files of those jobs as they are written"

var (
	// managers are the names by which a program has a library submit jobs and watch them.
	managers = strings.Fields(`AutoExecutor SlurmExecutor SLURMCluster SlurmProvider SlurmManager addprocs_slurm
		batchtools_slurm makeClusterFunctionsSlurm slurm_apply slurm_map launcher=submitit_slurm`)

	callsSbatch = regexp.MustCompile(`(^|[^.\w])sbatch(["'\s]|$)`)
	waitsForEnd = regexp.MustCompile(`[^.\w]sbatch\s[^;&|]*?(\B--wait([^-]|$)|\B-[a-zA-Z]*W\b)|["']--wait["']|` +
		`\bSBATCH_WAIT=`)
	lists       = regexp.MustCompile(`(^|[^.\w])(squeue|sacct)(["'\s]|$)`)
	namesItself = regexp.MustCompile(`SLURM_(ARRAY_)?JOB_?ID`)
	asOption    = regexp.MustCompile(`\s--\w[\w-]*[= ]+["']?sbatch(["'\s]|$)`)
	byPath      = regexp.MustCompile(`/bin/sbatch\b`)
	loads       = regexp.MustCompile(`(?m)^[^#\n]*\b(module\s+(load|add)|ml|` +
		`(conda|mamba|micromamba|source)\s+activate|spack\s+load)\s`)
	bareWord = regexp.MustCompile(`[^\s"',[\]();]+`)
	// startsAfresh matches a submission of the script itself, or of one that inherits nothing.
	startsAfresh = regexp.MustCompile(`\$\{?(0|BASH_SOURCE)\b|--export[= ]["']?(NONE|NIL)|--(version|help|usage)\b`)
)

// TieToChildren says why the job must be where the jobs are that it submits, or nothing. Those of a job on a peer
// are submitted at home, and may run anywhere. submits says that the job has been seen to call sbatch.
func (c *Code) TieToChildren(submits bool) string {
	for _, text := range c.texts {
		for _, name := range managers {
			if strings.Contains(text.Content, name) {
				return inFile(c.job, text.Path, "the job submits others with "+name+unseenFiles)
			}
		}
		if !submits && !strings.Contains(text.Content, "sbatch") {
			continue
		}
		for line := range strings.Lines(strings.ReplaceAll(text.Content, "\\\n", " ")) {
			if why := c.tieIn(text, " "+line, submits); why != "" {
				return inFile(c.job, text.Path, why)
			}
		}
	}
	return ""
}

func (c *Code) tieIn(text jobcode.Text, line string, submits bool) string {
	isShell := text.Path == "" || kindOf(text.Path) == shellFile
	switch {
	case !isShell && byPath.MatchString(line):
		return "the job calls sbatch by its path, which on a peer is that cluster's own; call it by name"
	case !submits:
	case waitsForEnd.MatchString(line):
		return "the job calls sbatch --wait" + unseenFiles
	case lists.MatchString(line) && !namesItself.MatchString(line):
		return "the job calls sbatch and asks after other jobs" + unseenFiles
	case isShell && asOption.MatchString(line):
		return "the job has another program call sbatch" + unseenFiles
	case callsSbatch.MatchString(line) && c.bequeathsSoftware(text, line):
		return "the job loads modules or an environment and calls sbatch, and from a peer the new job would not " +
			"inherit them; load them in its own script"
	}
	return ""
}

// bequeathsSoftware reports whether a line may submit a script that relies on what the job has loaded.
func (c *Code) bequeathsSoftware(text jobcode.Text, line string) bool {
	if !loads.MatchString(c.texts[0].Content) && !loads.MatchString(text.Content) ||
		startsAfresh.MatchString(line) || loads.MatchString(line) || isMessage(line) {
		return false
	}
	for _, word := range bareWord.FindAllString(line, -1) {
		if loads.MatchString(writtenTo(word, text.Content)) {
			return false
		}
		word = jobName.ReplaceAllLiteralString(word, c.job.Name)
		// A variable at its start is taken for the working folder.
		if _, rest, found := strings.Cut(word, "/"); found && word[0] == '$' {
			word = rest
		}
		if !filepath.IsAbs(word) {
			word = filepath.Join(c.job.Dir, word)
		}
		if script, isText := readSmall(word); isText && loads.MatchString(script) {
			return false
		}
	}
	return true
}

var (
	// jobName is the script's own name, unless the job has been given another.
	jobName      = regexp.MustCompile(`\$(SLURM_JOB_NAME\b|\{SLURM_JOB_NAME\})`)
	hereDocument = regexp.MustCompile(`(?m)^[ \t]*cat (?:.*[^<\n])?<<-?\s*['"\\]?(\w+).*\n`)
	redirection  = regexp.MustCompile(`>\s*"?([^\s"<>]+)`)
)

// writtenTo returns the here-document that a script writes to the file that it has this word for, if it has just one.
func writtenTo(word, script string) (document string) {
	for _, at := range hereDocument.FindAllStringSubmatchIndex(script, -1) {
		if to := redirection.FindStringSubmatch(script[at[0]:at[1]]); to != nil && to[1] == word {
			if document != "" {
				return ""
			}
			end := regexp.MustCompile(`(?m)^\t*` + script[at[2]:at[3]] + `$`)
			document = end.Split(script[at[1]:], 2)[0]
		}
	}
	return document
}

func isMessage(line string) bool {
	before, _, _ := strings.Cut(line, "sbatch")
	echo := strings.LastIndex(before, "echo ")
	return echo >= 0 && !strings.ContainsAny(before[echo:], ";&|(`")
}
