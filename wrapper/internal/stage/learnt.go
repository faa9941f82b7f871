package stage

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"jobrace/wrapper/internal/atomicfile"
)

// mostLearnt bounds what is kept for one project. The oldest names go first.
const mostLearnt = 200

func (s *Stager) learntFile(project string) string {
	return filepath.Join(s.store.Dir, "footprints", fmt.Sprintf("%.16x.json", sha256.Sum256([]byte(project))))
}

// learnt returns what a project's jobs have written on peers without naming it. Losing it only makes jobs miss that.
func (s *Stager) learnt(project string) (names []string) {
	text, _ := os.ReadFile(s.learntFile(project))
	_ = json.Unmarshal(text, &names)
	return names
}

// learn adds to that. No later job will want a name with this one's id in it.
func (s *Stager) learn(run Run, names []string) error {
	names = slices.DeleteFunc(names, func(name string) bool {
		return strings.Contains(filepath.Base(name), run.Job.ID)
	})
	if run.Place.Tree == nil || len(names) == 0 {
		return nil
	}
	project := run.Place.Tree.Project
	defer s.takeTurn(project)()
	all := slices.DeleteFunc(s.learnt(project), func(name string) bool { return slices.Contains(names, name) })
	all = append(all, names...)
	text, err := json.Marshal(all[max(len(all)-mostLearnt, 0):])
	if err == nil {
		err = os.MkdirAll(filepath.Dir(s.learntFile(project)), 0o700)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(s.learntFile(project), text)
}
