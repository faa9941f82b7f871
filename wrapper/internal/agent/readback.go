package agent

import (
	"context"
	"reflect"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/wrapper/internal/store"
)

// readBack returns the record, and its whole job, as home's scheduler has made it. Home is asked once, and its answer
// is stored before any peer hears of the job, so that a restarted agent looks for the same files.
func (r *runner) readBack(ctx context.Context) (store.Record, job.Job, error) {
	r.reading.Lock()
	defer r.reading.Unlock()
	record := r.latest()
	submitted, err := r.files.WholeJob(record)
	if err != nil {
		return record, submitted, backend.Refused(err)
	}
	if record.ReadBack {
		return record, submitted, nil
	}
	whole, err := r.agent.stager.ReadBack(ctx, record, submitted)
	if err != nil {
		return record, whole, err
	}
	record.Job, record.ReadBack = whole, true
	record.Job.Script, record.Job.Env = nil, nil
	if !reflect.DeepEqual(whole, submitted) {
		if err := r.files.Amend(record); err != nil {
			return record, whole, err
		}
	}
	r.amended.Store(new(record.Job))
	return record, whole, nil
}
