package engine

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/stage/placement"
)

// This file and snakefile.go hold all that is known of Snakemake. Its job is one line, which runs Snakemake again
// for some rules. What those need is in the Snakefile.

const snakemakeModule = "-m snakemake"

var (
	snakemakeLine = lazily(`(?m)^[^#\n]*` + snakemakeModule + ` .*--target-jobs .*$`)
	// snakemakeCache names a temporary folder in ~/.cache. Without it, a job makes its own.
	snakemakeCache   = lazily(` --runtime-source-cache-path ('[^']*'|\S+)`)
	snakemakeEncoded = lazily(`( --(?:apptainer|singularity)-args)? '?base64//([A-Za-z0-9+/=]+)'?`)
	snakemakeRemote  = lazily(`://|\b(github|gitlab|gitfile)\(`)
	hashedName       = lazily(`^[0-9a-f]{32}_?$`)
	spellsPath       = lazily(`(^|[\s=:,'"]|-B)/\w`)
	placeholder      = lazily(`\{\{|\}\}|\{[^{}]*\}`)
)

// A step is one job of Snakemake's.
type step struct {
	job.Job
	// options holds the words after each option of its line, and awaited the files that it waits for.
	options  map[string][]string
	awaited  []string
	workflow []directive
}

func snakemake(j job.Job) Profile {
	p := Profile{Engine: "Snakemake", Python: pythonBefore(j, snakemakeModule), Module: "snakemake"}
	at := snakemakeLine().FindIndex(j.Script)
	if at == nil {
		return p
	}
	before, after := string(j.Script[:at[0]]), string(j.Script[at[1]:])
	line := decoded(snakemakeCache().ReplaceAllString(string(j.Script[at[0]:at[1]]), ""))
	s := readStep(j, line)
	if why := s.tie(); why != "" {
		return Profile{StaysHome: why}
	}
	var links, rules string
	environments := slices.DeleteFunc(slices.Clone(s.awaited), func(name string) bool {
		return !hashedName().MatchString(path.Base(name)) || !exists(name+"/conda-meta")
	})
	for _, environment := range environments {
		sources := s.sourcesOf(environment)
		if sources == nil {
			return Profile{StaysHome: "the files from which Snakemake has named " + environment +
				" cannot be told, so on a peer it would build that environment anew"}
		}
		links += linkEnvironment(environment, sources)
		rules += "wc " + shell.Join(sources...) + "\n"
	}
	for _, rule := range s.options["--allowed-rules"] {
		lines, why := s.rule(rule, environments)
		if why != "" {
			return Profile{StaysHome: "Snakemake's rule " + rule + " " + why}
		}
		rules += "(:\n" + lines + "\n)\n"
	}
	p.asRun, p.OnPeer = before+line+after+"\n"+rules, before+links+line+after
	return p
}

// decoded spells out the options of a container and the arguments that hold paths, to have these found and rewritten.
func decoded(line string) string {
	return replaceGroups(snakemakeEncoded, line, func(groups []string) string {
		text, err := base64.StdEncoding.DecodeString(groups[2])
		switch {
		case err != nil || groups[1] == "" && !spellsPath().Match(text):
			return groups[0]
		case groups[1] != "":
			return groups[1] + "=" + shell.Quote(string(text))
		}
		return " " + shell.Quote(string(text))
	})
}

func readStep(j job.Job, line string) step {
	s := step{Job: j, options: map[string][]string{}}
	_, arguments, _ := strings.Cut(line, snakemakeModule)
	option := ""
	for word, err := range syntax.NewParser().WordsSeq(strings.NewReader(arguments)) {
		if err != nil {
			break
		}
		if text := unquoted(word.Parts); strings.HasPrefix(text, "--") {
			name, value, hasValue := strings.Cut(text, "=")
			if option, s.options[name] = name, []string{}; hasValue {
				s.options[name] = []string{value}
			}
		} else {
			s.options[option] = append(s.options[option], text)
		}
	}
	s.awaited = s.options["--wait-for-files"]
	if name := s.option("--wait-for-files-file"); name != "" {
		list, _ := smallfile.Read(absolute(j.Dir, name), 64<<20)
		s.awaited = strings.Split(string(list), "\n")
	}
	s.workflow = readWorkflow(absolute(j.Dir, s.option("--snakefile")))
	return s
}

