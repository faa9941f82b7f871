// Package engine knows what the jobs of workflow engines need in order to run on a peer.
package engine

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	"jobrace/shared/job"
)

// Profile is empty for an ordinary job.
type Profile struct {
	// Engine is its name for messages.
	Engine string
	// StaysHome says why the job can work nowhere else.
	StaysHome string
	// Python must be able to import Module on the peer.
	Python, Module string
	// Inputs are sent, and Folders sent and fetched, besides the working folder.
	Inputs, Folders []string
	// SamePaths says that the job reads home's paths from files that are not rewritten.
	SamePaths bool
}

// Recognise tells a job's engine from its script.
func Recognise(j job.Job) Profile {
	if why := tie(AsRun(j).Script); why != "" {
		return Profile{StaysHome: why}
	}
	has := func(text string) bool { return bytes.Contains(j.Script, []byte(text)) }
	switch {
	case has("nxf_stage"):
		return nextflow(j)
	case has(submititWorker):
		logs, _, _ := strings.Cut(string(j.Stdout), "%")
		return Profile{
			Engine:  "submitit",
			Python:  pythonBefore(j, "(?:-u )?"+submititWorker),
			Module:  "submitit",
			Folders: []string{path.Dir(logs + "x")},
		}
	case has("-m snakemake"):
		return Profile{Engine: "Snakemake", Python: pythonBefore(j, "-m snakemake"), Module: "snakemake"}
	}
	return Profile{}
}

const submititWorker = "-m submitit.core._submit"

func pythonBefore(j job.Job, module string) string {
	if match := regexp.MustCompile(`(/[^\s'"]+)['"]? ` + module).FindSubmatch(j.Script); match != nil {
		return string(match[1])
	}
	return ""
}

var (
	imageTool = regexp.MustCompile(`\b(docker|podman|singularity|apptainer|shifter|ch-run|conda|micromamba|spack)\b`)
	staged    = regexp.MustCompile(`(?m)^\s*(?:ln -s|cp -fRL|ln|export PATH="(?:\$PATH:)?) ?(/(?:\\.|[^\s":])+)`)
	escaped   = regexp.MustCompile(`\\(.)`)
)

// A task's folder holds only its scripts. Its wrapper links the inputs in from other tasks' folders.
func nextflow(j job.Job) Profile {
	if tool := imageTool.Find(j.Script); tool != nil {
		why := "the Nextflow task uses " + string(tool) + ", whose images and environments are at home"
		return Profile{StaysHome: why}
	}
	profile := Profile{Engine: "Nextflow", SamePaths: true}
	for _, match := range staged.FindAllSubmatch(j.Script, -1) {
		profile.Inputs = append(profile.Inputs, path.Clean(escaped.ReplaceAllString(string(match[1]), "$1")))
	}
	return profile
}
