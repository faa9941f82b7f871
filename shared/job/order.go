package job

import "strings"

// Follows returns the ids of the jobs that must all have ended before this one can start.
// namesakes says that this also holds for the user's earlier jobs of the same name.
func (j Job) Follows() (ids []string, namesakes bool) {
	if j.Dialect != Slurm || len(j.Components) == 0 {
		return nil, false
	}
	dependency, _ := j.Components[0].Options.Get("dependency")
	if strings.Contains(dependency, "?") {
		return nil, false
	}
	for term := range strings.SplitSeq(dependency, ",") {
		switch kind, list, _ := strings.Cut(term, ":"); {
		case kind == "singleton":
			namesakes = true
		case kind == "afterok" || kind == "afternotok" || kind == "afterany":
			ids = append(ids, strings.Split(list, ":")...)
		case kind != "" && strings.Trim(kind, "0123456789") == "":
			ids = append(ids, kind)
		}
	}
	return ids, namesakes
}
