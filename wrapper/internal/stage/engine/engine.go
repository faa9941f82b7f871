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
	// Among is the folder that holds the job's among many like it. It stands for their project, and is not sent.
	Among string
	// Spelling holds the engine's own files that the job runs, and whose paths are to be rewritten.
	Spelling []string
	// OnPeer, if it is set, is the script that a peer gets, in home's terms. asRun is the one for AsRun.
	OnPeer, asRun string
}

// Recognise tells a job's engine from its script.
func Recognise(j job.Job) Profile {
	if why := tie(AsRun(j).Script); why != "" {
		return Profile{StaysHome: why}
	}
	return profileOf(j)
}

func profileOf(j job.Job) Profile {
	has := func(text string) bool { return bytes.Contains(j.Script, []byte(text)) }
	switch {
	case isNextflow(string(j.Script)):
		return nextflow(j)
	case has(submititWorker):
		logs, _, _ := strings.Cut(string(j.Stdout), "%")
		return Profile{
			Engine:  "submitit",
			Python:  pythonBefore(j, "(?:-u )?"+submititWorker),
			Module:  "submitit",
			Folders: []string{path.Dir(logs + "x")},
		}
	case has(snakemakeModule):
		return snakemake(j)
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
