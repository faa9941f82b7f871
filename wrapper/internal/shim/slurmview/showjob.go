package slurmview

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"jobrace/shared/sbatch"
)

// ShowJob returns the corrected output of scontrol show job.
func (v View) ShowJob(args Args) (string, error) {
	command := slices.Concat(args.Without(), args.Operands)
	if args.Has("json", "yaml") {
		return v.correctQueueDocument(command, args.Has("yaml"), stateFilter{asked: "all"})
	}
	output, err := v.Run(command)
	jobs := strings.Split("\n"+output, "\nJobId=")
	for i, entry := range jobs {
		// The name, which comes first, may hold anything.
		start := strings.Index(entry, " UserId=")
		if start < 0 {
			continue
		}
		id, _, _ := strings.Cut(entry, " ")
		if strings.HasPrefix(entry, id+" HetJobId=") {
			id = setting(entry, "HetJobId")
		} else if strings.HasPrefix(entry, id+" ArrayJobId=") {
			id = setting(entry, "ArrayJobId") + "_" + setting(entry, "ArrayTaskId")
		}
		settings := entry[start:]
		_, uid, _ := strings.Cut(strings.TrimSuffix(setting(settings, "UserId"), ")"), "(")
		in, onPeer := v.peerJobFor(id, uid, "", strings.TrimPrefix(setting(settings, "NodeList"), "(null)") != "")
		if mark := setting(settings, "DelayBoot"); uid == v.UID && sbatch.ParseMark(mark).OwnsHold() {
			own := clock(time.Duration(sbatch.ParseMark(mark).Original()) * time.Minute)
			unparked := strings.NewReplacer(" DelayBoot="+mark, " DelayBoot="+own, " Reason="+heldReason,
				" Reason="+parkedReason)
			settings = unparked.Replace(settings)
			jobs[i] = entry[:start] + settings
		}
		if !onPeer {
			continue
		}
		limit := timeLimit(in, setting(settings, "TimeLimit"), clock)
		values := map[string]string{
			"JobState": in.State, "Reason": reason(in), "ExitCode": exitCode(in), "Restarts": strconv.Itoa(in.Restarts),
			"RunTime": clock(in.Elapsed(v.Now)), "NodeList": cmp.Or(in.Nodes, setting(settings, "NodeList")),
			"EligibleTime": v.timestamp(in.Submitted, ""), "AccrueTime": v.timestamp(in.Submitted, ""),
			"StartTime": v.timestamp(in.Started, "Unknown"),
			"EndTime":   v.timestamp(expectedEnd(in, limit), "Unknown"), "TimeLimit": limit,
		}
		if !in.Started.IsZero() {
			values["AllocTRES"] = setting(settings, "ReqTRES")
			// Only a job that has started has this setting.
			gap := "\n   "
			if !strings.Contains(settings, gap+"NumNodes=") {
				gap = " "
			}
			settings = strings.Replace(settings, " NumNodes=", " BatchHost="+in.Nodes+gap+"NumNodes=", 1)
		}
		for key, value := range values {
			settings = strings.Replace(settings, " "+key+"="+setting(settings, key), " "+key+"="+value, 1)
		}
		jobs[i] = entry[:start] + settings
	}
	return strings.Join(jobs, "\nJobId=")[1:], err
}

// setting returns a value, which runs to the line's end or to the next word that holds an equals sign.
func setting(settings, key string) string {
	_, rest, _ := strings.Cut(settings, " "+key+"=")
	rest, _, _ = strings.Cut(rest, "\n")
	words := strings.Split(rest, " ")
	if next := slices.IndexFunc(words[1:], func(word string) bool { return strings.Contains(word, "=") }); next >= 0 {
		words = words[:1+next]
	}
	return strings.TrimRight(strings.Join(words, " "), " ")
}
