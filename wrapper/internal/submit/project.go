package submit

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"syscall"

	"jobrace/wrapper/internal/project"
	"jobrace/wrapper/internal/store"
)

// settings returns what a job goes by: the federation, its project's file and its own lines. If the file or a line
// cannot be followed, it is left out, and the reason keeps the job home.
func (c *Call) settings(request Request) (project.Settings, Reason) {
	s, mistake := c.projectSettings(request.Job.Dir)
	if mistake != nil {
		s = project.Settings{Federation: *c.Federation}
	}
	mistake = cmp.Or(mistake, request.Mistake)
	with := func(names []string, key string, more []string) []string {
		for _, written := range more {
			if name, err := project.Absolute(request.Job.Dir, written); err == nil {
				names = append(names, name)
			} else {
				mistake = cmp.Or(mistake, fmt.Errorf("the job's %s of %w", key, err))
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	s.Send, s.Fetch = with(s.Send, "send", request.Send), with(s.Fetch, "fetch", request.Fetch)
	if mistake != nil {
		return s, Because(BrokenSettings, "%v", mistake)
	}
	return s, Reason{}
}

// projectSettings goes by the project that the job works in, or else by the one that it is submitted from.
func (c *Call) projectSettings(jobDir string) (project.Settings, error) {
	dirs := []string{jobDir}
	if here, err := syscall.Getwd(); err == nil && here != jobDir {
		dirs = append(dirs, here)
	}
	for _, dir := range dirs {
		file, err := project.Read(project.Root(dir, os.Getenv("HOME")), c.Federation)
		if err != nil {
			return project.Settings{}, err
		}
		if file != nil {
			state, _ := store.Base()
			return file.Apply(c.Federation, state)
		}
	}
	return project.Settings{Federation: *c.Federation}, nil
}