func unquoted(parts []syntax.WordPart) (text string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text += part.Value
		case *syntax.SglQuoted:
			text += part.Value
		case *syntax.DblQuoted:
			text += unquoted(part.Parts)
		}
	}
	return text
}

func (s step) option(name string) string { return strings.Join(s.options[name], " ") }

// deploys takes a method's names in Snakemake 8 and later, and in 7.
func (s step) deploys(method, option string) bool {
	return slices.Contains(s.options["--deployment-method"], method) || s.options[option] != nil
}

func (s step) tie() string {
	if s.options["--slurm-jobstep-array-execs"] != nil {
		return "Snakemake has packed the commands of its array, and their paths cannot be rewritten"
	}
	for _, d := range s.workflow {
		if d.key == "meta_wrapper" || d.includes() && snakemakeRemote().MatchString(d.value) {
			return "Snakemake would download a part of the workflow again on a peer"
		}
		if d.key == "conda" && d.rule == "" && s.deploys("conda", "--use-conda") {
			return "Snakemake would build the workflow's own conda environment anew on a peer"
		}
	}
	return ""
}

// find returns a rule's directive that has one of the keys.
func (s step) find(rule string, keys ...string) (directive, bool) {
	i := slices.IndexFunc(s.workflow, func(d directive) bool { return d.rule == rule && slices.Contains(keys, d.key) })
	if i < 0 {
		return directive{}, false
	}
	return s.workflow[i], true
}

// rule returns the lines that stand for a rule, or why it can work only at home. built holds the environments that
// Snakemake has made for the job.
func (s step) rule(name string, built []string) (lines, why string) {
	_, isKnown := s.find(name, "rule")
	if slices.ContainsFunc(s.workflow, func(d directive) bool {
		return d.key == "wrapper" && (d.rule == name || !isKnown)
	}) {
		return "", "may use a wrapper, which a peer would download again"
	}
	command, _ := s.find(name, "shell")
	texts, _ := command.texts()
	// What Snakemake fills in is named elsewhere, and must tell nothing here.
	lines = placeholder().ReplaceAllStringFunc(strings.Join(texts, ""), func(field string) string {
		if field == "{{" || field == "}}" {
			return field[:1]
		}
		return "/dev/null"
	})
	if modules, found := s.find(name, "envmodules"); found && s.deploys("env-modules", "--use-envmodules") {
		names, areAll := modules.texts()
		if !areAll {
			return "", "computes the names of its modules"
		}
		return "module load " + shell.Join(names...) + "\n" + lines, ""
	}
	if s.deploys("conda", "--use-conda") {
		environments, areKnown := s.environments(name, built)
		if !areKnown {
			return "", "may use a conda environment whose name is computed"
		}
		for _, environment := range environments {
			base := cmp.Or(s.option("--conda-base-path"), condaBase(s.Job))
			lines = activation(base, shell.Quote(environment)) + "\n" + lines
		}
	}
	if s.deploys("apptainer", "--use-singularity") {
		lines = s.contained(name, lines)
	}
	return lines, ""
}

func isEnvironmentFile(name string) bool {
	return path.Ext(name) == ".yaml" || path.Ext(name) == ".yml"
}

// environments returns those that a rule may enter, by their names or folders.
func (s step) environments(rule string, built []string) (environments []string, areKnown bool) {
	_, isFound := s.find(rule, "rule")
	for _, d := range s.workflow {
		if d.key != "conda" || isFound && d.rule != rule {
			continue
		}
		switch name, isLiteral := d.literal(); {
		case isEnvironmentFile(name) || !isLiteral && len(built) > 0:
			environments = append(environments, built...)
		case !isLiteral:
			return nil, false
		case exists(absolute(d.folder, name) + "/conda-meta"):
			environments = append(environments, absolute(d.folder, name))
		default:
			environments = append(environments, name)
		}
	}
	if !isFound {
		environments = append(environments, built...)
	}
	return slices.Compact(slices.Sorted(slices.Values(environments))), true
}

