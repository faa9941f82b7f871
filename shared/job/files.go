package job

// Executable returns the program that the job's options name. It is empty for a job whose script is its program.
func (j Job) Executable() string {
	if j.Dialect != HTCondor {
		return ""
	}
	return j.Components[0].Options.Value("executable")
}

// Sandboxed reports whether the job runs in a scratch folder with the files that it declares.
// Any other runs in Dir.
func (j Job) Sandboxed() bool {
	return j.Dialect == HTCondor && j.Components[0].Options.Has("should_transfer_files")
}

// OptionsHoldPaths reports whether the job's options name files, so that they must be rewritten as its script is.
func (j Job) OptionsHoldPaths() bool { return j.Dialect == HTCondor }
