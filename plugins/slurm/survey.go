package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
)

// surveyScript tags each line with what it tells. It looks for sinfo, because sbatch may be only jobrace's shim.
// A site need not keep accounts.
const surveyScript = `type -P sinfo >/dev/null || exit 44
set -o pipefail
sinfo --version | sed 's/^/version|/'
` + readConfig + `sed -nE 's/^(ClusterName|SlurmctldHost\[0\]|MaxArraySize) *= */\1|/p' <<<"$config"
sinfo --noheader --format='partition|%P|%l|%G' ||
  { hides 'nodes|partitions' && echo hidden && partitions | sed 's/^/bare|/'; } || exit
grep -q '^AccountingStorageType.*slurmdbd' <<<"$config" || exit 0
show account associations "user=$(id -un)" "cluster=$cluster" format=Account,MaxSubmit,DefaultQOS,QOS
show default user "$(id -un)" "cluster=$cluster" format=DefaultAccount
show qos qos format=Name,MaxSubmitPU
:`

const statusNoSlurm = 44

var gpuResource = regexp.MustCompile(`(?:^|,)gpu(?::([^:,(]+))?:\d+`)

func (*slurm) Survey(ctx context.Context, cluster backend.Cluster) (backend.Survey, error) {
	result, err := tools.Run(ctx, cluster, surveyScript)
	switch {
	case err != nil:
		return backend.Survey{}, err
	case result.Status == statusNoSlurm:
		return backend.Survey{}, backend.Refused(errors.New("a login shell has no sinfo on its PATH"))
	case result.Status != 0:
		// Slurm ends its complaints with the verdict.
		complaint := strings.Split(result.Complaint(), "; ")
		return backend.Survey{}, fmt.Errorf("%s does not answer: %s", tools.Scheduler, complaint[len(complaint)-1])
	}
	return parseSurvey(string(result.Stdout)), nil
}

func parseSurvey(answer string) (found backend.Survey) {
	var usualQOS []string
	bare := parseSite("")
	limit := func(text string) {
		if n := int(number(text)); n > 0 {
			found.MaxSubmitted = min(cmp.Or(found.MaxSubmitted, n), n)
		}
	}
	for line := range strings.Lines(answer) {
		f := append(strings.Split(strings.TrimSpace(line), "|"), "", "", "", "")
		switch f[0] {
		case "version":
			_, release, _ := strings.Cut(f[1], " ")
			found.Version = "Slurm " + release
		case "ClusterName":
			found.Name, found.Identity = f[1], found.Identity+" "+f[1]
		case "SlurmctldHost[0]":
			found.Identity += " " + f[1]
		case "MaxArraySize":
			found.MaxArraySize = int(number(f[1]))
		case "partition":
			found.Partitions = withNodes(found.Partitions, f[1], f[2], f[3])
		case "hidden":
			found.HidesNodes = true
		case "bare":
			bare.addPartition(f[1])
		case "account":
			if !slices.Contains(found.Accounts, f[1]) {
				found.Accounts = append(found.Accounts, f[1])
			}
			limit(f[2])
			usualQOS = append(usualQOS, cmp.Or(f[3], f[4]))
		case "default":
			found.DefaultAccount = f[1]
		case "qos":
			if slices.Contains(usualQOS, f[1]) {
				limit(f[2])
			}
		}
	}
	for _, name := range bare.partitions {
		maxTime := bare.maxTime(name)
		if name == bare.defaultPartition {
			name += "*"
		}
		found.Partitions = withNodes(found.Partitions, name, maxTime, "")
	}
	return found
}

// withNodes adds one line of sinfo, which has one for each kind of node in a partition.
func withNodes(partitions []backend.Partition, name, maxTime, resources string) []backend.Partition {
	name, isDefault := strings.CutSuffix(name, "*")
	i := slices.IndexFunc(partitions, func(p backend.Partition) bool { return p.Name == name })
	if i < 0 {
		i, partitions = len(partitions), append(partitions, backend.Partition{Name: name, Default: isDefault})
	}
	p := &partitions[i]
	if minutes, limited := sbatch.Minutes(maxTime); limited && minutes <= int(math.MaxInt64/time.Minute) {
		p.MaxTime = time.Duration(minutes) * time.Minute
	}
	for _, match := range gpuResource.FindAllStringSubmatch(resources, -1) {
		p.HasGPUs = true
		if match[1] != "" && !slices.Contains(p.GPUTypes, match[1]) {
			p.GPUTypes = append(p.GPUTypes, match[1])
		}
	}
	return partitions
}

func (s *slurm) TryParking(ctx context.Context, cluster backend.Cluster, options []string) (err error) {
	own := []string{"--hold", "--job-name=jobrace-doctor", "--output=/dev/null", "--wrap=true"}
	words := slices.Concat([]string{"sbatch", "--time=1"}, options, own)
	reply, err := tools.Output(ctx, cluster,
		"unset SBATCH_WAIT SBATCH_ARRAY_INX; cd -- "+shell.Quote(cluster.Spool)+" && "+shell.Join(words...))
	handle := job.Handle{ID: sbatch.FindID(reply)}
	if handle.ID == "" {
		return backend.Later(fmt.Errorf("a held test job was not accepted: %w",
			cmp.Or(err, errors.New("sbatch printed no job id"))))
	}
	defer func() {
		_, cancelErr := tools.Output(context.WithoutCancel(ctx), cluster, shell.Join("scancel", handle.ID))
		if cancelErr != nil {
			err = errors.Join(err, fmt.Errorf("the held test job %s is still queued: %w", handle.ID, cancelErr))
		}
	}()
	_, err = s.Repark(ctx, cluster, handle)
	return err
}
