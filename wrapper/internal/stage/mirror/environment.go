package mirror

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/stage/placement"
)

// findMachineBound learns which folders above the names are repositories or environments, and which of those a job has
// made. Those are results like any other. One that the peer had before is its own, built for that machine.
func (f *fetch) findMachineBound(ctx context.Context, names []string) error {
	folders := map[string]bool{}
	for _, name := range names {
		folders[name] = folders[name] || f.changes[name].Kind == kindFolder
		for above := filepath.Dir(name); above != "." && !folders[above]; above = filepath.Dir(above) {
			folders[above] = true
		}
	}
	maps.DeleteFunc(folders, func(_ string, isFolder bool) bool { return !isFolder })
	// An environment shows by markers that need not have changed.
	var markers, bound []string
	for folder := range folders {
		for _, marker := range environmentMarkers {
			markers = append(markers, folder+"/"+marker)
		}
	}
	found, err := f.stat(ctx, markers)
	if err != nil {
		return err
	}
	for marker := range found {
		f.environments[filepath.Dir(marker)] = true
	}
	for folder := range folders {
		isBound := f.environments[folder] || filepath.Base(folder) == repository
		if isBound && !f.before[folder].There.exists() && !localStamp(filepath.Join(f.Home, folder)).exists() {
			bound, f.madeByJob[folder] = append(bound, folder), true
		}
	}
	if bound == nil {
		return nil
	}
	older := fmt.Sprintf(`find "$@" -mindepth 1 -maxdepth 1 ! %s -printf '%%h\0' 2>/dev/null; :`, f.sinceBegin())
	output, err := f.run(ctx, remote.Command{
		Script: "xargs -0 sh -c " + shell.Quote(older) + " find", Stdin: strings.NewReader(nameList(bound)),
	})
	for folder := range strings.SplitSeq(output, "\x00") {
		delete(f.madeByJob, filepath.Clean(folder))
	}
	return err
}

// isEnvironmentScript reports whether a file is one that an environment has its own place written into.
func (f *fetch) isEnvironmentScript(name string) bool {
	environment := filepath.Dir(name)
	for environment != "." && !f.environments[environment] {
		environment = filepath.Dir(environment)
	}
	inner, _ := placement.Inside(environment, name)
	namesPaths := inner == "pyvenv.cfg" || filepath.Dir(inner) == "bin" ||
		filepath.Ext(inner) == ".pth" || strings.HasPrefix(filepath.Base(inner), "__editable__")
	return environment != "." && namesPaths
}
