package needs

import (
	"bytes"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/environ"
)

// software is what is known of how the script has changed its environment so far.
type software struct {
	// opaque says that it did something that is not repeated on the login node, so no later step can be judged.
	opaque bool
	// loaded says that it loaded a module or an environment, and ownPath that it set PATH.
	loaded, ownPath bool
}

var (
	purge = regexp.MustCompile(`(?m)^[^#\n]*\b(module|ml)\s+(--?\w+\s+)*(purge|reset|restore)\b`)
	// environmentFile matches the files that do nothing but set up a shell.
	environmentFile = regexp.MustCompile(`(^|/)(activate|conda\.sh|mamba\.sh|setup-env\.sh|` +
		`\.bashrc|\.bash_profile|\.profile)$|^/etc/(profile|bashrc)|/init/(bash|sh|profile)$`)
	condaHook = regexp.MustCompile(`^eval "?\$\((conda shell\.(bash|posix) hook|` +
		`(micro)?mamba shell hook( (-s|--shell)[ =]bash)?)\)"?$`)
)

// spelt returns the words as the cluster gets them, if all are known.
func spelt(words []value) (texts []string, known bool) {
	for _, word := range words {
		texts = append(texts, word.There)
	}
	return texts, !slices.ContainsFunc(words, func(word value) bool { return word.partial })
}

func (r *reader) source(args []value) {
	if len(args) == 0 {
		return
	}
	file := r.absolute(args[0])
	if args[0].Home == "activate" {
		r.activate(append([]value{r.literal("source")}, args...))
		return
	}
	r.note(args[0], Path{Role: Sourced})
	copied := ""
	if !file.partial && !r.onPeer && r.Travels(file.Home) {
		copied = file.Home
	}
	words, known := spelt(append([]value{file}, args[1:]...))
	switch {
	case copied != "" && !environmentFile.MatchString(file.There) && r.readSourced(copied, args[1:]):
	case copied == "" && known && environmentFile.MatchString(file.There) && !r.isMade(file.Home):
		r.step(Step{Script: "source " + shell.Join(words...)})
		r.loaded = r.loaded || path.Base(file.There) == "activate"
	default:
		r.opaque = true
	}
}

func (r *reader) activate(args []value) {
	words, known := spelt(args)
	r.opaque = r.opaque || !known
	if len(words) > 2 && strings.Contains(words[2], "/") {
		folder := r.absolute(args[2])
		words[2], r.opaque = folder.There, r.opaque || folder.partial
	}
	r.step(Step{Script: shell.Join(words...), Need: Environment, Name: args[len(args)-1].Home})
	r.loaded = true
}

func (r *reader) module(command string, args []value) {
	words, known := spelt(args)
	words = slices.DeleteFunc(words, func(word string) bool {
		return strings.HasPrefix(word, "--") && word != "--force" || word == "-q" || word == "-s"
	})
	r.opaque, r.loaded = r.opaque || !known, true
	if len(words) == 0 {
		return
	}
	verb, names := words[0], words[1:]
	switch verb {
	case "load", "add":
	case "use":
		r.opaque = r.opaque || slices.ContainsFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, "-") && (!path.IsAbs(name) || r.Travels(name))
		})
		fallthrough
	case "--force", "purge", "reset", "restore", "unload", "rm", "del", "unuse", "swap", "switch", "try-load":
		if verb == "--force" && (len(names) == 0 || names[0] != "purge" && names[0] != "unload") {
			r.opaque = true
		}
		r.step(Step{Script: "module " + shell.Join(r.moduleNames(words)...)})
		return
	case "list", "avail", "av", "spider", "show", "whatis", "help", "save":
		return
	default:
		if command != "ml" {
			return
		}
		names = words
	}
	for _, name := range r.moduleNames(names) {
		if unloaded, unloads := strings.CutPrefix(name, "-"); unloads {
			r.step(Step{Script: "module unload " + shell.Quote(unloaded)})
		} else {
			r.step(Step{Script: "module load " + shell.Quote(name), Need: Module, Name: name})
		}
	}
}

// moduleNames maps the names as far as the job's own text is mapped.
func (r *reader) moduleNames(words []string) (names []string) {
	for _, word := range words {
		if r.file == "" && !r.onPeer && r.afford(r.searchEffort()) && bytes.Contains(r.Job.Script, []byte(word)) {
			names = append(names, renamed(word, r.Cluster.Modules)...)
		} else {
			names = append(names, word)
		}
	}
	return names
}

// InheritedModules returns, under the cluster's names, the modules that the user loaded before submitting.
// There are none for a script that purges them. jobrace's own module serves only the submitting.
func InheritedModules(j job.Job, homeLogin []string, names map[string]string) (modules []string) {
	if purge.Match(j.Script) {
		return nil
	}
	atLogin := strings.Split(environ.Parse(homeLogin)["LOADEDMODULES"], ":")
	for module := range strings.SplitSeq(environ.Parse(j.Env)["LOADEDMODULES"], ":") {
		isOurs := slices.Contains(strings.Split(strings.ToLower(module), "/"), "jobrace")
		if module != "" && !slices.Contains(atLogin, module) && !isOurs {
			modules = append(modules, renamed(module, names)...)
		}
	}
	return modules
}

func renamed(module string, names map[string]string) []string {
	if mapped, found := names[module]; found {
		return strings.Fields(mapped)
	}
	return []string{module}
}

// HomeName returns the key of `modules` that gives a module this name on the cluster, or else the name itself.
func HomeName(module string, names map[string]string) string {
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if slices.Contains(strings.Fields(names[name]), module) {
			return name
		}
	}
	return module
}
