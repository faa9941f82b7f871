package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/ui"
)

const rootExample = `  jobrace init                 # find your clusters, once
  jobrace login                # if a site wants a password or a second factor
  sbatch --race-wait job.sh    # race a job, and see where it starts
  jobrace watch                # follow all your races`

// shimHelp is all that the shims add to the real commands, whose own --help they leave as it is.
const shimHelp = `sbatch runs the real command, with its output and exit status, and races the job. It adds:

  --no-race     the real sbatch alone; also JOBRACE=off, or the script line #JOBRACE off
  --race=a,b    only these clusters may run the job; also JOBRACE=a,b or #JOBRACE a,b
  --race-retry  run it once more, at home, if it fails on another cluster; also #JOBRACE retry
  --race-wait   return when a sibling starts; Ctrl-C cancels them all; with --parsable, print only cluster:id

The script lines #JOBRACE send PATH... and #JOBRACE fetch PATH... name more files to copy.

condor_submit races the jobs whose description says race = true. race_clusters = a,b narrows the choice, and
race_send and race_fetch name more files.`

// sections orders the commands in --help.
var sections = []struct{ title, commands string }{
	{"Setting up:", "init login logout doctor trust demo"},
	{"Following and steering races:", "watch status logs pull push cancel retry explain sync"},
	{"Working inside jobs:", "exec shell"},
	{"Clusters:", "disable enable stats study clean"},
	{"Rarely needed:", "agent schema"},
}

// arrange puts the commands under their headings, and completes the ids and names that they take.
func arrange(root *cobra.Command) {
	root.Long, root.Example = root.Long+"\n\n"+shimHelp, rootExample
	for _, section := range sections {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for name := range strings.FieldsSeq(section.commands) {
			if cmd, _, err := root.Find([]string{name}); err == nil {
				cmd.GroupID = section.title
			}
		}
	}
	root.SetHelpCommandGroupID(sections[len(sections)-1].title)
	root.SetCompletionCommandGroupID(sections[len(sections)-1].title)
	for _, cmd := range root.Commands() {
		switch {
		case cmd.ValidArgsFunction != nil:
		case strings.Contains(cmd.Use, "ID"):
			cmd.ValidArgsFunction = completeRaces
		case strings.Contains(cmd.Use, "CLUSTER"):
			cmd.ValidArgsFunction = completeClusters
		}
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
}

func completeClusters(_ *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
	s, err := loadSetting()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return without(s.Names(), given), cobra.ShellCompDirectiveNoFileComp
}

func completeRaces(_ *cobra.Command, given []string, typed string) (ids []string, _ cobra.ShellCompDirective) {
	if st, err := openStore(); err == nil {
		races, _ := selectRaces(st, nil, false)
		for _, r := range races {
			if summary, _ := r.Summary(); strings.HasPrefix(r.ID(), typed) && !slices.Contains(given, r.ID()) {
				ids = append(ids, r.ID()+"\t"+ui.Printable(summary.Name)+", "+summary.State)
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func without(all, given []string) []string {
	return slices.DeleteFunc(all, func(name string) bool { return slices.Contains(given, name) })
}
