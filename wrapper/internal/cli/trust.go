package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/project"
	"jobrace/wrapper/internal/store"
	"jobrace/wrapper/internal/ui"
)

func trustCommand() *cobra.Command {
	var revoke bool
	cmd := &cobra.Command{
		Use:   "trust [FOLDER]",
		Short: "Let a project's " + project.FileName + " do all that it says",
		Long: "Consent to the " + project.FileName + " of the project that holds this folder, as the file is now.\n" +
			"It may then run commands on peers, copy secrets, and send or fetch files outside the project.\n" +
			"Read it first. After a change it needs consent again.",
		Example: "  jobrace trust\n  jobrace trust --revoke ~/proj",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root, err := projectRoot(cmp.Or(strings.Join(args, ""), "."))
			state, noState := store.Base()
			if err = cmp.Or(err, noState); err != nil {
				return err
			}
			if !revoke {
				return trust(cmd.OutOrStdout(), state, root)
			}
			if err := project.Distrust(state, root); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s is not trusted\n", ui.Printable(filepath.Join(root, project.FileName)))
			return nil
		},
	}
	cmd.Flags().BoolVar(&revoke, "revoke", false, "take the consent back, for later jobs")
	return cmd
}

// projectRoot takes a folder of the project, or its file. Like a job's folder, the result has no links.
func projectRoot(name string) (string, error) {
	if filepath.Base(name) == project.FileName {
		name = filepath.Dir(name)
	}
	name, err := filepath.Abs(name)
	if err == nil {
		name, err = filepath.EvalSymlinks(name)
	}
	return project.Root(name, os.Getenv("HOME")), err
}

func trust(out io.Writer, state, root string) error {
	s, err := loadSetting()
	if err != nil {
		return err
	}
	file, err := project.Read(root, s.Federation)
	switch {
	case err != nil:
		return err
	case file == nil:
		return fmt.Errorf("there is no %s in %s", project.FileName, root)
	}
	if err := file.Trust(state); err != nil {
		return err
	}
	fmt.Fprintf(out, "%s is trusted until it changes\n", ui.Printable(file.Path))
	for _, power := range file.Powers {
		fmt.Fprintf(out, "  line %d %s\n", power.Number, ui.Printable(power.Text))
	}
	if sends := file.Sends(); sends != nil {
		fmt.Fprintf(out, "  credentials may be copied from: %s\n", ui.Printable(strings.Join(sends, ", ")))
	}
	return nil
}
