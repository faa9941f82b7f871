package backend

import (
	"errors"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "jobrace/shared/backend/backendpb"
	"jobrace/shared/gate"
	"jobrace/shared/job"
)

// maxMessage leaves room for the largest script that a site might allow and for a long queue listing.
const maxMessage = 512 << 20

func convert[From, To any](items []From, one func(From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = one(item)
	}
	return converted
}

// text mends what a cluster printed, since a protobuf string must be UTF-8.
func text(s string) string { return strings.ToValidUTF8(s, "?") }

func errorToWire(err error) error {
	if err == nil {
		return nil
	}
	code := codes.Unknown
	switch {
	case errors.Is(err, ErrRefused):
		code = codes.FailedPrecondition
	case errors.Is(err, ErrLater):
		code = codes.Aborted
	}
	return status.Error(code, text(err.Error()))
}

func errorFromWire(err error) error {
	if err == nil {
		return nil
	}
	plain := errors.New(status.Convert(err).Message())
	switch status.Code(err) {
	case codes.Unimplemented:
		return classedError{Refused(plain), errors.ErrUnsupported}
	case codes.FailedPrecondition:
		return Refused(plain)
	case codes.Aborted:
		return Later(plain)
	default:
		return plain
	}
}

func optionToWire(o job.Option) *pb.Option {
	return &pb.Option{Name: o.Name, Value: o.Value, Bare: o.Bare}
}

func optionFromWire(o *pb.Option) job.Option {
	return job.Option{Name: o.GetName(), Value: o.GetValue(), Bare: o.GetBare()}
}

func jobToWire(j job.Job) *pb.Job {
	return &pb.Job{
		Id: j.ID, Name: j.Name, Dialect: j.Dialect, DefaultQueue: j.DefaultQueue,
		Components: convert(j.Components, func(c job.Component) *pb.Component {
			return &pb.Component{Options: convert(c.Options, optionToWire), Defaults: convert(c.Defaults, optionToWire)}
		}),
		Limits: convert(j.Limits, func(l job.Limit) *pb.Limit { return &pb.Limit{Name: l.Name, Soft: l.Soft} }),
		Script: j.Script, Args: j.Args, Umask: j.Umask,
		Env: convert(j.Env, func(pair string) []byte { return []byte(pair) }),
		Dir: j.Dir, SubmitDir: j.SubmitDir,
		Stdin: string(j.Stdin), Stdout: string(j.Stdout), Stderr: string(j.Stderr), Append: j.Append,
		Inputs: j.Inputs, Outputs: j.Outputs,
		Array: optionalToWire(j.Array, arrayToWire), Task: optionalToWire(j.Task, taskToWire),
	}
}

func jobFromWire(j *pb.Job) job.Job {
	return job.Job{
		ID: j.GetId(), Name: j.GetName(), Dialect: j.GetDialect(), DefaultQueue: j.GetDefaultQueue(),
		Components: convert(j.GetComponents(), func(c *pb.Component) job.Component {
			return job.Component{
				Options: convert(c.GetOptions(), optionFromWire), Defaults: convert(c.GetDefaults(), optionFromWire),
			}
		}),
		Limits: convert(j.GetLimits(), func(l *pb.Limit) job.Limit {
			return job.Limit{Name: l.GetName(), Soft: l.GetSoft()}
		}),
		Script: j.GetScript(), Args: j.GetArgs(), Umask: j.GetUmask(),
		Env: convert(j.GetEnv(), func(pair []byte) string { return string(pair) }),
		Dir: j.GetDir(), SubmitDir: j.GetSubmitDir(),
		Stdin: job.Pattern(j.GetStdin()), Stdout: job.Pattern(j.GetStdout()), Stderr: job.Pattern(j.GetStderr()),
		Append: j.GetAppend(), Inputs: j.GetInputs(), Outputs: j.GetOutputs(),
		Array: optionalFromWire(j.GetArray(), arrayFromWire), Task: optionalFromWire(j.GetTask(), taskFromWire),
	}
}

func submissionToWire(cluster *pb.Cluster, s Submission) *pb.SubmitRequest {
	return &pb.SubmitRequest{
		Cluster: cluster, Job: jobToWire(s.Job), Folder: s.Folder, GateTimeoutMs: s.Timeout.Milliseconds(),
		Setup: s.Setup, AsHome: s.AsHome, Options: s.Options, Drop: s.Drop, Partitions: s.Partitions, Gpus: s.GPUs,
		Container: s.Container, Needs: convert(s.Needs, text), Assume: s.Assume, Writes: convert(s.Writes, text),
	}
}

func submissionFromWire(r *pb.SubmitRequest) Submission {
	return Submission{
		Attempt: gate.Attempt{
			Job: jobFromWire(r.GetJob()), Folder: r.GetFolder(), Setup: r.GetSetup(), AsHome: r.GetAsHome(),
			Timeout: time.Duration(r.GetGateTimeoutMs()) * time.Millisecond,
		},
		Options: r.GetOptions(), Drop: r.GetDrop(), Partitions: r.GetPartitions(), GPUs: r.GetGpus(),
		Container: r.GetContainer(), Needs: r.GetNeeds(), Assume: r.GetAssume(), Writes: r.GetWrites(),
	}
}

func handleToWire(h job.Handle) *pb.Handle {
	return &pb.Handle{Id: h.ID, Folder: h.Folder, Submitted: h.Submitted, Server: h.Server}
}

func handleFromWire(h *pb.Handle) job.Handle {
	return job.Handle{ID: h.GetId(), Folder: h.GetFolder(), Submitted: h.GetSubmitted(), Server: h.GetServer()}
}

