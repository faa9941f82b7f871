// Package jobcode gathers the code that a job may run, in any language, without running or parsing it.
// It errs on the side of too much: a file counts as soon as other code names it.
package jobcode

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/smallfile"
	"jobrace/shared/split"
	"jobrace/wrapper/internal/stage/engine"
)

// These bound the reading for one job.
const (
	maxFiles    = 200
	maxFileSize = 1 << 20
	maxLookups  = 5000
)

// A Text is the job's script or one of its files. Lines that hold only a comment are empty.
type Text struct {
	// Path is absolute. It is empty for the script, which is followed by its arguments.
	Path    string
	Content string
}

var (
	codeExtensions = strings.Fields(".sh .bash .zsh .csh .ksh .py .ipynb .r .rmd " +
		".jl .m .pl .pm .rb .lua .js .tcl .awk .smk .nf .mk")
	// implied holds the files that a command runs without being told to.
	implied = map[string]string{"make": "Makefile", "snakemake": "Snakefile"}
	unquote = strings.NewReplacer(`"`, "", "'", "")
	// ownFolder matches a command that gives the start of a path, as in $(dirname $0)/lib.sh.
	ownFolder = regexp.MustCompile(`\$\([^()]*\)/`)
)

const separators = " \t\r\n;&|<>(),=:[]`"

// Texts returns the script, and then the code that it names or imports, at any depth. j is in home's terms.
func Texts(j job.Job) []Text {
	j = engine.AsRun(j)
	g := gatherer{job: j, tried: map[string]bool{}, folders: []string{j.Dir}, variables: job.Variables(j.Env...)}
	g.variables["PWD"], g.variables["SLURM_SUBMIT_DIR"] = j.Dir, j.SubmitDir
	script := string(j.Script) + "\n" + strings.Join(j.Args, " ")
	if executable := j.Executable(); executable != "" {
		script += "\n" + executable
	}
	g.texts = []Text{{Content: withoutComments(script)}}
	for i := 0; i < len(g.texts); i++ {
		g.follow(g.texts[i])
	}
	return g.texts
}

type gatherer struct {
	job   job.Job
	texts []Text
	tried map[string]bool
	// folders are where a relative name may start from.
	folders   []string
	variables map[string]string
}

func (g *gatherer) follow(text Text) {
	var beside []string
	if text.Path != "" {
		beside = []string{filepath.Dir(text.Path)}
	}
	for line := range strings.Lines(text.Content) {
		line = ownFolder.ReplaceAllString(unquote.Replace(line), "./")
		words := split.At(line, separators)
		for i, word := range words {
			var previous string
			if i > 0 {
				previous = words[i-1]
			}
			word = g.expand(word)
			isSourced := previous == "source" || previous == "."
			switch {
			case previous == "cd" || previous == "pushd":
				g.enter(word)
			case previous == "-m" || words[0] == "import" || words[0] == "from":
				g.addModule(word, words, beside)
			case implied[word] != "":
				g.add(implied[word], beside, true)
			case isSourced || strings.Contains(word, "/") || IsCodeName(word):
				g.add(word, beside, isSourced)
			case text.Path == "" && (i == 0 || words[0] == "srun"):
				g.addCommand(word)
			}
		}
	}
}

// expand fills in the variables that are known. A path that starts with another is taken to be relative.
func (g *gatherer) expand(word string) string {
	if strings.HasPrefix(word, "~/") {
		word = "$HOME" + word[1:]
	}
	return os.Expand(word, func(name string) string {
		if value, known := g.variables[name]; known {
			return value
		}
		return "."
	})
}

func (g *gatherer) enter(folder string) {
	const maxFolders = 8
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(g.job.Dir, folder)
	}
	if len(g.folders) < maxFolders && !slices.Contains(g.folders, folder) {
		g.folders = append(g.folders, folder)
	}
}

// addCommand looks for a script of the user's own on PATH.
func (g *gatherer) addCommand(name string) {
	for _, folder := range filepath.SplitList(g.variables["PATH"]) {
		isBelow := func(top string) bool { return top != "" && strings.HasPrefix(folder+"/", top+"/") }
		if isBelow(g.job.Dir) || isBelow(g.variables["HOME"]) {
			g.add(filepath.Join(folder, name), nil, false)
		}
	}
}

// addModule looks for a Python module, or for one in the package that the line imports from.
func (g *gatherer) addModule(name string, line, beside []string) {
	if line[0] == "from" && len(line) > 1 && name != line[1] {
		name = strings.TrimSuffix(line[1], ".") + "." + name
	}
	inner := strings.TrimLeft(name, ".")
	up := strings.Repeat("../", max(len(name)-len(inner)-1, 0))
	module := up + strings.ReplaceAll(inner, ".", "/")
	files := []string{module + ".py", module + "/__init__.py", module + "/__main__.py", "src/" + module + ".py"}
	for _, file := range files {
		g.add(file, beside, true)
	}
}

// IsCodeName reports whether a file is named as a program in some language is.
func IsCodeName(name string) bool {
	return slices.Contains(codeExtensions, strings.ToLower(filepath.Ext(name)))
}

// add reads a file if it is known to be code, is named as code is, or starts with #!.
func (g *gatherer) add(name string, beside []string, isCode bool) {
	for _, folder := range slices.Concat(beside, g.folders) {
		file := name
		if !filepath.IsAbs(name) {
			file = filepath.Join(folder, name)
		}
		if g.tried[file] || len(g.tried) >= maxLookups || len(g.texts) >= maxFiles {
			continue
		}
		g.tried[file] = true
		content, err := smallfile.Read(file, maxFileSize)
		counts := isCode || IsCodeName(name) || bytes.HasPrefix(content, []byte("#!"))
		if err == nil && !slices.Contains(content, 0) && counts {
			g.texts = append(g.texts, Text{Path: file, Content: withoutComments(string(content))})
		}
	}
}

func withoutComments(code string) string {
	var kept strings.Builder
	for line := range strings.Lines(code) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			line = "\n"
		}
		kept.WriteString(line)
	}
	return kept.String()
}
