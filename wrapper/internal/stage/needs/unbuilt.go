package needs

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// An Unbuilt environment is one that a tool would first have to make, by a download or from a cache of home's.
type Unbuilt struct {
	// Why ends with what the user can do.
	Tool, Why string
}

// inlinePackages matches a Python script's own list of packages, if that is not empty.
var inlinePackages = regexp.MustCompile(`(?m)^# /// script\s*$(\n#.*)*\n# dependencies *= *\[[\s#]*["']`)

// noteUnbuilt looks for a command that counts on an environment which is not at home to be carried.
func (r *reader) noteUnbuilt(tool string, args []word) {
	if r.onPeer || r.optional || r.container != nil || !slices.Contains([]string{"uv", "uvx", "pixi", "poetry"}, tool) {
		return
	}
	note := func(why string) {
		if u := (Unbuilt{strings.TrimSuffix(tool, "x"), why}); !slices.Contains(r.Unbuilt, u) {
			r.Unbuilt = append(r.Unbuilt, u)
		}
	}
	has := func(options ...string) bool {
		return slices.ContainsFunc(args, func(w word) bool {
			option, _, _ := strings.Cut(w.text, "=")
			return slices.Contains(options, option)
		})
	}
	isBuilt := func(w word) bool { return !w.isKnown() || r.stat(w.text) != nil || r.isMade(w.text) }
	isActive := r.environment != "" || r.home["VIRTUAL_ENV"] != "" || r.home["CONDA_PREFIX"] != r.login["CONDA_PREFIX"]
	switch verb := append(textsOf(operands(args)), "")[0]; {
	case tool == "uvx" || tool == "pixi" && verb == "exec" || tool == "uv" && verb == "tool" && has("run"),
		tool == "uv" && verb == "run" && (has("--with", "--with-requirements", "--isolated") || r.listsPackages(args)):
		note(tool + " would make an environment for one command, which may need a network; " +
			"add its packages to the project's")
	case !has("run", "sync", "install", "shell-hook") || has("pip", "--no-project", "--active"):
	case slices.ContainsFunc(r.managed(tool, args), isBuilt) || !r.cwd()[0].isKnown() ||
		r.isMade(r.cwd()[0].text+"/.venv"):
	case tool == "poetry" && verb == "run" && !isActive:
		note("poetry finds its environment by the project's path, which is another there; " +
			"activate that environment, or keep it in the project as .venv")
	case tool == "uv" && (r.above("pyproject.toml") != nil || has("--project", "--directory")):
		note("uv has no environment here yet, and making one may need a network; run `uv sync` before you submit")
	case tool == "pixi":
		note("pixi has no environment here yet, and making one may need a network; " +
			"run `pixi install` before you submit")
	}
}

// listsPackages reports whether the first Python script among the words has packages of its own.
func (r *reader) listsPackages(args []word) bool {
	for _, arg := range args {
		if names := r.resolve(arg); path.Ext(arg.text) == ".py" && names != nil {
			text, _ := r.start(names[0].text, probeSize)
			return inlinePackages.MatchString(text)
		}
	}
	return false
}

// Walkers are the commands that take a link for itself, and not for the folder behind it.
var Walkers = strings.Fields("find tar cp du rsync mv")

// noteWalked notes the names at which such a command would stop if they were links.
func (r *reader) noteWalked(command string, args []word) {
	if !slices.Contains(Walkers, command) {
		return
	}
	for _, arg := range args {
		if !strings.HasSuffix(arg.text, "/") && !strings.HasSuffix(arg.text, "/.") {
			for _, name := range r.resolve(arg) {
				r.Walked = appendNew(r.Walked, name.text)
			}
		}
	}
}
