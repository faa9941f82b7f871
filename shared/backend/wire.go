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
	case err == errors.ErrUnsupported: //nolint:errorlint // a system's ENOTSUP says nothing of the call
		code = codes.Unimplemented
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

//go:generate go tool -C ../../contrib/protogen goverter gen -cwd ../../shared/backend .

// The conversions pair fields by name. `make generate` writes them, and fails on a field that has no counterpart.
//
// goverter:variables
// goverter:output:file wire.gen.go
// goverter:enum no
// goverter:matchIgnoreCase
// goverter:ignoreUnexported
// goverter:skipCopySameType
// goverter:useZeroValueOnPointerInconsistency
// goverter:extend (int|indices|pair|row)(To|From)Wire
var (
	jobToWire func(job.Job) *pb.Job
	// goverter:ignore Origin
	jobFromWire func(*pb.Job) job.Job
	// goverter:map StaysHome | text
	taskToWire func(*job.Task) *pb.Task

	// goverter:autoMap Attempt
	// goverter:ignore Cluster GateTimeoutMs
	// goverter:map Needs | texts
	// goverter:map Writes | texts
	submissionToWire func(Submission) *pb.SubmitRequest
	// goverter:map . Attempt | attemptFromWire
	submissionFromWire func(*pb.SubmitRequest) Submission

	handleToWire   func(job.Handle) *pb.Handle
	handleFromWire func(*pb.Handle) job.Handle
	tasksToWire    func(job.Tasks) *pb.Tasks
	tasksFromWire  func(*pb.Tasks) job.Tasks

	// goverter:map Native | text
	// goverter:map Reason | text
	// goverter:map Blocked | text
	// goverter:map Nodes | text
	// goverter:map IDReused Usurped
	// goverter:map Awaited.Start StartAwaited
	// goverter:map Awaited.StartDelay StartDelay
	// goverter:map Awaited.Success SuccessAwaited
	statusToWire func(job.Status) *pb.JobStatus
	// goverter:map Usurped IDReused
	// goverter:map . Awaited | awaitedFromWire
	statusFromWire func(*pb.JobStatus) job.Status

	// goverter:ignore Cluster Job
	// goverter:map Cluster Winner
	// goverter:map Reason | text
	// goverter:map Nodes | text
	outcomeToWire func(job.Outcome) *pb.FinishRequest
	// goverter:map Winner Cluster
	outcomeFromWire func(*pb.FinishRequest) job.Outcome

	figuresToWire   func(job.Figures) *pb.Figures
	figuresFromWire func(*pb.Figures) job.Figures

	// goverter:map Version | text
	// goverter:map Name | text
	// goverter:map Identity | text
	// goverter:map Accounts | texts
	// goverter:map DefaultAccount | text
	surveyToWire   func(Survey) *pb.SurveyResponse
	surveyFromWire func(*pb.SurveyResponse) Survey
	// goverter:map Name | text
	// goverter:map GPUTypes GpuTypes | texts
	// goverter:map MaxTime MaxSeconds | toSeconds
	partitionToWire func(Partition) *pb.Partition
	// goverter:map MaxSeconds MaxTime | fromSeconds
	partitionFromWire func(*pb.Partition) Partition
)

func texts(all []string) []string { return convert(all, text) }

func intToWire(n int) int32   { return int32(n) }
func intFromWire(n int32) int { return int(n) }

func pairToWire(pair string) []byte   { return []byte(pair) }
func pairFromWire(pair []byte) string { return string(pair) }

func rowToWire(row job.Row) *pb.Row   { return &pb.Row{Fields: row} }
func rowFromWire(row *pb.Row) job.Row { return row.GetFields() }

func toSeconds(d time.Duration) int64   { return int64(d.Seconds()) }
func fromSeconds(n int64) time.Duration { return time.Duration(n) * time.Second }

func indicesToWire(indices job.Indices) string { return indices.String() }

// indicesFromWire reads a garbled list as an empty one.
func indicesFromWire(list string) job.Indices {
	indices, _ := job.ParseIndices(list)
	return indices
}

func awaitedFromWire(s *pb.JobStatus) job.Awaited {
	return job.Awaited{Start: s.StartAwaited, StartDelay: int(s.StartDelay), Success: s.SuccessAwaited}
}

func attemptFromWire(r *pb.SubmitRequest) gate.Attempt {
	return gate.Attempt{
		Job: jobFromWire(r.Job), Folder: r.Folder, Setup: r.Setup, AsHome: r.AsHome,
		Timeout: time.Duration(r.GateTimeoutMs) * time.Millisecond,
	}
}

func (l line) forSubmission(s Submission) *pb.SubmitRequest {
	request := submissionToWire(s)
	request.Cluster, request.GateTimeoutMs = l.cluster, s.Timeout.Milliseconds()
	return request
}

func (l line) forOutcome(handle job.Handle, outcome job.Outcome) *pb.FinishRequest {
	request := outcomeToWire(outcome)
	request.Cluster, request.Job = l.cluster, handleToWire(handle)
	return request
}
