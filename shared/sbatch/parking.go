package sbatch

import (
	"strconv"
	"strings"
	"time"
)

// A Mark is a job's DelayBoot, in minutes. Slurm does not record who put a hold on a job, so jobrace notes its own
// there: the owner may change that setting, and it means nothing to a job that does not start.
type Mark int

// The marks. Slurm prints no time longer than a year.
const (
	// OwnHold is added to the job's own DelayBoot for as long as its hold is jobrace's.
	OwnHold = Mark(300 * 24 * time.Hour / time.Minute)
	// Succeeded marks a placeholder that outlives its job.
	Succeeded = Mark(330 * 24 * time.Hour / time.Minute)
)

// ParseMark reads DelayBoot as Slurm prints it.
func ParseMark(delayBoot string) Mark {
	minutes, _ := Minutes(delayBoot)
	return Mark(minutes)
}

// OwnsHold reports whether the job's hold, if it has one, is jobrace's.
func (m Mark) OwnsHold() bool { return m >= OwnHold }

// WithOwnHold returns the mark of a job that jobrace is about to hold.
func (m Mark) WithOwnHold() Mark { return min(m+OwnHold, Succeeded-1) }

// Original returns the DelayBoot that the job had before it was marked.
func (m Mark) Original() Mark {
	if m == Succeeded {
		return 0
	}
	return m % OwnHold
}

// String returns the form that sbatch and scontrol take.
func (m Mark) String() string { return strconv.Itoa(int(m)) }

const remarkLead = "[jobrace: "

// WithRemark returns a placeholder's comment in the accounts: the user's own, and then the job's true result.
func WithRemark(comment, result string) string {
	comment = WithoutRemark(comment)
	if comment != "" {
		comment += " "
	}
	return comment + remarkLead + result + "]"
}

// WithoutRemark returns the user's own comment.
func WithoutRemark(comment string) string {
	start := strings.LastIndex(comment, remarkLead)
	if start < 0 || !strings.HasSuffix(comment, "]") {
		return comment
	}
	return strings.TrimSuffix(comment[:start], " ")
}
