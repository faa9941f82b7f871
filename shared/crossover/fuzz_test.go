package crossover

import (
	"strings"
	"testing"

	"jobrace/shared/job"
)

func FuzzAmounts(f *testing.F) {
	f.Add("request_disk", "2048")
	f.Add("+JobFlavour", `"workday"`)
	f.Fuzz(func(t *testing.T, name, value string) {
		options, _ := slurmOptions(job.Options{{Name: name, Value: value}})
		for _, option := range options {
			if strings.Trim(option.Value, "0123456789gpu:M") != "" {
				t.Errorf("%s = %s became %+v", name, value, option)
			}
		}
	})
}
