package agent

import (
	"reflect"
	"time"

	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
)

// A heldRecord is a record in memory. Submissions come in loops, so it holds only what differs between the jobs of one,
// and shares the rest with the record before it if it can. Nothing may change a record's lists or maps in place.
type heldRecord struct {
	// common lacks the other fields.
	common      *store.Record
	job         job.Job
	token       string
	homeID      string
	submittedAt time.Time
	call        *store.Invocation
}

func hold(record store.Record, previous heldRecord) heldRecord {
	held := heldRecord{common: &record}
	held.job, record.Job = record.Job, held.job
	held.token, record.Rules.Token = record.Rules.Token, held.token
	held.homeID, record.Home.Status.ID = record.Home.Status.ID, held.homeID
	held.submittedAt, record.SubmittedAt = record.SubmittedAt, held.submittedAt
	held.call, record.Call = record.Call, held.call
	if previous.common != nil {
		share(&record.Federation, previous.common.Federation)
		share(&held.common, previous.common)
		share(&held.job.Limits, previous.job.Limits)
		share(&held.job.Components, previous.job.Components)
	}
	return held
}

func share[T any](own *T, other T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}

func (h *heldRecord) whole() store.Record {
	record := *h.common
	record.Job, record.Rules.Token, record.Home.Status.ID = h.job, h.token, h.homeID
	record.SubmittedAt, record.Call = h.submittedAt, h.call
	return record
}
