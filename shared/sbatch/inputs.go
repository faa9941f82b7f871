package sbatch

import (
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/job"
)

// The variables that sbatch reads, but not as options.
const (
	hostFile  = "SLURM_HOSTFILE"
	planeSize = "SLURM_DIST_PLANESIZE"
	umask     = "SLURM_UMASK"
	exitError = "SLURM_EXIT_ERROR"
	// siteOption starts the names of those that give the options of a site's SPANK plugins.
	siteOption = "_SLURM_SPANK_OPTION_"
)

// InputVariables names the variables that sbatch reads, less those of the options that are kept.
func InputVariables(kept func(Spec) bool) []string {
	names := []string{hostFile, planeSize, umask, exitError, "SBATCH_WAIT4SWITCH"}
	for _, spec := range specs {
		if !kept(spec) {
			names = append(names, spec.variables()...)
		}
	}
	return names
}

func environmentOptions(values map[string]string) job.Options {
	var options job.Options
	for _, spec := range specs {
		for _, variable := range spec.variables() {
			value, set := values[variable]
			isFlag := spec.argument == none || spec.Name == "requeue"
			number, _ := strconv.Atoi(value)
			switch {
			case !set:
			case !isFlag:
				bare := value == "" && spec.argument == optional
				options = append(options, job.Option{Name: spec.Name, Value: value, Bare: bare})
			case value == "" || strings.EqualFold(value, "yes") || number != 0:
				options = append(options, job.Option{Name: spec.Name, Bare: true})
			}
		}
	}
	if count, set := options.Get("switches"); set && values["SBATCH_WAIT4SWITCH"] != "" {
		options = append(options, job.Option{Name: "switches", Value: count + "@" + values["SBATCH_WAIT4SWITCH"]})
	}
	return options
}

// withPlaneSize completes a plane distribution that leaves its size to the environment.
func withPlaneSize(options job.Options, values map[string]string) job.Options {
	size, set := values[planeSize]
	for i, option := range options {
		if set && option.Name == "distribution" && strings.EqualFold(option.Value, "plane") {
			options[i].Value += "=" + size
		}
	}
	return options
}

// umaskOf reads SLURM_UMASK as Slurm does: up to the first character that is no octal digit.
func umaskOf(env []string, inherited uint32) uint32 {
	text, set := job.Variables(env...)[umask]
	if !set {
		return inherited
	}
	var mask uint32
	for _, digit := range strings.TrimLeft(text, " \t\r\n+") {
		if digit < '0' || digit > '7' {
			break
		}
		mask = (mask<<3 | uint32(digit-'0')) & 0o777
	}
	return mask
}

// tyingVariable says why one of the variables keeps the job home, if one does.
func tyingVariable(env []string) string {
	for _, pair := range env {
		switch name, _, _ := strings.Cut(pair, "="); {
		case name == hostFile:
			return name + " " + namesNodes
		case strings.HasPrefix(strings.TrimPrefix(name, "SLURM_SPANK_"), siteOption):
			return name + " sets one of the site's own options, which jobrace does not know"
		}
	}
	return ""
}

// ReadsVariable reports whether a NAME=value pair is one that sbatch itself goes by.
func ReadsVariable(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	all := InputVariables(func(Spec) bool { return false })
	return slices.Contains(all, name) || tyingVariable([]string{pair}) != ""
}
