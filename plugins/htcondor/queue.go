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
	"jobrace/shared/gate"
	"jobrace/shared/job"
	"jobrace/shared/shell"
)

// attemptAttribute tags a sibling with a digest of its folder, which unlike the folder's name needs no quoting.
const attemptAttribute = "JobraceAttempt"

func tagOf(folder string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(folder)))[:32] }

const statusAttributes = "ClusterId,ProcId,QDate,JobStatus,JobPrio,MaxHosts,JobRunCount,NumJobStarts," +
	"HoldReason,ExitCode,ExitBySignal,ExitSignal," +
	"JobCurrentStartDate,CompletionDate,RemoteHost,LastRemoteHost,IsNoopJob," +
	"PeriodicHold,PeriodicRelease,PeriodicRemove," +
	"Managed,ManagedManager," + parkedAttribute + "," + condor.SubmitTimeAttribute + "," + attemptAttribute

// historyDepth bounds the search for a job that the history does not have.
const historyDepth = "50000"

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

// pick returns the ad of a job, or says that its id is another's now.
func pick(ads []condor.Ad, handle job.Handle) (ad condor.Ad, usurped bool) {
	for _, candidate := range ads {
		switch {
		case candidate.ID() != handle.ID:
		case isAttempt(handle) && candidate.Text(attemptAttribute) != tagOf(handle.Folder),
			handle.Submitted != 0 && condor.SubmitTime(candidate) != handle.Submitted:
			usurped = true
		default:
			return candidate, false
		}
	}
	return nil, usurped
}

// queued returns the ads of the jobs that are in their queues, from one query of each schedd.
func queued(
	ctx context.Context, cluster backend.Cluster, groups []group, options ...string,
) (map[job.Handle]condor.Ad, map[job.Handle]bool, error) {
	commands := make([]string, len(groups))
	for i, g := range groups {
		commands[i] = at(g.schedd,
			append([]string{"condor_q", "-long", "-constraint", amongIDs(g.jobs)}, options...)...)
	}
	answers, err := ask(ctx, cluster, commands...)
	found, usurped := map[job.Handle]condor.Ad{}, map[job.Handle]bool{}
	for i, answer := range answers {
		byID := map[string][]condor.Ad{}
		for _, ad := range condor.ParseAds(answer) {
			byID[ad.ID()] = append(byID[ad.ID()], ad)
		}
		for _, handle := range groups[i].jobs {
			found[handle], usurped[handle] = pick(byID[handle.ID], handle)
		}
	}
	return found, usurped, err
}

func (h *htcondor) Status(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Status, error) {
	statuses, err := h.jobStatuses(ctx, cluster, slices.DeleteFunc(slices.Clone(jobs), isArray))
	for i, handle := range jobs {
		if isArray(handle) && err == nil {
			var status job.Status
			status, err = h.arrayStatus(ctx, cluster, handle)
			statuses = slices.Insert(statuses, i, status)
		}
	}
	return statuses, err
}

// jobStatuses looks for a job that has left the queue in its journal, and only then in the schedd's history.
func (h *htcondor) jobStatuses(ctx context.Context, cluster backend.Cluster, jobs []job.Handle) ([]job.Status, error) {
	groups, err := h.bySchedd(ctx, cluster, jobs)
	if err != nil {
		return nil, err
	}
	ads, usurped, err := queued(ctx, cluster, groups, "-attributes", statusAttributes)
	if err != nil {
		return nil, err
	}
	ends, err := h.readJournals(ctx, cluster, slices.DeleteFunc(slices.Clone(jobs), func(handle job.Handle) bool {
		return handle.Folder == "" || ads[handle] != nil && ads[handle].Int("JobStatus") != removed
	}))
	if err != nil {
		return nil, err
	}
	past, err := history(ctx, cluster, groups, func(handle job.Handle) bool {
		return ads[handle] == nil && !usurped[handle] && !ends[handle].State.Ended()
	})
	if err != nil {
		return nil, err
	}
	statuses := make([]job.Status, len(jobs))
	for i, handle := range jobs {
		switch ad := ads[handle]; {
		case ends[handle].State.Ended():
			statuses[i] = ends[handle]
		case ad != nil:
			statuses[i] = statusOf(ad)
			h.pool(cluster).noteHold(ad.Text("HoldReason"))
			if isAttempt(handle) && ad.Int("JobStatus") == removed && ends[handle].Started {
				// It is still being stopped.
				statuses[i].State = job.Running
			}
		case past[handle] != nil:
			statuses[i] = statusOf(past[handle])
		default:
			statuses[i] = job.Status{State: job.Gone, Usurped: usurped[handle]}
		}
		statuses[i].Handle = handle
	}
	return statuses, land(ctx, cluster, statuses)
}

