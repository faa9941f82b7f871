package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/gate"
	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

const descriptionFile = "job.sub"

func (h *htcondor) Check(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	s, err := h.prepare(ctx, cluster, submission)
	if err != nil {
		return "", err
	}
	// Variables may hold private values, and are not for showing.
	s.description.Unset("environment")
	text, err := s.description.Text()
	command := shell.Join("condor_submit", path.Join(submission.Folder, descriptionFile))
	return command + strings.ReplaceAll("\n"+strings.TrimSuffix(text, "\n"), "\n", "\n    "), err
}

// submitScript ends by printing the name of the schedd, if a site's wrapper chose another than the usual one.
// Its arguments are the description, the job's constraint, the file for that name, and the likeliest name.
// condor_q -global would pass over a schedd that has not yet told the collector of the job.
const submitScript = `unset JOBRACE JOBRACE_SHIMS
condor_submit -terse "$1" || exit
while IFS= read -r program; do
  [[ $(head -c 2 -- "$program" | tr -d '\0') == '#!' && -z $(condor_q -constraint "$2" -af ClusterId) ]] || continue
  for name in $4 $(condor_status -schedd -af Name); do
    [[ $(condor_q -name "$name" -constraint "$2" -af ClusterId) ]] &&
      echo "$name" >"$3" && printf '\nschedd: %s\n' "$name" && break
  done
  break
done 2>/dev/null < <(type -ap condor_submit)
:`

var (
	terseReply = regexp.MustCompile(`(?m)^(\d+\.\d+) - \d+\.\d+\s*$`)
	scheddLine = regexp.MustCompile(`(?m)^schedd: (\S+)\n\z`)
)

func (h *htcondor) Submit(ctx context.Context, cluster backend.Cluster, submission backend.Submission) (string, error) {
	s, err := h.prepare(ctx, cluster, submission)
	if err != nil {
		return "", err
	}
	if err := s.stage(ctx, cluster.Runner); err != nil {
		return "", err
	}
	folder := submission.Folder
	latest, _ := h.schedds.LoadOrStore(cluster.Name, "")
	constraint := fmt.Sprintf("%s =?= %q", attemptAttribute, tagOf(folder))
	arguments := shell.Join(path.Join(folder, descriptionFile), constraint, scheddFile(folder), latest.(string))
	script := fmt.Sprintf("umask %03o; cd -- %s || exit\nset -- %s\n%s",
		submission.Job.Umask, shell.Quote(folder), arguments, submitScript)
	reply, err := tools.Submit(ctx, cluster, "condor_submit", script)
	if err != nil {
		return "", err
	}
	id := terseReply.FindStringSubmatch(reply)
	if id == nil {
		return "", errors.New("condor_submit printed no job id")
	}
	var schedd string
	if match := scheddLine.FindStringSubmatch(reply); match != nil {
		schedd = match[1]
	}
	h.schedds.Store(cluster.Name+folder, schedd)
	h.schedds.Store(cluster.Name, schedd)
	return id[1], nil
}

// statusTooLarge is how a sibling's preparation says that its folder cannot be carried.
const statusTooLarge = 46

func (s *sibling) stage(ctx context.Context, runner remote.Runner) error {
	if err := gate.Put(ctx, runner, s.Folder, s.files); err != nil {
		return backend.Later(err)
	}
	if s.preparation == "" {
		return nil
	}
	result, err := runner.Run(ctx, remote.Command{Script: s.preparation, Patience: packingPatience})
	switch {
	case err != nil:
		return backend.Later(err)
	case result.Status == statusTooLarge:
		return backend.Refused(result.Err())
	case result.Status != 0:
		return backend.Later(result.Err())
	}
	return nil
}
