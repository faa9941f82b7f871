package federation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A project's file says what its jobs need. How a cluster is reached and used is for the federation file alone.
var (
	projectKeys        = []string{"send", "fetch", "max_send", "max_files", "clusters"}
	projectClusterKeys = []string{
		"options", "drop", "partitions", "gpus", "modules", "env", "setup", "check", "container", "assume", "allow",
		"prepare", "prepare_inputs", "after_fetch", "disabled",
	}
)

// A Project is the checked settings of one project, which add to a federation's.
type Project struct {
	// Send and Fetch hold paths as they were written.
	Send, Fetch []Line
	MaxSend     int64
	MaxFiles    int
	// Clusters hold only what the file sets, and only for the federation's clusters.
	Clusters []Cluster
	// Powers describe the settings, other than paths, that let jobs do more than the federation does.
	Powers []Line
}

// A Line is some text, and the number of the line that it is from.
type Line struct {
	Text   string
	Number int
}

// ParseProject is Parse for a project's file.
func (f *Federation) ParseProject(path string, data []byte) (project Project, err error) {
	m := readFile(data, func(r *reader, file field) { project = r.project(f, file) })
	if m != nil {
		return Project{}, fmt.Errorf("%s:%d: %s", path, m.line, m.cause)
	}
	return project, nil
}

func (r *reader) project(federation *Federation, file field) (p Project) {
	path := func(item field) Line { return Line{r.text(item.tildeAsText()), item.at().Line} }
	noteIf := func(isRaised bool, f field) {
		if isRaised {
			p.Powers = append(p.Powers, Line{"raises " + f.name, f.key.Line})
		}
	}
	for _, f := range r.fields(file, `a mapping with keys such as "send"`) {
		switch f.name {
		case "send":
			p.Send = list(f.tildeAsText(), path)
		case "fetch":
			p.Fetch = list(f.tildeAsText(), path)
		case "max_send":
			p.MaxSend = r.size(f)
			noteIf(p.MaxSend > cmp.Or(federation.MaxSend, DefaultMaxSend), f)
		case "max_files":
			p.MaxFiles = r.count(f)
			noteIf(p.MaxFiles > cmp.Or(federation.MaxFiles, DefaultMaxFiles), f)
		case "clusters":
			r.projectClusters(federation, &p, f)
		default:
			r.unknownProjectKey(f, projectKeys, projectClusterKeys, `under "clusters" and a cluster's name`)
		}
	}
	return p
}

// projectClusters passes over the clusters that only the project's other users have, but not a misspelt one.
func (r *reader) projectClusters(federation *Federation, p *Project, clusters field) {
	entries := r.fields(clusters, "a mapping from each cluster's name to its settings")
	unnamed := slices.DeleteFunc(federation.Names(), func(name string) bool {
		return slices.ContainsFunc(entries, func(entry field) bool { return entry.name == name })
	})
	for _, entry := range entries {
		r.checkClusterName(entry)
		listed, isKnown := federation.Cluster(entry.name)
		if hint := didYouMean(entry.name, unnamed); !isKnown && hint != "" {
			r.failf(entry.key, "%s has no cluster %q%s", federation.Path, entry.name, hint)
		}
		c := Cluster{Name: entry.name, Scheduler: listed.Scheduler}
		entry.name = "cluster " + strconv.Quote(c.Name)
		for _, f := range r.fields(entry, "a mapping such as {options: [--account=lab]}") {
			if !slices.Contains(projectClusterKeys, f.name) {
				r.unknownProjectKey(f, projectClusterKeys, projectKeys, "at the top level")
				continue
			}
			r.setting(&c, f)
			if isKnown && f.name != "disabled" {
				p.Powers = append(p.Powers, Line{fmt.Sprintf("sets %s for %s", f.name, c.Name), f.key.Line})
			}
		}
		if isKnown {
			p.Clusters = append(p.Clusters, c)
		}
	}
}

func (r *reader) unknownProjectKey(f field, here, elsewhere []string, where string) {
	switch {
	case slices.Contains(elsewhere, f.name):
		r.failf(f.key, "key %q belongs %s", f.name, where)
	case slices.Contains(topKeys, f.name) || slices.Contains(clusterKeys, f.name):
		r.failf(f.key, "key %q belongs in the federation file, not in a project's", f.name)
	default:
		r.failf(f.key, "unknown key %q%s", f.name, suggestKey(f.name, here, elsewhere, where))
	}
}

// With returns the federation with a project's limits, and its settings for each cluster. Lists and shell lines
// follow the federation's, and other values replace them. A project can disable a cluster, but not enable one.
func (f *Federation) With(p Project) Federation {
	merged := *f
	merged.MaxSend, merged.MaxFiles = cmp.Or(p.MaxSend, f.MaxSend), cmp.Or(p.MaxFiles, f.MaxFiles)
	merged.Clusters = slices.Clone(f.Clusters)
	for _, more := range p.Clusters {
		c := &merged.Clusters[slices.Index(f.Names(), more.Name)]
		c.Options, c.Drop = slices.Concat(c.Options, more.Options), slices.Concat(c.Drop, more.Drop)
		c.Assume, c.Allow = slices.Concat(c.Assume, more.Assume), slices.Concat(c.Allow, more.Allow)
		c.Partitions, c.GPUs = overlaid(c.Partitions, more.Partitions), overlaid(c.GPUs, more.GPUs)
		c.Modules, c.Env = overlaid(c.Modules, more.Modules), overlaid(c.Env, more.Env)
		c.Setup = strings.Trim(c.Setup+"\n"+more.Setup, "\n")
		c.Check = strings.Trim(c.Check+"\n"+more.Check, "\n")
		c.Prepare = strings.Trim(c.Prepare+"\n"+more.Prepare, "\n")
		c.PrepareInputs = slices.Concat(c.PrepareInputs, more.PrepareInputs)
		c.AfterFetch = strings.Trim(c.AfterFetch+"\n"+more.AfterFetch, "\n")
		c.Container, c.Disabled = cmp.Or(more.Container, c.Container), c.Disabled || more.Disabled
	}
	return merged
}

func overlaid(base, more map[string]string) map[string]string {
	if more == nil {
		return base
	}
	both := map[string]string{}
	maps.Copy(both, base)
	maps.Copy(both, more)
	return both
}