func (h *htcondor) readJournals(
	ctx context.Context, cluster backend.Cluster, jobs []job.Handle,
) (map[job.Handle]job.Status, error) {
	commands := make([]string, len(jobs))
	for i, handle := range jobs {
		commands[i] = fmt.Sprintf(`[ ! -e %[1]s ] || printf '%%s\n' "$(<%[1]s)"`,
			shell.Quote(gate.JournalPath(handle.Folder)))
	}
	journals, err := ask(ctx, cluster, commands...)
	ends := map[job.Handle]job.Status{}
	for i, journal := range journals {
		ends[jobs[i]] = readJournal(journal, jobs[i].ID)
		h.pool(cluster).noteHold(ends[jobs[i]].Reason)
	}
	return ends, err
}

// searchHistory returns a command that fails if condor_history does, unless that is because the pool keeps no history
// that users may read. A job that is not in its answer is taken to have been removed.
func searchHistory(schedd, attributes string, matches int, constraint string) string {
	return at(schedd, "condor_history", "-long", "-attributes", attributes, "-match", strconv.Itoa(matches),
		"-scanlimit", historyDepth, "-constraint", constraint) + " || " + shell.Join("keeps_no_history", schedd)
}

func history(
	ctx context.Context, cluster backend.Cluster, groups []group, wanted func(job.Handle) bool,
) (map[job.Handle]condor.Ad, error) {
	var commands []string
	var batches [][]job.Handle
	for _, g := range groups {
		sought := slices.DeleteFunc(slices.Clone(g.jobs), func(handle job.Handle) bool { return !wanted(handle) })
		for jobs := range slices.Chunk(sought, batchSize) {
			commands = append(commands, searchHistory(g.schedd, statusAttributes, len(jobs), constraint(jobs...)))
			batches = append(batches, jobs)
		}
	}
	answers, err := ask(ctx, cluster, commands...)
	past := map[job.Handle]condor.Ad{}
	for i, answer := range answers {
		ads := condor.ParseAds(answer)
		for _, handle := range batches[i] {
			past[handle], _ = pick(ads, handle)
		}
	}
	return past, err
}

func (h *htcondor) Find(ctx context.Context, cluster backend.Cluster, folders []string) ([]job.Status, error) {
	attempts, folderOf := make([]job.Handle, len(folders)), map[string]string{}
	for i, folder := range folders {
		attempts[i].Folder, folderOf[tagOf(folder)] = folder, folder
	}
	groups, err := h.bySchedd(ctx, cluster, attempts)
	if err != nil {
		return nil, err
	}
	commands := make([]string, len(groups))
	for i, g := range groups {
		commands[i] = at(g.schedd, "condor_q", "-long", "-attributes", statusAttributes, "-constraint",
			attemptAttribute+" =!= undefined")
	}
	answers, err := ask(ctx, cluster, commands...)
	var found []job.Status
	for _, ad := range condor.ParseAds(strings.Join(answers, "\n\n")) {
		if folder, wanted := folderOf[ad.Text(attemptAttribute)]; wanted {
			status := statusOf(ad)
			status.Handle = job.Handle{ID: ad.ID(), Folder: folder}
			found = append(found, status)
		}
	}
	if err != nil {
		return nil, err
	}
	return found, land(ctx, cluster, found)
}