func statusToWire(s job.Status) *pb.JobStatus {
	return &pb.JobStatus{
		Handle:         handleToWire(s.Handle),
		State:          string(s.State),
		Native:         text(s.Native),
		Reason:         text(s.Reason),
		ExitCode:       int32(s.ExitCode),
		Signal:         int32(s.Signal),
		Started:        s.Started,
		Parked:         s.Parked,
		Blocked:        text(s.Blocked),
		Nodes:          text(s.Nodes),
		StartTime:      s.StartTime,
		EndTime:        s.EndTime,
		Restarts:       int32(s.Restarts),
		SubmitTime:     s.SubmitTime,
		StartAwaited:   s.Awaited.Start,
		StartDelay:     int32(s.Awaited.StartDelay),
		SuccessAwaited: s.Awaited.Success,
		Usurped:        s.Usurped,
		Held:           s.Held,
		Loose:          s.Loose,
		ExpectedStart:  s.ExpectedStart,
		Tasks:          optionalToWire(s.Tasks, tasksToWire),
	}
}

func statusFromWire(s *pb.JobStatus) job.Status {
	return job.Status{
		Handle:        handleFromWire(s.GetHandle()),
		State:         job.State(s.GetState()),
		Native:        s.GetNative(),
		Reason:        s.GetReason(),
		ExitCode:      int(s.GetExitCode()),
		Signal:        int(s.GetSignal()),
		Started:       s.GetStarted(),
		Parked:        s.GetParked(),
		Blocked:       s.GetBlocked(),
		SubmitTime:    s.GetSubmitTime(),
		Usurped:       s.GetUsurped(),
		Nodes:         s.GetNodes(),
		StartTime:     s.GetStartTime(),
		EndTime:       s.GetEndTime(),
		Restarts:      int(s.GetRestarts()),
		Held:          s.GetHeld(),
		ExpectedStart: s.GetExpectedStart(),
		Loose:         s.GetLoose(),
		Awaited: job.Awaited{
			Start:      s.GetStartAwaited(),
			StartDelay: int(s.GetStartDelay()),
			Success:    s.GetSuccessAwaited(),
		},
		Tasks: optionalFromWire(s.GetTasks(), tasksFromWire),
	}
}

func finishToWire(cluster *pb.Cluster, h job.Handle, outcome job.Outcome) *pb.FinishRequest {
	request := &pb.FinishRequest{
		Cluster: cluster, Job: handleToWire(h), State: string(outcome.State), Reason: text(outcome.Reason),
		Signal: int32(outcome.Signal), Winner: outcome.Cluster, Seconds: outcome.Seconds,
	}
	if outcome.ExitCode != nil {
		request.ExitCode = new(int32(*outcome.ExitCode))
	}
	return request
}

func outcomeFromWire(r *pb.FinishRequest) job.Outcome {
	outcome := job.Outcome{
		State:   job.State(r.GetState()),
		Reason:  r.GetReason(),
		Signal:  int(r.GetSignal()),
		Cluster: r.GetWinner(),
		Seconds: r.GetSeconds(),
	}
	if r.ExitCode != nil {
		outcome.ExitCode = new(int(r.GetExitCode()))
	}
	return outcome
}

// indicesFromWire reads a garbled list as an empty one.
func indicesFromWire(list string) job.Indices {
	indices, _ := job.ParseIndices(list)
	return indices
}

func tasksToWire(t job.Tasks) *pb.Tasks {
	return &pb.Tasks{
		Waiting:   t.Waiting.String(),
		Live:      t.Live.String(),
		Completed: t.Completed.String(),
		Failed:    t.Failed.String(),
		Cancelled: t.Cancelled.String(),
		Running:   t.Running.String(),
		ExitCode:  int32(t.ExitCode),
		Throttle:  int32(t.Throttle),
		Awaited:   t.Awaited.String(),
	}
}

func tasksFromWire(t *pb.Tasks) job.Tasks {
	return job.Tasks{
		Waiting:   indicesFromWire(t.GetWaiting()),
		Live:      indicesFromWire(t.GetLive()),
		Completed: indicesFromWire(t.GetCompleted()),
		Failed:    indicesFromWire(t.GetFailed()),
		Cancelled: indicesFromWire(t.GetCancelled()),
		Awaited:   indicesFromWire(t.GetAwaited()),
		Running:   indicesFromWire(t.GetRunning()),
		ExitCode:  int(t.GetExitCode()),
		Throttle:  int(t.GetThrottle()),
	}
}

func arrayToWire(a job.Array) *pb.Array {
	return &pb.Array{Indices: a.Indices.String(), Throttle: int32(a.Throttle), Context: a.Context}
}

func arrayFromWire(a *pb.Array) job.Array {
	return job.Array{Indices: indicesFromWire(a.GetIndices()), Throttle: int(a.GetThrottle()), Context: a.GetContext()}
}

func taskToWire(t job.Task) *pb.Task {
	return &pb.Task{Array: t.Array, Index: int32(t.Index), Env: t.Env, StaysHome: text(t.StaysHome)}
}

func taskFromWire(t *pb.Task) job.Task {
	return job.Task{Array: t.GetArray(), Index: int(t.GetIndex()), Env: t.GetEnv(), StaysHome: t.GetStaysHome()}
}

func optionalToWire[Value, Wire any](value *Value, one func(Value) *Wire) *Wire {
	if value == nil {
		return nil
	}
	return one(*value)
}

func optionalFromWire[Value, Wire any](wire *Wire, one func(*Wire) Value) *Value {
	if wire == nil {
		return nil
	}
	return new(one(wire))
}
