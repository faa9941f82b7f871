package federation

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gopkg.in/yaml.v3"
)

var topKeys = []string{
	"home", "head_start", "gate_timeout", "placeholder", "send", "fetch", "max_send", "max_files", "pull_every",
	"clusters",
}

// maxSiblings bounds the clusters and variants, each of which is a part of every race's record and of every step.
const maxSiblings = 500

// Parse checks a federation file's content and fills in the defaults; path only names the file.
// A file with no clusters is not an error. An error is one line, PATH:LINE: cause.
func Parse(path string, data []byte) (*Federation, error) {
	federation := &Federation{
		Path:        path,
		HeadStart:   DefaultHeadStart,
		GateTimeout: DefaultGateTimeout,
		Placeholder: true,
	}
	if m := readFile(data, func(r *reader, file field) { r.federation(federation, file) }); m != nil {
		return nil, fmt.Errorf("%s:%d: %s", path, m.line, m.cause)
	}
	return federation, nil
}

// readFile hands a file that is not empty to read, and returns the first mistake.
func readFile(data []byte, read func(*reader, field)) *mistake {
	text, m := decodeText(data)
	if m != nil {
		return m
	}
	root, m := parseYAML(text)
	if m != nil || root == nil {
		return m
	}
	var r reader
	read(&r, field{"the file", root, root})
	return r.first
}

func (r *reader) federation(federation *Federation, file field) {
	var home *yaml.Node
	for _, f := range r.fields(file, `a mapping with the key "clusters"`) {
		switch f.name {
		case "home":
			federation.Home, home = r.text(f), f.at()
		case "head_start":
			federation.HeadStart = r.duration(f, 0)
		case "gate_timeout":
			federation.GateTimeout = r.duration(f, time.Second)
		case "placeholder":
			federation.Placeholder = r.boolean(f)
		case "send":
			federation.Send = list(f.tildeAsText(), r.localPath)
		case "fetch":
			federation.Fetch = list(f.tildeAsText(), r.localPath)
		case "max_send":
			federation.MaxSend = r.size(f)
		case "max_files":
			federation.MaxFiles = r.count(f)
		case "pull_every":
			federation.PullsOff = slices.Contains([]string{"off", "no", "false", "0"}, f.value.Value)
			if !federation.PullsOff {
				federation.PullEvery = r.duration(f, time.Second)
			}
		case "clusters":
			federation.Clusters = r.clusters(f)
		default:
			r.unknownTopKey(f)
		}
	}
	if _, known := federation.Cluster(federation.Home); home != nil && !known {
		r.failf(home, "home is %q, which is not among the clusters%s",
			federation.Home, didYouMean(federation.Home, federation.Names()))
	}
}

func (r *reader) clusters(f field) (clusters []Cluster) {
	siblings := 0
	for _, entry := range r.fields(f, "a mapping from each cluster's name to its settings") {
		c := r.cluster(entry)
		siblings += max(len(c.Variants), 1)
		if siblings > maxSiblings {
			r.failf(entry.key, "more than %d clusters, with each variant counted as one", maxSiblings)
			break
		}
		clusters = append(clusters, c)
	}
	return clusters
}

func (r *reader) localPath(f field) string {
	path := r.text(f.tildeAsText())
	if !startsWithAny(path, "/~") {
		r.wrongType(f, "a path that starts with / or ~")
	}
	return path
}

func startsWithAny(text, characters string) bool {
	return strings.IndexAny(text, characters) == 0
}

func (r *reader) unknownTopKey(f field) {
	switch {
	case r.hasScheduler(f):
		r.failf(f.key, `unknown key %q; a cluster belongs under "clusters", so indent it there`, f.name)
	case slices.Contains(clusterKeys, f.name):
		r.failf(f.key, "key %q belongs inside a cluster, not at the top level", f.name)
	default:
		r.failf(f.key, "unknown key %q%s", f.name, suggestKey(f.name, topKeys, clusterKeys, "inside a cluster"))
	}
}

// hasScheduler reports whether the value looks like a cluster's settings.
func (r *reader) hasScheduler(f field) bool {
	return f.value.Kind == yaml.MappingNode &&
		slices.ContainsFunc(r.fields(f, ""), func(setting field) bool { return setting.name == "scheduler" })
}

// suggestKey returns the ending for a message about an unknown key. It prefers the keys of this level.
func suggestKey(name string, here, elsewhere []string, where string) string {
	if hint := didYouMean(name, here); hint != "" {
		return hint
	}
	if hint := didYouMean(name, elsewhere); hint != "" {
		return hint + " That belongs " + where
	}
	return "; the keys here are " + strings.Join(here, ", ")
}
