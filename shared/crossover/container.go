package crossover

import (
	_ "embed" // for container.bash
	"errors"
	"fmt"
	"regexp"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

//go:embed container.bash
var underApptainer string

var (
	// apptainerCommand splits a cluster's `container` at the action, which depends on the job.
	apptainerCommand = regexp.MustCompile(`(?s)^(.*\b(?:apptainer|singularity)(?:\s+-\S+)*)\s+(?:exec|run)(\s.*)?$`)
	// imageOnly matches the variables that are set for an image's files, and would mislead the node's own programs.
	imageOnly = regexp.MustCompile(`^(PATH|HOME|BASH_ENV|LD_\w+)$`)
)

// insidePrefix marks the variables that the container gets.
const insidePrefix = "JOBRACE_INSIDE_"

// A container is how the starter enters a job's image. That of a job without one has only env.
type container struct {
	// lines go before the starter, and env is the environment that it needs.
	lines string
	env   []string
	// canBeTried says that the starter has a trial.
	canBeTried bool
}

// containerOf takes the cluster's `container`. One that is not Apptainer's is followed by the image and the program.
func containerOf(commands job.Options, env []string, runtime string) (container, error) {
	image, program := condor.Image(commands), commands.Value("executable")
	parts := apptainerCommand.FindStringSubmatch(runtime)
	switch {
	case image == "":
		return container{env: env}, nil
	case condor.IsTransferURL(image):
		return container{}, fmt.Errorf("the job's image %s needs one of HTCondor's transfer plugins", image)
	case runtime == "":
		return container{}, errors.New("the job runs in a container; " +
			"if the cluster has a runtime, name it with `container: apptainer exec`")
	case parts == nil && program == "":
		return container{}, errors.New("the job names no executable, and the cluster's `container` is not " +
			"`apptainer exec` or `singularity exec`, which can run what the image names")
	case parts == nil:
		return container{lines: "jr_runtime=(" + runtime + " " + shell.Quote(image) + ")\n", env: env}, nil
	}
	isDocker, action, options := commands.Has("docker_image"), "exec", parts[2]
	if program == "" || isDocker && !condor.IsTrue(commands.Value("docker_override_entrypoint")) {
		action = "run"
	}
	if commands.Has("request_gpus") && !strings.Contains(options, "--rocm") && !strings.Contains(options, "--nv") {
		options += " --nv"
	}
	c := container{canBeTried: true}
	c.lines = fmt.Sprintf("jr_apptainer=(%s)\njr_options=(%s)\njr_action=%s\njr_image=%s\njr_docker=%t\njr_prefix=%s\n",
		parts[1], options, action, shell.Quote(image), isDocker, insidePrefix) + underApptainer
	for _, pair := range env {
		switch name, _, _ := strings.Cut(pair, "="); {
		case strings.HasPrefix(name, "BASH_FUNC_"):
		case !shell.IsName(name):
			return c, fmt.Errorf("the job has the variable %q, which Apptainer cannot set", name)
		case imageOnly.MatchString(name):
			c.env = append(c.env, insidePrefix+pair)
		default:
			c.env = append(c.env, insidePrefix+pair, pair)
		}
	}
	return c, nil
}
