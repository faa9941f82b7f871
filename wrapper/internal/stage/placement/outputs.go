package placement

import (
	"path"
	"strings"

	"jobrace/shared/job"
)

// An Output is where one of the job's output streams is written on the cluster.
type Output struct {
	Home, There job.Pattern
	// Folder is the index of the mirrored folder that holds it. It is -1 for a stream that is written
	// in the attempt's folder and delivered from there.
	Folder int
}

// Outputs returns the job's standard output and, if it is separate, its standard error.
//
// A stream is written at its mapped path if that is fetched anyway, so that the script can read its own log.
// One that several jobs append to is not, because only this job's part of it may be added at home.
func (p Placement) Outputs(j job.Job, attemptFolder string) []Output {
	outputs := []Output{p.output(j.Stdout, j.Append, path.Join(attemptFolder, "stdout"))}
	if j.Stderr != "" {
		outputs = append(outputs, p.output(j.Stderr, j.Append, path.Join(attemptFolder, "stderr")))
	}
	return outputs
}

func (p Placement) output(home job.Pattern, appended bool, fallback string) Output {
	if strings.HasPrefix(string(home), "/dev/") {
		return Output{Home: job.DevNull, There: job.DevNull, Folder: -1}
	}
	othersAppend := appended && (p.SpoolsAppends || home.Expand("1", "") == home.Expand("2", ""))
	for i, folder := range p.Folders {
		there, found := folder.mapPattern(home)
		name, _ := Inside(folder.Home, home.Expand("", ""))
		isPlain := p.Tree == nil || folder.Scope != nil && !folder.Scope.IsOthers(name) && !p.Tree.SpoolsLogs
		if found && folder.Fetch && (folder.Shared || isPlain && !othersAppend) {
			return Output{Home: home, There: there, Folder: i}
		}
	}
	return Output{Home: home, There: job.Literal(fallback), Folder: -1}
}

func (prefix Prefix) mapPattern(home job.Pattern) (job.Pattern, bool) {
	rest, found := Inside(string(job.Literal(prefix.Home)), string(home))
	return job.Pattern(path.Join(string(job.Literal(prefix.There)), rest)), found
}
