package engine

import (
	"bytes"
	"path"
	"strings"

	"jobrace/shared/job"
	"jobrace/shared/shell"
	"jobrace/shared/smallfile"
)

// This file holds all that is known of Nextflow. A task's folder, WORK/ab/cdef, holds only its scripts. The wrapper
// .command.run links the inputs in, enters the task's software and runs .command.sh, often by way of its own file.

var (
	nextflowFolder = lazily(`^(/.+)/[0-9a-f]{2}/[0-9a-f]{30}$`)
	nextflowInput  = lazily(
		`(?m)^\s*(?:ln -s|cp -fRL|ln|export PATH="(?:\\?\$PATH:)?) ?(/(?:\\.|[^\s":])+)`)
	// nextflowSetup is what a task does before it stages its inputs, the user's beforeScript included.
	nextflowSetup  = lazily(`(?ms)/\.command\.begin['"]?$(.*?)^ +\[\[ \$NXF_SCRATCH \]\]`)
	nextflowAfter  = lazily(`(?ms)^ +nxf_unstage$(.*?)^}\n+\$NXF_ENTRY`)
	nextflowModule = lazily(`(?m)^( *)nxf_module_load (\S+)(?: (\S+))?$`)
	nextflowConda  = lazily(`(?m)source \$\(conda info --json .*\)/bin/activate (.+)$`)
	// nextflowImage matches the command that enters an image, up to the program that runs in it.
	nextflowImage = lazily(`\b((?:apptainer|singularity) (?:-\S+ )*(?:exec|run)) (.*?) /bin/bash `)
	nextflowOther = lazily(`(?m)(?:^|[\s;])(docker|podman|shifter|sarus|ch-run|spack) `)
	escaped       = lazily(`\\(.)`)
)

func isNextflow(script string) bool { return strings.Contains(script, "\nnxf_stage() {\n") }

// function returns the body of one of the wrapper's functions.
func function(script, name string) string {
	_, rest, _ := strings.Cut(script, "\n"+name+"() {\n")
	body, _, _ := strings.Cut(rest, "\n}\n")
	return body
}

func firstGroup(p pattern, text string) string {
	if match := p().FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func nextflow(j job.Job) Profile {
	script := string(j.Script)
	setup, launch := firstGroup(nextflowSetup, script), function(script, "nxf_launch")
	if setup == "" || !strings.Contains(launch, "/.command.") {
		return Profile{StaysHome: "the Nextflow task's wrapper is not laid out as those of Nextflow 24 are"}
	}
	if tool := firstGroup(nextflowOther, setup+"\n"+launch); tool != "" {
		return Profile{StaysHome: "the Nextflow task uses " + tool + ", whose images and environments are at home"}
	}
	if strings.Contains(setup, ".secrets") {
		return Profile{StaysHome: "the Nextflow task uses secrets, which stay at home"}
	}
	own, _ := smallfile.Read(j.Dir+"/.command.sh", maxHelperSize)
	if bytes.Contains(own, []byte("nxf_array_task_dir")) {
		return Profile{StaysHome: "the Nextflow job is an array, whose tasks have wrappers of their own"}
	}
	p := Profile{
		Engine: "Nextflow", Among: firstGroup(nextflowFolder, j.Dir), Spelling: []string{j.Dir + "/.command.run"},
	}
	for _, match := range nextflowInput().FindAllStringSubmatch(script, -1) {
		p.Inputs = append(p.Inputs, path.Clean(escaped().ReplaceAllString(match[1], "$1")))
	}

	setup = replaceGroups(nextflowConda, withModules(setup, false), func(groups []string) string {
		return activation(condaBase(j), groups[1])
	})
	run := shell.Join("/bin/bash", "-ue", j.Dir+"/.command.sh")
	if !hasShellScript(script) {
		run = shell.Quote(j.Dir + "/.command.sh")
	}
	if image := nextflowImage().FindStringSubmatch(launch); image != nil {
		variables := strings.NewReplacer("cat << EOF", "", "\nEOF", "", `\$`, "$").
			Replace(function(script, "nxf_container_env"))
		run = image[1] + " " + image[2] + " /bin/bash -c " + shell.Quote(variables+"\n"+run)
	}
	p.asRun = strings.Join([]string{
		"#!/bin/bash", "export NXF_TASK_WORKDIR=" + shell.Quote(j.Dir), setup, function(script, "nxf_stage"), run,
		firstGroup(nextflowAfter, script), "",
	}, "\n")
	p.OnPeer = nextflowImage().ReplaceAllString(withModules(script, true),
		`$1 $${`+LinkedVariable+`:+-B "$$`+LinkedVariable+`"} $2 /bin/bash `)
	return p
}

var nextflowBash = lazily(`bash( -\S+)* \S.*/\.command\.sh`)

// hasShellScript reports whether .command.sh is run by bash, and not by the interpreter on its first line.
func hasShellScript(script string) bool {
	for line := range strings.Lines(script) {
		if i := strings.LastIndex(line, "; "); strings.Contains(line, "/.command.sh") {
			return nextflowBash().MatchString(line[i+1:])
		}
	}
	return true
}

// withModules spells the loading of modules as jobrace reads and renames it. The wrapper's own way also swaps versions.
func withModules(text string, orOwnWay bool) string {
	return replaceGroups(nextflowModule, text, func(groups []string) string {
		line := groups[1] + "module load " + path.Join(groups[2], groups[3])
		if orOwnWay {
			line += " ||" + groups[0]
		}
		return line
	})
}

func replaceGroups(p pattern, text string, with func(groups []string) string) string {
	return p().ReplaceAllStringFunc(text, func(match string) string {
		return with(p().FindStringSubmatch(match))
	})
}
