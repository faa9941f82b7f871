package needs

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// importLine reads the tokens that follow import or from.
func (r *reader) importLine(keyword string, tokens []string) {
	var from, name string
	isAlias := false
	for _, token := range append(tokens, ",") {
		switch {
		case token == "import" && keyword == "from":
			r.importModule(name, false)
			from, name = name, ""
			if !strings.HasSuffix(from, ".") {
				from += "."
			}
		case token == "as":
			isAlias = true
		case token == ",":
			r.importModule(from+name, false)
			name, isAlias = "", false
		case !isAlias && len(name) < maxName && (token == "." || token != "" && isNameByte(token[0])):
			name += token
		}
	}
}

// runModule reads what python -m runs, and reports whether it is the job's own.
func (r *reader) runModule(name string) bool {
	if !moduleName.MatchString(name) {
		return false
	}
	r.startPython(word{text: "python"})
	return r.importModule(name, true)
}

var moduleName = regexp.MustCompile(`^\.*[A-Za-z_][\w.]*$`)

// importModule reads a module and the packages above it, from each folder that Python may take it from.
func (r *reader) importModule(name string, isMain bool) (isFound bool) {
	inner := strings.TrimLeft(name, ".")
	roots := slices.Concat(r.imports, r.bases())
	if inner != name {
		roots = []string{path.Join(r.folders()[0], strings.Repeat("../", len(name)-len(inner)-1))}
	}
	if inner == "" || r.onPeer || !r.afford(len(roots)) {
		return false
	}
	for _, root := range roots {
		at := root
		for element := range strings.SplitSeq(inner, ".") {
			if !r.mayHold(at, element) && !r.mayHold(at, element+".py") || !r.Travels(path.Join(at, element)) {
				at = ""
				break
			}
			at = path.Join(at, element)
			isFound = r.readModule(at+".py", isMain) || isFound
			if r.isFolder(at) && path.Dir(at) == root && inner == name {
				// A package may load its other modules and its data by name.
				r.note(word{text: at}, use{Path: Path{Entered: true}})
			}
			r.readModule(at+"/__init__.py", false)
		}
		if isMain && at != "" {
			isFound = r.readModule(at+"/__main__.py", true) || isFound
		}
	}
	return isFound
}

func (r *reader) readModule(file string, isMain bool) bool {
	if !r.mayHold(path.Dir(file), path.Base(file)) || r.stat(file) == nil {
		return false
	}
	if r.isNew(file) {
		r.note(word{text: file}, use{unread: true})
		r.readAs(file, func(text string) {
			if isMain {
				r.noteSubmission(text)
			}
			r.code(text)
		})
	}
	return true
}

// startPython notes what a Python finds without being told: PYTHONPATH, and the editable installs of its environment.
func (r *reader) startPython(program word) {
	if r.onPeer || r.container != nil {
		return
	}
	if r.peer["PYTHONPATH"] != "" && r.seen.add("PYTHONPATH") {
		r.used["PYTHONPATH"] = true
		for _, folder := range filepath.SplitList(r.home["PYTHONPATH"]) {
			r.imports = append(r.imports, r.noteSearched(word{text: folder}, "PYTHONPATH")...)
		}
	}
	prefix := cmp.Or(r.environment, r.home["VIRTUAL_ENV"], r.home["CONDA_PREFIX"])
	if file := r.lookPath(program.text); file != "" && r.environment == "" && !isInAny(system, file) {
		prefix = path.Dir(path.Dir(file))
	}
	if strings.Contains(program.text, "/") {
		prefix = path.Dir(path.Dir(orUnknown(r.resolve(program))[0].text))
	}
	r.editables(prefix)
	// A virtual environment hides the user's own packages, unless it is told not to or the job leaves it.
	settings, isVirtual := readSmall(prefix + "/pyvenv.cfg")
	isHidden := isVirtual && !strings.Contains(settings, "site-packages = true") &&
		!strings.Contains(string(r.Job.Script), "deactivate")
	if !isHidden && r.lookUp("PYTHONNOUSERSITE") == nil {
		base := cmp.Or(r.home["PYTHONUSERBASE"], r.home["HOME"]+"/.local")
		r.editables(base)
		sites, _ := filepath.Glob(escaped(base) + "/lib/python*/site-packages")
		for _, site := range sites {
			r.usesSoftware(site)
		}
	}
}

// mapping matches an entry of the table in which setuptools' finder keeps the place of each package.
var mapping = regexp.MustCompile(`['"]([\w.]+)['"]: \[?['"](/[^'"]+)['"]`)

// editables notes the folders outside an environment that its packages are taken from.
func (r *reader) editables(prefix string) {
	if !path.IsAbs(prefix) || r.onPeer || !r.seen.add("environment "+prefix) || !r.isFolder(prefix) {
		return
	}
	files, _ := filepath.Glob(escaped(prefix) + "/lib/python*/site-packages/*")
	for _, file := range files {
		name := path.Base(file)
		isFinder := strings.HasPrefix(name, "__editable__") && path.Ext(name) == ".py"
		if !isFinder && path.Ext(name) != ".pth" && path.Ext(name) != ".egg-link" {
			continue
		}
		text, _ := readSmall(file)
		var folders []string
		if isFinder {
			for _, match := range mapping.FindAllStringSubmatch(text, -1) {
				// A package under another name than its folder's cannot be put on a path, but is still needed.
				folders = append(folders, strings.TrimSuffix(strings.TrimSuffix(match[2], ".py"),
					"/"+strings.ReplaceAll(match[1], ".", "/")))
			}
		} else {
			for line := range strings.Lines(text) {
				if line = strings.TrimSpace(line); isRooted(line) {
					folders = append(folders, path.Clean(plain(path.Dir(file)).join(plain(line))[0].text))
				}
			}
		}
		for _, folder := range folders {
			if !isInside(prefix, folder) && !isInAny(system, folder) && r.isFolder(folder) {
				u := use{Path: Path{Role: Editable, Entered: true}}
				r.within(file, func() { r.imports = append(r.imports, r.note(word{text: folder}, u)...) })
			}
		}
	}
}

// condaPrefix returns the folder of the environment that conda knows by a name, or nothing.
func (r *reader) condaPrefix(name string) string {
	home := r.home["HOME"]
	roots := []string{
		r.condaRoot, path.Dir(path.Dir(r.home["CONDA_EXE"])), r.home["MAMBA_ROOT_PREFIX"],
		path.Dir(path.Dir(r.lookPath("conda"))), home + "/.conda", home + "/micromamba",
	}
	var candidates []string
	for _, folder := range filepath.SplitList(cmp.Or(r.home["CONDA_ENVS_PATH"], r.home["CONDA_ENVS_DIRS"])) {
		candidates = append(candidates, folder+"/"+name)
	}
	for _, root := range roots {
		if name != "base" {
			root += "/envs/" + name
		}
		candidates = append(candidates, root)
	}
	known, _ := readSmall(home + "/.conda/environments.txt")
	for line := range strings.Lines(known) {
		if line = strings.TrimSpace(line); path.Base(line) == name {
			candidates = append(candidates, line)
		}
	}
	for _, prefix := range candidates {
		if path.IsAbs(prefix) && r.isFolder(prefix+"/conda-meta") {
			return prefix
		}
	}
	return ""
}
