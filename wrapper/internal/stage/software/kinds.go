package software

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"jobrace/shared/shell"
	"jobrace/shared/smallfile"
	"jobrace/wrapper/internal/stage/environ"
	"jobrace/wrapper/internal/stage/placement"
)

// This file, managers.go and spack.go hold all that is known of particular tools.

// The kinds.
const (
	Conda        Kind = "conda environment"
	Venv         Kind = "virtual environment"
	Installation Kind = "installation"
	UserSite     Kind = "folder of Python packages"
	RLibrary     Kind = "R library"
	Cache        Kind = "cache"
	NamedCache   Kind = "cached folder"
	Program      Kind = "program"
	SpackPackage Kind = "Spack package"
	SpackLoader  Kind = "stand-in for Spack"
)

// HasPackages reports whether two bundles of the kind are the same if their packages are.
func (k Kind) HasPackages() bool { return k == Conda || k == Venv }

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func isExecutable(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func resolved(name string) string {
	if physical, err := filepath.EvalSymlinks(name); err == nil {
		return physical
	}
	return name
}

func glob(folder, pattern string) []string {
	matches, _ := filepath.Glob(shell.EscapeGlob(folder) + "/" + pattern)
	return matches
}

// environmentKind is empty for a folder that is no environment.
func environmentKind(folder string) Kind {
	switch {
	case exists(folder + "/conda-meta"):
		return Conda
	case exists(folder + "/pyvenv.cfg"):
		return Venv
	}
	return ""
}

// classify returns the innermost environment that holds a name, else the outermost installation, else the name itself
// if it is a program among others, as those in ~/.local/bin are.
func (f *Finder) classify(name string) (top string, kind Kind) {
	for at := name; at != "/" && at != "." && resolved(at) != resolved(f.UserHome); at = path.Dir(at) {
		switch {
		case environmentKind(at) != "":
			return at, environmentKind(at)
		case exists(at + "/bin/spack"):
			return "", ""
		case path.Base(path.Dir(at)) == "lib" && exists(at+"/site-packages") &&
			path.Base(path.Join(at, "../..")) == ".local":
			return at, UserSite
		case path.Base(at) != ".local" && exists(at+"/bin") && (exists(at+"/lib") || exists(at+"/lib64")) &&
			!exists(at+"/.git") && f.IsUsers(resolved(at)):
			top, kind = at, Installation
		}
	}
	if kind == "" && path.Base(path.Dir(name)) == "bin" && isExecutable(name) {
		return name, Program
	}
	return top, kind
}

var launchers = strings.Fields("conda mamba micromamba uv pixi")

func isTool(kind Kind, name, inner string) bool {
	isLauncher := slices.Contains(launchers, path.Base(name)) && (kind == Program || kind == Conda)
	return isLauncher || kind == Conda && (strings.HasPrefix(inner, "etc/profile.d/") || inner == "bin/activate")
}

// skips reports whether a name at a bundle's top is no part of it.
func (b *Bundle) skips(name string) bool {
	return b.Kind == Conda && slices.Contains([]string{"pkgs", "envs", "conda-bld"}, name) ||
		b.Kind == SpackPackage && name == ".spack" || name == ".git" && b.Kind == Installation || name == ".lock"
}

// interpreter returns the Python that a virtual environment was made from.
func (b *Bundle) interpreter() string {
	settings, _ := smallfile.Read(b.Home+"/pyvenv.cfg", 64<<10)
	if match := regexp.MustCompile(`(?m)^home *= *(/.*?)\s*$`).FindSubmatch(settings); match != nil {
		return string(match[1])
	}
	return ""
}

// A Job is what decides which software a job uses without naming it.
type Job struct {
	// Env holds all of its variables, Login those of a fresh login, and Travelling those that the cluster gets anyway.
	Env, Login, Travelling environ.Set
	// Names reports whether its code has a word, and Code returns that code.
	Names func(word string) bool
	Code  func() string
}

func (j Job) namesAny(words string) bool { return slices.ContainsFunc(strings.Fields(words), j.Names) }

var installing = regexp.MustCompile(`\b(pip[\d.]*|conda|mamba|micromamba|pixi|poetry|uv|setup\.py)\b` +
	`[^\n|;&()]*[ "'](install|sync)\b`)

// Installs reports whether the job may add packages to its environment.
func (j Job) Installs() bool { return j.namesAny("install sync") && installing.MatchString(j.Code()) }

// AddUnnamed adds the environment that was activated for the job, R's library, and the models that its code names.
func (f *Finder) AddUnnamed(j Job) {
	for _, variable := range []string{"CONDA_PREFIX", "VIRTUAL_ENV"} {
		if active := j.Env[variable]; active != j.Login[variable] && path.IsAbs(active) {
			f.Add(active)
		}
	}
	if j.namesAny("R Rscript") {
		for _, library := range append(glob(f.UserHome, "R/*-library"), filepath.SplitList(j.Env["R_LIBS_USER"])...) {
			if exists(library) {
				f.add(library, RLibrary, library)
			}
		}
	}
	caches := firstOf(j.Env["XDG_CACHE_HOME"], f.UserHome+"/.cache")
	hub := firstOf(j.Env["HF_HUB_CACHE"], firstOf(j.Env["HF_HOME"], caches+"/huggingface")+"/hub")
	models := glob(hub, "*s--*")
	named := slices.DeleteFunc(slices.Clone(models), func(model string) bool {
		return !j.Names(model[strings.LastIndex(model, "--")+2:])
	})
	isOffline := slices.ContainsFunc([]string{"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}, func(name string) bool {
		return j.Env[name] != "" && j.Env[name] != "0" || j.Names(name)
	})
	if len(named) == 0 && isOffline && j.namesAny("huggingface_hub transformers diffusers from_pretrained") {
		named = models
	}
	if j.Names("torch") && j.namesAny("pretrained hub") || j.Names("torchvision") && j.Names("weights") {
		named = append(named, glob(firstOf(j.Env["TORCH_HOME"], caches+"/torch"), "hub")...)
	}
	for _, folder := range named {
		if !f.holds(folder) {
			f.add(folder, Cache, folder)
		}
	}
}

func firstOf(name, otherwise string) string {
	if path.IsAbs(name) {
		return name
	}
	return otherwise
}

// Setup returns the shell lines that give a job its bundles as it has them at home.
// inTree returns where the job's tree has a name.
func Setup(bundles []*Bundle, j Job, inTree func(home string) string) string {
	var lines, environments, libraries []string
	export := func(name, value string) { lines = append(lines, "export "+shell.Quote(name+"="+value)) }
	prepend := func(name string, folders []string) {
		if len(folders) > 0 {
			list := shell.Quote(strings.Join(folders, ":"))
			lines = append(lines, fmt.Sprintf(`export %s=%s"${%[1]s:+:$%[1]s}"`, name, list))
		}
	}
	there := placement.Placement{Prefixes: Prefixes(bundles)}
	// A script may count on home's start-up files for these functions.
	const exportFunctions = "export -f $(compgen -A function | grep -E '^(__)?(conda|mamba|micromamba)')"
	for _, b := range bundles {
		switch {
		case b.Kind == Conda && exists(b.Home+"/etc/profile.d/conda.sh") && j.Names("conda"):
			lines = append(lines, ". "+shell.Quote(b.There+"/etc/profile.d/conda.sh"), exportFunctions)
		case b.Kind == Program && path.Base(b.Home) == "micromamba":
			export("MAMBA_ROOT_PREFIX", inTree(firstOf(j.Env["MAMBA_ROOT_PREFIX"], j.Env["HOME"]+"/micromamba")))
			lines = append(lines, `eval "$(`+shell.Quote(b.There)+` shell hook -s bash)"`, exportFunctions)
		}
		switch b.Kind {
		case Conda:
			environments = with(environments, inTree(path.Dir(b.Home)))
		case Program:
			there.Prefixes = append(there.Prefixes, placement.Prefix{Home: path.Dir(b.Names[len(b.Names)-1]),
				There: inTree(path.Dir(b.Home))})
		case Installation, Venv, UserSite, RLibrary, SpackPackage:
			for _, folder := range b.runPaths() {
				if mapped, isMapped := there.Map(folder); isMapped {
					libraries = with(libraries, mapped)
				}
			}
		case SpackLoader:
			lines = append(lines, ". "+shell.Quote(b.There+"/"+spackSetup))
		case Cache, NamedCache:
		}
	}
	// Of the variables that belong to the machine, the parts that lead into a bundle go with it.
	for _, name := range slices.Sorted(maps.Keys(j.Env)) {
		if _, travels := j.Travelling[name]; travels || !placement.IsHostVariable(name) || name == "HOME" {
			continue
		}
		var folders []string
		for _, folder := range filepath.SplitList(j.Env[name]) {
			if mapped, isMapped := there.Map(folder); isMapped {
				folders = append(folders, mapped)
			}
		}
		switch {
		case strings.HasSuffix(name, "PATH"):
			prepend(name, folders)
		case len(folders) == 1 && name == "CONDA_PREFIX":
			export("CONDA_SHLVL", "1")
			export("CONDA_DEFAULT_ENV", j.Env["CONDA_DEFAULT_ENV"])
			fallthrough
		case len(folders) == 1:
			export(name, folders[0])
		}
	}
	if environments != nil {
		// Conda takes only one of the two.
		lines = append(lines, `export CONDA_ENVS_PATH=${CONDA_ENVS_PATH:-${CONDA_ENVS_DIRS-}}; unset CONDA_ENVS_DIRS`)
	}
	prepend("CONDA_ENVS_PATH", environments)
	prepend("LD_LIBRARY_PATH", libraries)
	for _, b := range bundles {
		if m, project := b.managerOf(j); project != "" {
			lines = with(lines, m.setup())
		}
	}
	return strings.Join(lines, "\n")
}

// withoutHome matches a container that is to see nothing of ~.
var withoutHome = regexp.MustCompile(`\s--(contain|compat|no-home|no-mount[ =]\S*home)|` +
	`\b(apptainer|singularity)\s.*\b(exec|run|shell)\s+(-\S+\s+)*-e?[cC]e?\s`)

// SetupContainers returns the shell lines that give a job's containers its $HOME, in place of the one that the
// cluster's accounts name. The folders hold what its links lead to.
func SetupContainers(j Job, folders []string) string {
	if !j.namesAny("apptainer singularity") || withoutHome.MatchString(j.Code()) ||
		j.Env["APPTAINER_HOME"]+j.Env["SINGULARITY_HOME"] != "" {
		return ""
	}
	var mounts []string
	for _, folder := range folders {
		mounts = with(mounts, fmt.Sprintf(`type=bind,"src=%s","dst=%[1]s"`, strings.ReplaceAll(folder, `"`, `""`)))
	}
	// Scripts often set the list of binds, and seldom this one.
	return "APPTAINER_MOUNT=" + shell.Quote(strings.Join(mounts, "\n")) + `"${APPTAINER_MOUNT:+
$APPTAINER_MOUNT}"
export APPTAINER_MOUNT SINGULARITY_MOUNT="$APPTAINER_MOUNT" APPTAINER_HOME="$HOME" SINGULARITY_HOME="$HOME"`
}

// ListPackages is a script that prints a digest of the packages in the environment $1, or nothing if there is none.
// It leaves out what tells where and how they were installed.
const ListPackages = `cd -- "$1" 2>/dev/null && [[ -e conda-meta || -e pyvenv.cfg ]] || exit 0
export LC_ALL=C
{ printf '%s\n' conda-meta/*.json lib/python*/site-packages/*; cat lib/python*/site-packages/*/RECORD; } 2>&1 |
  grep -Ev '^\.\./|__pycache__|\.dist-info/|\.pth,|^__editable__|^cat:' | sort | sha256sum`

// A Probe is a command, in home's terms, that fails where a bundle does not work.
type Probe struct {
	Bundle *Bundle
	Script string
}

var importLine = regexp.MustCompile(`\b(?:import|from)\s+(\w[\w., ]*)`)

// Probes load the bundle's programs, and import from it the packages that the job's code does.
func (b *Bundle) Probes(j Job) (probes []Probe) {
	programs := b.Programs
	if b.Kind == SpackPackage {
		programs = slices.DeleteFunc(glob(b.Home, "bin/*"), func(name string) bool { return !j.Names(path.Base(name)) })
	}
	for _, program := range programs {
		// A login node may lack the driver of a GPU.
		probes = append(probes, Probe{b, "! ldd " + shell.Quote(program) + " 2>&1 | grep 'not found' | " +
			"grep -v -e libcuda -e libnvidia"})
	}
	sites, python := glob(b.Home, "lib/python3.*/site-packages"), b.Home+"/bin/python"
	if b.Kind == UserSite {
		sites, python = []string{b.Home + "/site-packages"}, "python3"
	} else if len(sites) == 0 || !exists(python) || b.IsTool {
		return probes
	}
	site := resolved(sites[0])
	var packages []string
	for _, match := range importLine.FindAllStringSubmatch(j.Code(), -1) {
		for name := range strings.SplitSeq(match[1], ",") {
			name, _, _ = strings.Cut(strings.TrimSpace(name), " ")
			name, _, _ = strings.Cut(name, ".")
			if shell.IsName(name) && (exists(site+"/"+name) || glob(site, name+".*[yo]") != nil) {
				packages = with(packages, name)
			}
		}
	}
	if b.Kind == UserSite && packages == nil {
		return probes
	}
	version := strings.TrimRight(strings.TrimPrefix(path.Base(path.Dir(site)), "python"), "t")
	code := fmt.Sprintf(`import sys
v = "%%d.%%d" %% sys.version_info[:2]
if v != %q: sys.exit("its Python is " + v + ", and not %[1]s")
import %s`, version, strings.Join(append(packages, "sys"), ", "))
	return append(probes,
		Probe{b, "OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 nice " + shell.Join(python, "-B", "-c", code)})
}
