package condorcmd

import (
	"slices"
	"strings"

	"jobrace/shared/shell"
)

// listOptions are those of condor_q whose answer can be corrected. The others, such as -global, -factory and -hold,
// list other queues or no job that runs.
var listOptions = []option{
	{"name", 1, 1}, {"pool", 1, 1}, {"allusers", 2, 0}, {"limit", 3, 1}, {"constraint", 1, 1},
	{"run", 1, 0}, {"idle", 3, 0}, {"totals", 3, 0}, {"batch", 2, 0}, {"nobatch", 3, 0}, {"dag", 2, 0},
	{"wide", 1, 0}, {"cputime", 2, 0}, {"currentrun", 3, 0}, {"expert", 1, 0}, {"stream-results", 3, 0}, {"io", 2, 0},
	{"af", 2, allValues}, {"autoformat", 5, allValues}, {"aaf", 3, allValues}, {"format", 1, 2}, {"attributes", 2, 1},
	{"long", 1, 0}, {"xml", 1, 0}, {"json", 2, 0}, {"print-format", 2, 1}, {"analyze", 2, 0}, {"better-analyze", 2, 0},
}

// shownAttributes are what condor_q's own layouts read.
var shownAttributes = strings.Fields(`ClusterId ProcId GlobalJobId Owner User NiceUser NiceUser_deprecated QDate
	ServerTime JobStatus EnteredCurrentStatus JobUniverse JobPrio Cmd Args Arguments JobDescription
	MATCH_EXP_JobDescription JobBatchName JobBatchId TotalSubmitProcs JobMaterializeNextProcId DAGManJobId DAGNodeName
	DAG_NodesDone DAG_NodesQueued DAG_NodesTotal ImageSize MemoryUsage RemoteHost LastRemoteHost RemoteUserCpu
	RemoteWallClockTime LastRemoteWallClockTime ShadowBday LastSuspensionTime TransferringInput TransferringOutput
	TransferQueued RequestCpus RequestMemory RequestDisk RequestGPUs NumShadowStarts NumJobStarts BytesSent BytesRecvd
	GridResource EC2RemoteVirtualMachineName JobCoolDownExpiration ResidentSetSize DiskUsage`)

// A listing is a call of condor_q. The schedd is asked for its ads, and condor_q then lists corrected ones from a file.
type listing struct {
	// where names the schedd, and whose the jobs.
	where, whose []string
	// filters are the conditions on a job, of which the schedd is not to judge a placeholder.
	filters []string
	limit   []string
	// layout is what the second command gets: all that does not only concern the schedd.
	layout []string
	// attributes is nil if whole ads are needed.
	attributes []string
	isWide     bool
}

// readListing fails with errUncorrected for a call that it does not understand.
func readListing(words []string) (l listing, err error) {
	given := map[string]bool{}
	l.attributes = slices.Clone(shownAttributes)
	for ; len(words) > 0; words = words[1:] {
		if !strings.HasPrefix(words[0], "-") {
			l.whose, l.layout = append(l.whose, words[0]), append(l.layout, words[0])
			continue
		}
		name, own := next(listOptions, words)
		given[name], words = true, words[len(own)-1:]
		switch name {
		case "name", "pool":
			l.where = append(l.where, own...)
			continue
		case "allusers":
			l.whose = append(l.whose, own...)
			continue
		case "limit":
			l.limit = own
			continue
		case "constraint":
			l.filters = append(l.filters, own[1])
		case "run":
			l.filters = append(l.filters, "JobStatus != 1 && JobStatus != 5")
		case "idle":
			l.filters = append(l.filters, "JobStatus == 1")
		}
		l.layout = append(l.layout, own...)
		l.attributes = append(l.attributes, namesIn(strings.Join(own[1:], " "))...)
	}
	if given[""] || given["limit"] && l.filters != nil || len(l.where) > 2 && !given["pool"] {
		return l, errUncorrected
	}
	if (given["long"] || given["xml"] || given["json"]) && !given["attributes"] ||
		given["print-format"] || given["analyze"] || given["better-analyze"] {
		l.attributes = nil
	}
	l.isWide = given["wide"]
	return l, nil
}

// namesIn returns the words that could name an attribute.
func namesIn(text string) []string {
	words := strings.FieldsFunc(text, func(r rune) bool { return !shell.IsNameRune(r) })
	return slices.DeleteFunc(words, func(word string) bool { return !shell.IsName(word) })
}

// adQuery returns the arguments that fetch all that the listing may show. -dag adds the nodes of a DAG that is named.
func (l listing) adQuery() []string {
	words := slices.Concat(l.where, l.whose, l.limit, []string{"-dag", "-long"})
	for _, filter := range l.filters {
		words = append(words, "-constraint", "MaxHosts =?= 0 || ("+filter+")")
	}
	if l.attributes != nil {
		words = append(words, "-attributes", strings.Join(l.attributes, ","))
	}
	return words
}
