package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/condor"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// attemptAttribute tags a sibling with a digest of its folder, which unlike the folder's name needs no quoting.
const attemptAttribute = "JobraceAttempt"

func tagOf(folder string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(folder)))[:32] }

// isAttempt tells a job that Submit queued from one that the user's own command did.
func isAttempt(handle job.Handle) bool { return handle.Folder != "" && handle.Server == "" }

// scheddFile names the schedd to which a site's wrapper sent the attempt, if that is not the usual one.
func scheddFile(folder string) string { return path.Join(folder, "schedd") }

// A group is the jobs of one schedd.
type group struct {
	schedd string
	jobs   []job.Handle
}

func (h *htcondor) bySchedd(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]group, error) {
	schedds := make([]string, len(jobs))
	var unknown []int
	var readings []string
	for i, handle := range jobs {
		schedds[i] = handle.Server
		if known, found := h.schedds.Load(cluster.Name + handle.Folder); found && isAttempt(handle) {
			schedds[i] = known.(string)
		} else if isAttempt(handle) {
			unknown = append(unknown, i)
			readings = append(readings, fmt.Sprintf(`[ ! -e %[1]s ] || printf %%s "$(<%[1]s)"`,
				shell.Quote(scheddFile(handle.Folder))))
		}
	}
	answers, err := ask(ctx, cluster, readings...)
	for n, answer := range answers {
		schedds[unknown[n]] = answer
	}
	members := map[string][]job.Handle{}
	for i, handle := range jobs {
		members[schedds[i]] = append(members[schedds[i]], handle)
	}
	var groups []group
	for _, schedd := range slices.Sorted(maps.Keys(members)) {
		groups = append(groups, group{schedd, members[schedd]})
	}
	return groups, err
}

// constraint selects exactly these jobs, and no later ones with their ids.
func constraint(jobs ...job.Handle) string {
	terms := make([]string, len(jobs))
	for i, handle := range jobs {
		cluster, proc := splitID(handle.ID)
		terms[i] = fmt.Sprintf("ClusterId == %d && ProcId == %d", cluster, proc)
		if isAttempt(handle) {
			terms[i] += fmt.Sprintf(" && %s =?= %q", attemptAttribute, tagOf(handle.Folder))
		} else {
			terms[i] += andSubmitted(handle)
		}
	}
	return "(" + strings.Join(terms, " || ") + ")"
}

// andSubmitted is the clause that tells a job of the user's own command from a later one with its id.
func andSubmitted(handle job.Handle) string {
	if handle.Submitted == 0 {
		return ""
	}
	return fmt.Sprintf(" && (%s ?: QDate) == %d", condor.SubmitTimeAttribute, handle.Submitted)
}

func splitID(id string) (cluster, proc int) {
	before, after, _ := strings.Cut(id, ".")
	cluster, _ = strconv.Atoi(before)
	proc, _ = strconv.Atoi(after)
	return cluster, proc
}

// batchSize keeps a constraint far below the longest argument that Linux allows.
const batchSize = 250

// amongIDs is a constraint for queries, short enough for thousands of jobs.
func amongIDs(jobs []job.Handle) string {
	ids := make([]string, len(jobs))
	for i, handle := range jobs {
		cluster, proc := splitID(handle.ID)
		ids[i] = fmt.Sprintf("%d.%d", cluster, proc)
	}
	return fmt.Sprintf(`stringListMember(strcat(ClusterId, ".", ProcId), %q)`, strings.Join(ids, ","))
}
