package placement

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"jobrace/shared/shell"
)

var (
	// schedulerVariable matches what a scheduler, jobrace or the shell sets anew for each job.
	schedulerVariable = lazyRegexp(`^(SLURMD?_.*|SBATCH_.*|SRUN_.*|SALLOC_.*|JOBRACE.*|_CONDOR_.*|` +
		`CUDA_VISIBLE_DEVICES|ROCR_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ENVIRONMENT|HOSTNAME|` +
		`_|PWD|OLDPWD|SHLVL|SHELLOPTS|BASHOPTS|UID|EUID|PPID|BASH_VERSINFO)$`)

	// hostVariable matches what describes the submit machine, the login session or the software loaded there.
	hostVariable = lazyRegexp(`^((MAN|INFO|C|F|CLASS|LIBRARY_|PKG_CONFIG_|CMAKE_PREFIX_|C_INCLUDE_|CPLUS_INCLUDE_|NLS|CD)?PATH|` +
		`(JAVA|CUDA|CUDNN|NCCL|MPI|ROCM|MKL|I_MPI)_?(HOME|ROOT|PATH)|` +
		`LD_.*|DYLD_.*|HOME|USER|LOGNAME|SHELL|HOST|MAIL|TMP|TEMP|TMPDIR|TMOUT|TZ|` +
		`LANG|LANGUAGE|LC_.*|TERM.*|COLORTERM|COLUMNS|LINES|DISPLAY|XAUTHORITY|XDG_.*|DBUS_.*|SSH_.*|GPG_.*|KRB5.*|X509_.*|SUDO_.*|` +
		`TMUX.*|STY|WINDOW.*|VSCODE_.*|GIT_ASKPASS|BROWSER|EDITOR|VISUAL|PAGER|LESS.*|LS_COLORS|HIST.*|PS[0-4]|PROMPT.*|MOTD_SHOWN|BASH_ENV|ENV|` +
		`MODULE.*|LOADEDMODULES|_LMFILES_|_*LMOD_.*|_ModuleTable.*|__MODULES_.*|EB(ROOT|VERSION|DEVEL|EXTS).*|SPACK_.*|` +
		`_*CONDA.*|_CE_.*|MAMBA.*|VIRTUAL_ENV.*|PYTHONHOME|(?i:(https?|ftp|all|no)_proxy))$`)

	secretName = lazyRegexp(`(?i)(TOKEN(_|$)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|PRIVATE|APIKEY|JWT|` +
		`(^|_)(KEYS?|PASS|PWD|PAT|AUTH|DSN|WEBHOOK)(_|$))`)
	urlWithPassword = lazyRegexp(`://[^/\s:@]*:[^/\s@]+@`)
)

// lazyRegexp keeps the compiling out of the shim's start-up.
func lazyRegexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// OwnVariables returns the variables that go to another machine: those that the user set, as told by
// their difference from a fresh login's, less the host-specific ones and those that look like secrets.
// A variable in named goes in any case. withheld names those that stay only because they look like secrets.
func OwnVariables(env, freshLogin, named []string) (travelling, withheld []string) {
	// A variable that repeats a secret's value, in a header or a list of options, gives it away too.
	const shortestSecret = 8
	var secrets []string
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		if secretName().MatchString(name) && len(value) >= shortestSecret && value[0] != '/' && !slices.Contains(named, name) {
			secrets = append(secrets, value)
		}
	}
	for _, pair := range env {
		switch name, value, _ := strings.Cut(pair, "="); {
		case slices.Contains(named, name):
			travelling = append(travelling, pair)
		case !shell.IsName(name) || slices.Contains(freshLogin, pair) || schedulerVariable().MatchString(name) || hostVariable().MatchString(name):
		case secretName().MatchString(name) || urlWithPassword().MatchString(value) ||
			slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(value, secret) }):
			withheld = append(withheld, name)
		default:
			travelling = append(travelling, pair)
		}
	}
	return travelling, withheld
}

// AllVariables returns the variables for a sibling on this same machine.
func AllVariables(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return schedulerVariable().MatchString(name) && name != "JOBRACE_CONFIG"
	})
}

// IsHostVariable reports whether a variable describes the submit machine, so that another machine has its own.
func IsHostVariable(name string) bool { return hostVariable().MatchString(name) }
