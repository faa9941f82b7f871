package job

// Usage is what a job's run has used. The memory is the most that it held.
type Usage struct {
	UserMs    int64 `json:"user_ms,omitempty"`
	SystemMs  int64 `json:"system_ms,omitempty"`
	MemoryKiB int64 `json:"memory_kib,omitempty"`
}

// Figures are what a cluster has recorded of a job that has ended.
type Figures struct {
	// Known is false if it has recorded nothing. Late says that it has yet to record some of them.
	Known bool  `json:"-"`
	Late  bool  `json:"-"`
	Usage Usage `json:"usage"`
	// Rows are those of the job and its steps, from a cluster that keeps Slurm's accounts.
	Rows []Row `json:"rows,omitempty"`
}

// A Row has sacct's fields by their names in lower case, as sacct --noconvert prints them. Empty ones are left out.
// Its jobid has only what follows the job's own id: nothing, .batch, or +1.0 for a step of a component.
type Row map[string]string

// A Sample is what sstat says of the steps of a running job.
type Sample struct {
	// Heading is the two lines above a table of fixed columns.
	Heading string
	// Table is in the form of --parsable2, with its titles. A column comes first that has the name of each step.
	Table string
}
