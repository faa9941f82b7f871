package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/shell"
)

// Survey looks for condor_version, because condor_submit may be only jobrace's shim.
func (*htcondor) Survey(ctx context.Context, cluster backend.Cluster) (backend.Survey, error) {
	if result, err := tools.Run(ctx, cluster, "type -P condor_version"); err != nil {
		return backend.Survey{}, err
	} else if result.Status != 0 {
		return backend.Survey{}, backend.Refused(errors.New("a login shell has no condor_version on its PATH"))
	}
	answers, err := ask(ctx, cluster, `condor_version | awk 'NR == 1 {print $2}'`, `echo "${HOSTNAME%%.*}"`,
		`condor_config_val FULL_HOSTNAME`, `condor_config_val MAX_JOBS_PER_OWNER || :`,
		`condor_q -totals 2>/dev/null || ! echo "HTCondor does not answer: condor_q fails" >&2`)
	if err != nil {
		return backend.Survey{}, err
	}
	for i := range answers {
		answers[i] = strings.TrimSpace(answers[i])
	}
	most, _ := strconv.Atoi(answers[3])
	return backend.Survey{
		Version:      "HTCondor " + answers[0],
		Name:         answers[1],
		Identity:     answers[2],
		MaxSubmitted: most,
	}, nil
}

// parkingTrial takes a description. A site's wrapper may send the job to another schedd, which the last resort finds.
const parkingTrial = `reply=$(condor_submit -terse - <<<"$1") || exit 45
id=$(sed -nE 's/^([0-9]+\.[0-9]+) - .*/\1/p' <<<"$reply")
ours="JobraceDoctor =?= \"$2\""
name=$(condor_q -constraint "$ours" -af GlobalJobId)
[[ -n $name ]] || name=$(condor_q -global -constraint "$ours" -af GlobalJobId)
schedd=${name%%#*}
trap 'at "$schedd" condor_rm -constraint "$ours" >/dev/null' EXIT
at "$schedd" condor_qedit -constraint "$ours" MaxHosts=0 'Managed="ScheddDone"' Requirements=false >&2 &&
  at "$schedd" condor_q "$id" -af MaxHosts`

const statusNotAccepted = 45

func (*htcondor) TryParking(ctx context.Context, cluster backend.Cluster, options []string) error {
	tag := rand.Text()
	description := fmt.Sprintf("executable = /bin/true\ntransfer_executable = false\nbatch_name = jobrace-doctor\n"+
		"%s\nMY.JobraceDoctor = %q\nhold = true\nqueue",
		strings.Join(options, "\n"), tag)
	result, err := tools.Run(ctx, cluster,
		"cd -- "+shell.Quote(cluster.Spool)+" || exit\nset -- "+shell.Join(description, tag)+"\n"+parkingTrial)
	switch {
	case err != nil:
		return err
	case result.Status == statusNotAccepted:
		return backend.Later(errors.New("a held test job was not accepted: " + result.Complaint()))
	case result.Status != 0:
		return errors.New("condor_qedit of MaxHosts, Managed and Requirements: " + result.Complaint())
	case strings.TrimSpace(string(result.Stdout)) != "0":
		return errors.New("condor_qedit accepted a new MaxHosts, but the site did not apply it")
	}
	return nil
}
