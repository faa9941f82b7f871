package job

// A State is a scheduler's word on a job, reduced to what a race needs.
type State string

// The states. Only the last four are final.
const (
	// Unknown is a state that the backend cannot place. It never counts as finished.
	Unknown State = ""
	Pending State = "pending"
	// Running covers all from the allocation to its release, suspension included.
	Running   State = "running"
	Completed State = "completed"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	// Gone means that the scheduler answered, and does not know the job.
	Gone State = "gone"
)

// Ended reports whether the job will not run again.
func (s State) Ended() bool {
	return s == Completed || s == Failed || s == Cancelled || s == Gone
}

// A Handle names a job in one cluster's queue.
type Handle struct {
	ID string `json:"id"`
	// Folder is the attempt's folder, which tells the job from a later one with the same id.
	// It is empty for a job that the user's own command submitted.
	Folder string `json:"folder,omitempty"`
	// Submitted is the SubmitTime of an earlier Status, or 0. It too tells the job from a later one:
	// a scheduler that has crashed may give an id out again. That later job is not to be reported or touched.
	Submitted int64 `json:"submitted,omitempty"`
	// Server names the queue that took the user's own command, on a cluster that may have several.
	Server string `json:"server,omitempty"`
}

// A Status is a job as its scheduler sees it.
type Status struct {
	Handle
	State State `json:"state,omitempty"`
	// Native is the scheduler's own name for the state, such as TIMEOUT.
	Native string `json:"native,omitempty"`
	// Reason says why a pending job waits.
	Reason string `json:"reason,omitempty"`
	// ExitCode and Signal mean something only for a job that started and has ended.
	ExitCode int `json:"exit_code,omitempty"`
	Signal   int `json:"signal,omitempty"`
	// Started says that the job has been given resources, now or at any time before.
	Started bool `json:"started,omitempty"`
	// Parked says that the job is pending and cannot start until it is unparked.
	Parked bool `json:"parked,omitempty"`
	// Loose says that the job's parking has two locks and lacks one, or both.
	Loose bool `json:"loose,omitempty"`
	// Blocked says what, other than parking, keeps a pending job from being eligible:
	// a hold, a begin time or a dependency.
	Blocked string `json:"blocked,omitempty"`
	// Held says that the job is on hold until someone releases it, and Reason why. A backend may leave it
	// unset for a job that has never started.
	Held bool `json:"held,omitempty"`

	// These describe the job's latest run, where the scheduler tells. Times are in seconds since 1970.
	Nodes     string `json:"nodes,omitempty"`
	StartTime int64  `json:"start_time,omitempty"`
	EndTime   int64  `json:"end_time,omitempty"`
	Restarts  int    `json:"restarts,omitempty"`
	// TimeLimit is in seconds, or NoLimit. It is 0 if the scheduler does not tell.
	TimeLimit int64 `json:"time_limit,omitempty"`
	// ExpectedStart is when the scheduler thinks that a pending job will start, if it tells.
	ExpectedStart int64 `json:"expected_start,omitempty"`
	// SubmitTime is when the scheduler took the job, if it tells.
	SubmitTime int64 `json:"submit_time,omitempty"`
	// IDReused says that the job is Gone and that its id belongs to another: the scheduler lost it,
	// and nobody cancelled it.
	IDReused bool `json:"usurped,omitempty"`

	Awaited Awaited `json:"awaited,omitzero"`
	// Tasks is set for a whole array. It is not stored.
	Tasks *Tasks `json:"-"`
}

// NoLimit is the TimeLimit of a job that may run for ever.
const NoLimit = -1

// Awaited says what other pending jobs need to hear of a job.
type Awaited struct {
	// Start says that some wait for it to start, the least patient for StartDelay minutes after that.
	Start      bool `json:"start,omitempty"`
	StartDelay int  `json:"start_delay,omitempty"`
	// Success says that some would be misled by its removal if it has really succeeded.
	Success bool `json:"success,omitempty"`
}

// An Order is a user's command for a job that runs on a peer.
type Order struct {
	// Verb is signal, edit, update, or a command of scontrol such as hold, release or requeue.
	Verb string `json:"verb"`
	// Args are in the job's dialect: scancel's options for signal, condor_qedit's settings for edit, and
	// scontrol's settings otherwise.
	Args []string `json:"args,omitempty"`
	// Step narrows a signal to one step of the job.
	Step string `json:"step,omitempty"`
}

// Eligible reports whether, but for any parking, the job would make its first start given a free node.
func (s Status) Eligible() bool { return s.State == Pending && !s.Started && s.Blocked == "" }

// An Outcome is how a race ended.
type Outcome struct {
	// State is Completed, Failed or Cancelled.
	State State `json:"state"`
	// ExitCode is nil if the script did not run to an end that anyone recorded.
	ExitCode *int   `json:"exit_code,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Signal is the one that killed the script, if one did. ExitCode is then 128 more.
	Signal int `json:"signal,omitempty"`
	// Cluster is where the script ran, and Seconds for how long. They and the rest are set only for a home's Finish.
	Cluster   string `json:"cluster,omitempty"`
	Seconds   int64  `json:"seconds,omitempty"`
	Nodes     string `json:"nodes,omitempty"`
	StartTime int64  `json:"start_time,omitempty"`
	Usage     Usage  `json:"usage,omitzero"`
}

// LaunchFailed is the Native state of a job that passed its gate, and whose program is known never to have begun.
const LaunchFailed = "LAUNCH_FAILED"
