package mirror

import (
	"testing"
	"time"
)

func TestASlowListingIsNotTakenForASlowClock(t *testing.T) {
	asked := time.Unix(1e9, 0)
	for reading, want := range map[time.Duration]time.Duration{
		time.Second: 0, -time.Hour: -time.Hour, time.Hour: time.Hour,
	} {
		if lead := leadOf(asked.Add(reading), asked, asked.Add(time.Minute)); lead != want {
			t.Errorf("a reading of %s gives a lead of %s", reading, lead)
		}
	}
}
