package placement

import (
	"slices"
	"strings"
)

// A nameList holds whole names, and prefixes that a program has reserved for the names that it makes up.
type nameList struct{ names, prefixes string }

func (l nameList) has(name string) bool {
	for listed := range strings.FieldsSeq(l.names) {
		if name == listed {
			return true
		}
	}
	for prefix := range strings.FieldsSeq(l.prefixes) {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

var (
	// perJob is what a scheduler, jobrace or the shell sets anew for each job.
	perJob = nameList{
		names: `JOBRACE CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ENVIRONMENT HOSTNAME
			_ PWD OLDPWD SHLVL SHELLOPTS BASHOPTS UID EUID PPID BASH_VERSINFO`,
		prefixes: "SLURM_ SLURMD_ JOBRACE_ _CONDOR_",
	}
	// stepSettings are the variables that srun reads and that sbatch does not set.
	stepSettings = nameList{names: `SLURM_CPU_BIND SLURM_EXACT SLURM_HINT SLURM_KILL_BAD_EXIT SLURM_LABELIO
		SLURM_MPI_TYPE SLURM_OVERLAP SLURM_UNBUFFEREDIO SLURM_WAIT SLURM_WHOLE`}
	// submitting is what stands for options of the commands that submit.
	submitting = nameList{prefixes: "SBATCH_ SALLOC_"}

	// host is what describes the account, the login session, the network or the software of the submit machine.
	host = nameList{
		names: `HOME USER LOGNAME SHELL TMPDIR TMOUT BASH_ENV CDPATH FPATH MOTD_SHOWN
			SSH_AUTH_SOCK SSH_AGENT_PID SSH_ASKPASS SSH_CLIENT SSH_CONNECTION SSH_TTY SSH_USER_AUTH GPG_AGENT_INFO
			GPG_TTY SUDO_COMMAND SUDO_GID SUDO_UID SUDO_USER KRB5CCNAME KRB5_CONFIG KRB5_KTNAME
			X509_USER_PROXY X509_USER_CERT X509_USER_KEY X509_CERT_DIR X509_VOMS_DIR CONDOR_CONFIG
			XAUTHORITY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS XDG_RUNTIME_DIR XDG_DATA_DIRS XDG_CONFIG_DIRS
			XDG_SESSION_ID XDG_SESSION_TYPE XDG_SESSION_CLASS TMUX TMUX_PANE STY TERMCAP TERMINFO GIT_ASKPASS
			http_proxy https_proxy ftp_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY
			PATH MANPATH INFOPATH NLSPATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH PKG_CONFIG_PATH
			CMAKE_PREFIX_PATH
			LD_LIBRARY_PATH LD_RUN_PATH LD_PRELOAD LD_AUDIT PYTHONHOME VIRTUAL_ENV VIRTUAL_ENV_PROMPT
			JAVA_HOME JAVA_ROOT CUDA_HOME CUDA_ROOT CUDA_PATH CUDNN_HOME CUDNN_ROOT CUDNN_PATH NCCL_HOME NCCL_ROOT
			MPI_HOME MPI_ROOT I_MPI_ROOT MKLROOT MKL_HOME MKL_ROOT ROCM_HOME ROCM_ROOT ROCM_PATH
			LOADEDMODULES _LMFILES_ MODULEPATH MODULEPATH_ROOT MODULESHOME MODULES_CMD MODULERCFILE
			SPACK_ROOT SPACK_ENV SPACK_ENV_VIEW SPACK_PYTHON SPACK_LOADED_HASHES
			CONDA_EXE CONDA_PYTHON_EXE CONDA_PREFIX CONDA_SHLVL CONDA_DEFAULT_ENV CONDA_PROMPT_MODIFIER CONDA_ROOT
			CONDA_ENVS_PATH CONDA_ENVS_DIRS CONDA_PKGS_DIRS _CE_CONDA _CE_M MAMBA_EXE MAMBA_ROOT_PREFIX`,
		prefixes: `LMOD_ __LMOD_ _ModuleTable __MODULES_ EBROOT EBVERSION EBDEVEL EBEXTSLIST
			CONDA_PREFIX_ CONDA_STACKED_ CONDA_BACKUP_ _CONDA_ DYLD_ VSCODE_`,
	}
)

// IsJobVariable reports whether each job gets a variable anew. env is the environment that it was submitted with.
func IsJobVariable(name string, env []string) bool {
	if stepSettings.has(name) {
		// Inside a job, srun sets them too.
		return slices.ContainsFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "SLURM_STEP_ID=") })
	}
	return perJob.has(name)
}

// IsSubmitVariable reports whether a variable stands for an option, which travels in its place.
func IsSubmitVariable(name string) bool { return submitting.has(name) }

// IsHostVariable reports whether a variable describes the submit machine, so that another machine has its own.
func IsHostVariable(name string) bool { return host.has(name) }

// AllVariables returns the variables for a sibling on this same machine.
func AllVariables(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return (IsJobVariable(name, env) || IsSubmitVariable(name)) && name != "JOBRACE_CONFIG"
	})
}
