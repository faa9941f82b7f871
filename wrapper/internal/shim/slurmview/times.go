package slurmview

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"jobrace/shared/split"
	"jobrace/wrapper/internal/store"
)

// clock writes a duration as sacct and scontrol do.
func clock(d time.Duration) string {
	s := int64(d.Seconds())
	if s >= 86400 {
		return fmt.Sprintf("%d-%02d:%02d:%02d", s/86400, s/3600%24, s/60%60, s%60)
	}
	return fmt.Sprintf("%02d:%02d:%02d", s/3600, s/60%60, s%60)
}

// shortClock writes a duration as squeue does.
func shortClock(d time.Duration) string {
	text := clock(d)
	if d < time.Hour {
		text = text[len("00:"):]
	}
	return strings.TrimPrefix(text, "0")
}

// parseClock reads what clock and shortClock write.
func parseClock(text string) (time.Duration, bool) {
	var total time.Duration
	parts := split.At(text, ":-")
	units := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second}
	if len(parts) < 2 || len(parts) > len(units) {
		return 0, false
	}
	for i, part := range parts {
		n, err := strconv.Atoi(part)
		if err != nil {
			return 0, false
		}
		total += time.Duration(n) * units[len(units)-len(parts)+i]
	}
	return total, true
}

// expectedEnd is when a job ended, or when its time limit will end it.
func expectedEnd(in store.PeerJob, limit string) time.Time {
	if allowed, limited := parseClock(limit); limited && in.Ended.IsZero() && !in.Started.IsZero() {
		return in.Started.Add(allowed)
	}
	return in.Ended
}

const standardTime = "2006-01-02T15:04:05"

// timestamp writes a time as SLURM_TIME_FORMAT asks, or unknown for the zero time.
func (v View) timestamp(t time.Time, unknown string) string {
	if t.IsZero() {
		return unknown
	}
	t = t.Local()
	format := os.Getenv("SLURM_TIME_FORMAT")
	if format == "relative" {
		return t.Format(relativeLayout(t, v.Now))
	}
	if !strings.Contains(format, "%") {
		return t.Format(standardTime)
	}
	return strftime.Format(format, t)
}

func relativeLayout(t, now time.Time) string {
	switch days := int(midnight(t).Sub(midnight(now)).Round(24*time.Hour).Hours() / 24); {
	case t.Year() != now.Year():
		return "2 Jan 2006"
	case days == 0:
		return "15:04:05"
	case days == -1:
		return "Ystday 15:04"
	case days == 1:
		return "Tomorr 15:04"
	case days > 1 && days <= 6:
		return "Mon 15:04"
	}
	return "2 Jan 15:04"
}

func midnight(t time.Time) time.Time {
	year, month, day := t.Local().Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.Local)
}

// parseTime reads the forms of time that sacct takes.
func parseTime(text string, now time.Time) (time.Time, bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	named := map[string]time.Duration{
		"today":     0,
		"midnight":  0,
		"noon":      12 * time.Hour,
		"yesterday": -24 * time.Hour,
		"tomorrow":  24 * time.Hour,
	}
	if offset, found := named[text]; found {
		return midnight(now).Add(offset), true
	}
	if offset, found := strings.CutPrefix(text, "now"); found {
		digits := strings.TrimRight(offset, "abcdefghijklmnopqrstuvwxyz")
		n, _ := strconv.Atoi(digits)
		units := map[byte]time.Duration{
			's': time.Second,
			'm': time.Minute,
			'h': time.Hour,
			'd': 24 * time.Hour,
			'w': 7 * 24 * time.Hour,
		}
		return now.Add(time.Duration(n) * units[(offset[len(digits):] + "s")[0]]), true
	}
	year := strconv.Itoa(now.Year())
	for _, date := range [][2]string{
		{"2006-01-02", ""}, {"010206", ""}, {"1/2/06", ""}, {"1.2.06", ""},
		{"2006 0102", year + " "}, {"2006 1/2", year + " "}, {"2006 1.2", year + " "},
		{"2006-01-02", now.Format("2006-01-02") + "t"},
	} {
		for _, hour := range []string{"", "t15:04:05", "t15:04", "-15:04:05", "-15:04"} {
			if t, err := time.ParseInLocation(date[0]+hour, date[1]+text, time.Local); err == nil {
				return t, true
			}
		}
	}
	return time.Time{}, false
}
