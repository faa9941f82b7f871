package intake

import (
	"slices"
	"strings"

	"jobrace/shared/condor"
	"jobrace/wrapper/internal/store"
)

// racedWhole is how many jobs of one cluster each race on every peer. They are no more than a default window.
const racedWhole = 20

// IsLate reports whether the schedd makes the description's jobs a few at a time.
func (c *CondorCall) IsLate() bool {
	_, late := c.Source.Last("max_materialize", "max_idle", "materialize_max_idle")
	return late
}

// IsArray reports whether the jobs of these ads, which may be only some or their factory, are to be dealt to the peers in windows.
func IsArray(ads []condor.Ad) bool {
	if len(ads) == 1 {
		return !ads[0].Has("ProcId") || ads[0].Int("ProcId") < 0
	}
	return len(ads) > racedWhole && ads[0].Int("TotalSubmitProcs") >= int64(len(ads)) && !ads[0].Has("DAGManJobId") &&
		!slices.ContainsFunc(ads, func(ad condor.Ad) bool {
			return !condor.IsTrue(ad.Text(condor.RaceAttribute)) || ad.Int("ClusterId") != ads[0].Int("ClusterId") ||
				ad.Text(condor.ClustersAttribute) != ads[0].Text(condor.ClustersAttribute)
		})
}

// ArrayRecord is Record for the whole cluster of which ad, which must have no ProcId, is one job or the factory.
func (c *CondorCall) ArrayRecord(ad condor.Ad, environ []string) (store.Record, error) {
	record, err := c.Record(ad, environ)
	if err != nil {
		return record, err
	}
	// A job that is made late has a QDate of its own.
	record.Home.Status.Submitted, record.Home.Status.Server = 0, ad.Schedd()
	array, err := condor.ArrayOf(ad, c.Source.Without(c.Marker.Commands), ad.Schedd())
	record.Job.Array = &array
	for i, mark := range record.Journal.Marks {
		record.Journal.Marks[i] = mark[:strings.IndexByte(mark, '.')+1]
	}
	return record, err
}
