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

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of the federation file", Args: cobra.NoArgs,
		Example: "  jobrace schema >~/.config/jobrace/federation.schema.json",
		Run:     func(*cobra.Command, []string) { fmt.Print(federation.Schema) },
	}
}

// manualsCommand serves install.sh. It fills a folder such as /usr/share.
func manualsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "write-manuals SHARE", Hidden: true, Args: cobra.ExactArgs(1)}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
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
	}
	return cmd
}
