package main

import (
	"cmp"
	_ "embed" // for gate.bash
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// The transfer gate is a file transfer plugin that the job brings along. The starter runs it among the
// transfers of the inputs, outside any container, and does not start the job unless it succeeds.
//
//go:embed gate.bash
var gateScript string

const (
	gateProgram = "jobrace-gate"
	gateScheme  = "jobrace://"
	// gateRefused begins the reason of a hold that is the pool's doing, and that any other job would meet too.
	gateRefused = "the pool does not let the gate work: "
	heldAtGate  = `JobStatus == 5 && HoldReasonCode == 13 && NumJobStarts == 0 && regexp("jobrace(: |://)", HoldReason)`
	// lacksImage is true of a job whose first run could not get its Docker image, so that its program never began.
	lacksImage = "JobStatus == 5 && HoldReasonCode == 35 && NumJobStarts <= 1"
	// allowsPlugins is true of a slot that runs a job's own plugins. One that does not says true or 2.
	allowsPlugins = "(HasDisableUserTransferPlugins ?: 0) <= 0"
)

// guard puts the job behind the transfer gate. needs are the paths that its node must have.
func (s *sibling) guard(inputs, needs []string) error {
	if strings.ContainsAny(s.Folder, `,;="\`) {
		return fmt.Errorf("HTCondor cannot transfer files from %s; choose a plainer `spool`", s.Folder)
	}
	for _, need := range needs {
		if s.site.sharing == "" && (strings.HasPrefix(need, s.site.home+"/") ||
			strings.HasPrefix(need, path.Dir(path.Dir(s.Folder))+"/")) {
			return fmt.Errorf("the job names %s, and the pool's nodes get only the files that are transferred; "+
				"if it does without that, name it under `assume`", need)
		}
	}
	s.files[gateProgram] = fmt.Sprintf("#!/bin/bash\nfolder=%s\ngated=%t\ntimeout=%.0f\nneeds=(%s)\nrefused=%s\n",
		shell.Quote(s.Folder), !s.AsHome, s.Timeout.Seconds(), shell.Join(needs...),
		shell.Quote(gateRefused)) + gateScript
	d := s.description
	d.Set("should_transfer_files", "YES")
	d.Set("transfer_plugins", "jobrace="+path.Join(s.Folder, gateProgram))
	d.Set("transfer_input_files", strings.Join(append(inputs, gateScheme+"/.jobrace-go"), ","))
	d.Set("+WantIOProxy", "true")
	// A site's transform that turned the transfer off would let the job run with no gate. It then never matches.
	d.Join("requirements", `MY.ShouldTransferFiles =?= "YES" && regexp("`+gateScheme+`", MY.TransferInput)`, "&&")
	d.Join("requirements", allowsPlugins, "&&")
	// A loser that no agent cancels clears itself away.
	hopeless := heldAtGate
	if !s.AsHome && d.Get("universe") != "" {
		// A pool pulls only after the gate, and home may be able to.
		hopeless += " || " + lacksImage
		d.Set("+"+yieldsAttribute, "true")
	}
	d.Join("periodic_remove", hopeless, "||")
	if d.Get("periodic_release") != "" {
		d.Join("periodic_release", "("+hopeless+") =!= true", "&&")
	}
	return nil
}

func (s *sibling) keepNative() error {
	j, d := s.Job, s.description
	d.Set("initialdir", j.Dir)
	d.SetUniverse()
	program, inputs, args := d.Get("executable"), condor.SplitFiles(d.Get("transfer_input_files")), j.Args
	needs := slices.Clone(s.Needs)
	if program == "" {
		d.Unset("executable")
	}
	switch transferred := d.Get("transfer_executable") != "false"; {
	case d.Get("universe") != "":
		// The paths that it names are the image's, and so would the program's be, unless this is said.
		needs = nil
		d.Set("transfer_executable", strconv.FormatBool(transferred && program != ""))
		if strings.HasPrefix(d.Get("container_image"), condor.DockerScheme) {
			// Home has no Docker, or Read would have made this a docker_image. Apptainer runs no ENTRYPOINT there.
			d.Set("docker_override_entrypoint", "true")
		}
	case s.Setup != "":
		if transferred {
			inputs, needs, program = append(inputs, program), without(needs, program), "./"+path.Base(program)
		}
		s.files["jobrace-setup"] = "#!/bin/bash\njr_command=(\"$@\")\n[[ $1 != ./* ]] || chmod u+x -- \"$1\"\n" +
			s.Setup + "\nexec \"${jr_command[@]}\"\n"
		d.Set("executable", path.Join(s.Folder, "jobrace-setup"))
		d.Unset("transfer_executable")
		args = append([]string{program}, args...)
	case transferred:
		needs = without(needs, program)
	}
	for _, arg := range j.Args {
		if strings.HasPrefix(arg, j.Dir+"/") && d.Get("universe") == "" {
			needs = append(needs, j.Dir)
			break
		}
	}
	d.Set("arguments", condor.JoinWords(args))
	identity := []string{"JOBRACE_ID=" + j.ID, "JOBRACE_CLUSTER=" + s.cluster}
	d.Set("environment", condor.JoinWords(slices.Concat(j.Env, identity)))
	if err := s.setStreams(cmp.Or(j.Stdin, job.DevNull), j.Stdout, cmp.Or(j.Stderr, j.Stdout)); err != nil {
		return err
	}
	return s.guard(inputs, needs)
}

func without(names []string, name string) []string {
	return slices.DeleteFunc(names, func(other string) bool { return other == name })
}

func (s *sibling) setStreams(input, output, errorOutput job.Pattern) error {
	for i, name := range []job.Pattern{input, output, errorOutput} {
		if err := s.setStream([]string{"input", "output", "error"}[i], name); err != nil {
			return err
		}
	}
	return nil
}
