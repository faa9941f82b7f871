// Package environ decides which of a job's variables and exported functions go to another machine. It does no I/O.
package environ

import (
	"path"
	"slices"
	"strings"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/secret"
)

// A Set holds variables by name, and exported functions under the name that bash gives them in the environment.
type Set map[string]string

// Parse reads NAME=value pairs.
func Parse(env []string) Set { return job.Variables(env...) }

// Function returns the name of the function that a variable exports, if it does.
func Function(variable string) (name string, isFunction bool) {
	name, isFunction = strings.CutPrefix(variable, "BASH_FUNC_")
	// Red Hat's bash ends the name with ().
	return strings.TrimSuffix(strings.TrimSuffix(name, "%%"), "()"), isFunction
}

// Word returns what code calls a variable or function.
func Word(variable string) string {
	if name, isFunction := Function(variable); isFunction {
		return name
	}
	return variable
}

// gives reports whether a login sets this variable to this value, or defines a function of this name.
func (s Set) gives(name, value string) bool {
	if function, isFunction := Function(name); isFunction {
		return s.has("BASH_FUNC_" + function + "%%")
	}
	return s.has(name) && s[name] == value
}

func (s Set) has(name string) bool {
	_, found := s[name]
	return found
}

// A Submission is a job's environment, and what is known of where its parts come from.
type Submission struct {
	Env []string
	// Named go whatever they are, and Allowed even if they are secrets.
	Named, Allowed []string
	// Site is what a login at home has without the user's own files, and Login what it has with them.
	Site, Login Set
	// HomeNames are what the submit machine and its cluster are called.
	HomeNames []string
	// InCode reports whether the job's code has a word.
	InCode func(word string) bool
	// Peer returns a login's environment on the other machine. Most jobs are sorted without it.
	Peer func() Set
}

// Sort returns the pairs that travel, and the names of those that would but for being secrets.
func (s Submission) Sort() (travelling, withheld []string) {
	isSecret := s.secrets()
	for _, pair := range s.Env {
		switch name, value, _ := strings.Cut(pair, "="); {
		case slices.Contains(s.Named, name):
			travelling = append(travelling, pair)
		case !s.belongsToJob(name, value):
		case isSecret(name, value):
			withheld = append(withheld, name)
		default:
			travelling = append(travelling, pair)
		}
	}
	return travelling, withheld
}

// WithoutSecrets returns the pairs that are no secrets, and the names of the others.
func WithoutSecrets(env []string) (kept, withheld []string) {
	isSecret := Submission{Env: env}.secrets()
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); isSecret(name, value) {
			withheld = append(withheld, name)
		} else {
			kept = append(kept, pair)
		}
	}
	return kept, withheld
}

// secrets also takes a variable for a secret that repeats one, in a header or a list of options.
func (s Submission) secrets() func(name, value string) bool {
	const shortestRepeated = 8
	found := map[string]bool{}
	var values []string
	isPermitted := func(name string) bool {
		return slices.Contains(s.Named, name) || slices.Contains(s.Allowed, Word(name))
	}
	for name, value := range Parse(s.Env) {
		found[name] = !isPermitted(name) && secret.IsVariable(name, value)
		if found[name] && len(value) >= shortestRepeated {
			values = append(values, value)
		}
	}
	return func(name, value string) bool {
		repeats := slices.ContainsFunc(values, func(other string) bool { return strings.Contains(value, other) })
		return found[name] || repeats && !isPermitted(name)
	}
}

var (
	// softwareFunctions are made for one machine's modules and environments, whichever login file defines them.
	softwareFunctions = strings.Fields(`module ml _module_raw switchml scl which
		spack _spack_shell_wrapper conda mamba micromamba`)
	// twoFaced names are the session's if they hold a place, as in TEMP=/tmp, and the user's in TEMP=350.
	twoFaced = strings.Fields("TMP TEMP ENV MAIL DISPLAY BROWSER")
)

func (s Submission) belongsToJob(name, value string) bool {
	function, isFunction := Function(name)
	switch {
	case strings.HasPrefix(name, "SLURM_ARRAY_"):
		// A job that a task has submitted inherits them.
		return s.InCode(name)
	case name == "" || placement.IsJobVariable(name, s.Env) || placement.IsHostVariable(name):
		return false
	case isFunction && slices.Contains(softwareFunctions, function):
		return false
	case name == "LC_CTYPE" && value == "UTF-8":
		// Only macOS has that locale.
		return false
	case s.Site.gives(name, value):
		// A folder of the site's is not the peer's, and a script that asks where it is must not be told home.
		namesHome := slices.ContainsFunc(s.HomeNames, func(home string) bool { return strings.EqualFold(home, value) })
		return !path.IsAbs(value) && !namesHome && s.InCode(Word(name)) && !s.peerHas(name)
	case placement.IsSubmitVariable(name), slices.Contains(twoFaced, name) && strings.ContainsAny(value, "/:"):
		return s.InCode(name)
	case s.Login.gives(name, value) && path.IsAbs(value):
		// A user's login files say on each cluster where its scratch or cache is.
		_, isInHome := placement.Inside(s.Login["HOME"], value)
		return isInHome || !s.peerHas(name)
	}
	return true
}

func (s Submission) peerHas(name string) bool {
	peer := s.Peer()
	return peer.gives(name, peer[name])
}
