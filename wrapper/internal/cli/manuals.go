package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"jobrace/shared/federation"
)

const rootExample = `  jobrace init                 # find your clusters, once
  jobrace login                # if a site wants a password or a second factor
  sbatch --race-wait job.sh    # race a job, and see where it starts
  jobrace watch                # follow all your races`

// shimHelp is all that the shims add to the real commands, whose own --help they leave as it is.
const shimHelp = `sbatch runs the real command, with its output and exit status, and races the job. It adds:

  --no-race     the real sbatch alone; also JOBRACE=off, or the script line #JOBRACE off
  --race=a,b    only these clusters may run the job; also JOBRACE=a,b or #JOBRACE a,b
  --race-wait   return when a sibling starts; Ctrl-C cancels them all; with --parsable, print only cluster:id

condor_submit races the jobs whose description says race = true. race_clusters = a,b narrows the choice.`

// sections orders the commands in --help.
var sections = []struct{ title, commands string }{
	{"Setting up:", "init login logout doctor demo"},
	{"Following and steering races:", "watch status logs cancel explain sync"},
	{"Clusters:", "disable enable stats"},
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

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of the federation file", Args: cobra.NoArgs,
		Example: "  jobrace schema >~/.config/jobrace/federation.schema.json",
		Run:     func(cmd *cobra.Command, _ []string) { fmt.Fprint(cmd.OutOrStdout(), federation.Schema) },
	}
}

// manualsCommand serves install.sh. It fills a folder such as /usr/share.
func manualsCommand() *cobra.Command {
	return &cobra.Command{Use: "write-manuals SHARE", Hidden: true, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) (err error) {
		root := cmd.Root()
		place := func(folder, name string) string {
			err = errors.Join(err, os.MkdirAll(filepath.Join(args[0], folder), 0o755))
			return filepath.Join(args[0], folder, name)
		}
		failures := errors.Join(
			root.GenBashCompletionFileV2(place("bash-completion/completions", "jobrace"), true),
			root.GenZshCompletionFile(place("zsh/site-functions", "_jobrace")),
			root.GenFishCompletionFile(place("fish/vendor_completions.d", "jobrace.fish"), true),
		)
		// A man page is made from Markdown, in which a block is indented by four.
		root.Long, root.DisableAutoGenTag = strings.ReplaceAll(root.Long, "\n  ", "\n    "), true
		header := &doc.GenManHeader{Section: "1", Source: "jobrace " + root.Version, Manual: "jobrace manual"}
		failures = errors.Join(failures, doc.GenManTree(root, header, place("man/man1", "")))
		return errors.Join(err, failures)
	}}
}