// contained puts a rule's lines in its container, if it may have one.
func (s step) contained(rule, lines string) string {
	keys := []string{"container", "containerized", "singularity"}
	d, found := s.find(rule, keys...)
	if !found {
		d, found = s.find("", keys...)
	}
	if _, isKnown := s.find(rule, "rule"); isKnown && !found || strings.TrimSpace(d.value) == "None" {
		return lines
	}
	// The first file that a job waits for is a folder in .snakemake.
	images := cmp.Or(s.option("--apptainer-prefix"), s.option("--singularity-prefix"))
	if images == "" && len(s.awaited) > 0 {
		images = path.Dir(s.awaited[0]) + "/singularity"
	}
	image, isLiteral := d.literal()
	switch image = strings.TrimPrefix(image, "file://"); {
	case !isLiteral:
		image = images
	case strings.Contains(image, "://"):
		image = images + "/" + nameFor([]byte(image)) + ".simg"
	}
	tool := "apptainer"
	if lookPath(s.Job, tool) == "" && lookPath(s.Job, "singularity") != "" {
		tool = "singularity"
	}
	// Snakemake hands these to a shell as they are.
	options := strings.TrimSpace("exec " + s.option("--apptainer-args") + s.option("--singularity-args"))
	return tool + " " + options + " " + shell.Join(image, "bash", "-c", lines)
}

// nameFor is how Snakemake names its environments and images.
func nameFor(text []byte) string { return fmt.Sprintf("%x", md5.Sum(text)) }

// sourcesOf returns the files whose content, after the real name of the environment's folder, gives its name.
func (s step) sourcesOf(environment string) []string {
	var files []string
	for _, d := range s.workflow {
		if name, isLiteral := d.literal(); d.key == "conda" && isLiteral && isEnvironmentFile(name) {
			files = append(files, absolute(d.folder, name))
		}
	}
	// Snakemake's own copy will do if the original has no path that would be rewritten.
	if copied, _ := smallfile.Read(environment+".yaml", maxHelperSize); !spellsPath().Match(copied) {
		files = append(files, environment+".yaml")
	}
	folder, _ := filepath.EvalSymlinks(path.Dir(environment))
	for _, file := range files {
		stem := strings.TrimSuffix(file, path.Ext(file))
		pins, _ := filepath.Glob(shell.EscapeGlob(stem) + ".*.pin.txt")
		for _, pin := range append(pins, "") {
			sources := slices.DeleteFunc([]string{stem + ".post-deploy.sh", pin, file}, func(name string) bool {
				return !exists(name)
			})
			hashed := []byte(folder)
			for _, source := range sources {
				content, _ := smallfile.Read(source, maxHelperSize)
				hashed = append(hashed, content...)
			}
			if strings.HasPrefix(path.Base(environment), nameFor(hashed)) {
				return sources
			}
		}
	}
	return nil
}

// linkEnvironment returns lines that give an environment the name by which Snakemake looks for it on a peer, and the
// mark that it is complete. No mirror copies such links.
func linkEnvironment(environment string, sources []string) string {
	return fmt.Sprintf(`(folder=$(realpath -- %s) && built=%s &&
name=$({ printf %%s "$folder"; cat -- %s; } | md5sum | cut -c -32) &&
for link in "$folder/${name}_" "$folder/${name}_.env_setup_done"; do
  [ "${built%%_}" = "$name" ] || ln -sfT -- "%s$folder/$built" "$link" || [ -e "$link" ] || exit
done) || exit
`, shell.Quote(path.Dir(environment)), path.Base(environment), shell.Join(sources...), placement.LinkMark)
}
