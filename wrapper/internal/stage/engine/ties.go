package engine

import (
	"bytes"
)

const (
	callsBack     = " must reach the machine that submitted it"
	submitsOthers = ", and on a peer it would not see the files of those jobs"
	callsSbatch   = "the script calls sbatch"
)

// A sign is a kind of command. A line counts if it has the word, matches the pattern if there is one, and lacks unless.
type sign struct {
	word, unless, why string
	pattern           pattern
}

var submissions = []sign{
	{word: "sbatch", pattern: lazily(`(^|[^.\w])sbatch(\s|$)`), unless: "Usage:", why: callsSbatch},
}

// ties are the commands that work only at home.
var ties = []sign{
	{word: "process_worker_pool", why: "a Parsl worker" + callsBack},
	{
		word:    "dask",
		pattern: lazily(`distributed\.cli\.dask_worker|dask[- ]worker ['"]?(tcp|tls|ucx)://`),
		why:     "a Dask worker" + callsBack,
	},
	{word: "batchspawner", why: "a JupyterHub server" + callsBack},
	{
		word:    "jupyter",
		pattern: lazily(`jupyter[- ](lab|notebook|server)(\s|$)`),
		why:     "the script starts a Jupyter server, which you would look for at home",
	},
	{
		word:    "SLURM_SUBMIT_HOST",
		pattern: lazily(`\b(ssh|scp|rsync|curl|wget|nc)\s.*SLURM_SUBMIT_HOST`),
		why:     "the script" + callsBack,
	},
	{word: "cylc__job__main", why: "the Cylc task is not laid out as those of Cylc 8 are, in ~/cylc-run"},
	{
		word:    "sbatch",
		pattern: lazily(`\b(ssh|apptainer|singularity|docker|podman)\s[^;&|]*[^.\w]sbatch(\s|$)`),
		why:     callsSbatch + " on another machine or in a container, from where it would not reach home",
	},
	{
		word: "snakemake",
		pattern: lazily(`\bsnakemake\s.*(--(slurm|cluster|drmaa|profile|workflow-profile)|` +
			`(--executor|\s-e)[= ]+(slurm|cluster-generic))([\s=]|$)`),
		// Snakemake's own jobs may repeat the options of the run that submitted them.
		unless: "--target-jobs",
		why:    "the script runs Snakemake, which may call sbatch" + submitsOthers,
	},
	{
		word: "nextflow",
		// A pipeline's file stands for run and that file.
		pattern: lazily(`\bnextflow\s+((.*\s)?run\s|(-.*\s)?\S+\.nf['"]?(\s|$))`),
		why:     "the script runs Nextflow, which may call sbatch" + submitsOthers,
	},
	{
		word:    "Command=",
		pattern: lazily(`\bscontrol\s.*Command=`),
		why:     "the script asks scontrol for its own path, which on a peer is the gate's",
	},
	{
		word: "SLURM_ARRAY_JOB_ID",
		pattern: lazily(`\b(scancel|scontrol\s+(-\S+\s+)*(requeue|u?hold|release|update)\w*)\s[^;&|]*` +
			`SLURM_ARRAY_JOB_ID[}"]*([^}"_]|$|_"?[^$"])`),
		why: "the script cancels or changes its array, which a task on a peer cannot reach",
	},
}

// tie says why the script can work only at home, or nothing.
func tie(script []byte) string { return find(ties, script) }

// find returns the why of the first sign that the script shows.
func find(signs []sign, script []byte) string {
	script = joinLines(script)
	for _, t := range signs {
		if !bytes.Contains(script, []byte(t.word)) {
			continue
		}
		for line := range bytes.Lines(script) {
			command := withoutComment(line)
			if !bytes.Contains(command, []byte(t.word)) {
				continue
			}
			command = namesOnly().ReplaceAll(command, nil)
			excused := t.unless != "" && bytes.Contains(command, []byte(t.unless))
			if excused || !bytes.Contains(command, []byte(t.word)) {
				continue
			}
			if t.pattern == nil || t.pattern().Match(withoutMessages(command)) {
				return t.why
			}
		}
	}
	return ""
}

// withoutComment cuts at a # that starts a word, and so spares $# and ${name#prefix}.
func withoutComment(line []byte) []byte {
	for i, c := range line {
		if c == '#' && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			return line[:i]
		}
	}
	return line
}

// joinLines puts a command on one line. A backslash does not continue a comment.
func joinLines(script []byte) []byte {
	joined := make([]byte, 0, len(script))
	for line := range bytes.Lines(script) {
		start, isContinued := bytes.CutSuffix(line, []byte("\\\n"))
		if isContinued && !bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			joined = append(append(joined, start...), ' ')
		} else {
			joined = append(joined, line...)
		}
	}
	return joined
}

const plainQuoted = `'[^']*'|"(?:[^"$` + "`" + `]|\$[^("])*"`

// message matches an echo of plain quoted text, such as a usage note, that feeds no pipe or file.
var message = lazily(`\b(?:echo|printf)(?:\s+(?:-\w+|1?>&2|` + plainQuoted + `))+\s*(?:$|;|&&|\|\|)`)

var (
	// namesOnly matches the commands that take a program's name and do not run it.
	namesOnly = lazily(`\b(?:(?:pip3?|conda|mamba|micromamba) +(?:install|create)|grep)\s[^;&|(` + "`]*")
	// sentence matches any other echo, as far as the next command. Its first word is apart.
	sentence = lazily(`\b(?:echo|printf)\s+(?:-\w+\s+)*([^\s;&|(` + "`" + `$]+\s)` +
		`(?:\$\([^()]*\)|[^;&|(` + "`" + `$]|\$[^(])*`)
	substitution = lazily(`\$\([^()]*\)`)
	feedsCommand = lazily(`[^|]\|\s*(?:[^|t\s]|t[^e])`)
)

// withoutMessages leaves of an echo what may be run: its substitutions, and its first word if it goes to a file.
func withoutMessages(line []byte) []byte {
	line = message().ReplaceAll(line, nil)
	if feedsCommand().Match(line) {
		return line
	}
	return sentence().ReplaceAllFunc(line, func(echo []byte) (kept []byte) {
		if bytes.Contains(echo, []byte(">")) {
			kept = append(kept, sentence().FindSubmatch(echo)[1]...)
		}
		return append(kept, bytes.Join(substitution().FindAll(echo, -1), []byte(" "))...)
	})
}
