package condor

import (
	"cmp"
	"fmt"
	"strings"
)

// The attributes that a Marker adds to the jobs that ask for a race.
const (
	TokenAttribute    = "JobraceId"
	RaceAttribute     = "JobraceRace"
	ClustersAttribute = "JobraceClusters"
	SendAttribute     = "JobraceSend"
	FetchAttribute    = "JobraceFetch"
	RetryAttribute    = "JobraceRetry"
	GetenvAttribute   = "JobraceGetenv"
	// SubmitTimeAttribute is the same for all jobs of a cluster, whereas one that is made late has a QDate of its own.
	SubmitTimeAttribute = "JobraceSubmitted"
)

// SubmitTime returns what tells a job from a later one with its id.
func SubmitTime(ad Ad) int64 { return cmp.Or(ad.Int(SubmitTimeAttribute), ad.Int("QDate")) }

// Listed returns the values of a job's race_send and race_fetch.
func Listed(ad Ad) [2]string { return [2]string{ad.Text(SendAttribute), ad.Text(FetchAttribute)} }

// The values of the attribute Managed with which a job router may take a job, and may not.
const (
	Routable   = "Schedd"
	Unroutable = "ScheddDone"
)

// The words with which a Marker's lines stop a submission. Each is followed by the value of race_clusters.
const (
	UnknownCluster = "jobrace-unknown-cluster:"
	NeedsHome      = "jobrace-needs-home:"
)

// A Marker has condor_submit tag the jobs of a description that says race = true, and leave all others as they are.
type Marker struct {
	Token string
	// Submitted is the time, in seconds since 1970.
	Submitted int64
	// Clusters are all that may be named. Chosen stands in for race_clusters if that is not set.
	Clusters, Chosen []string
	// Home is the cluster that gets the jobs. If it is not chosen, they are submitted parked.
	Home string
	// Commands are added to the jobs that race.
	Commands []string
	// Late says that jobs which are materialized late can race too.
	Late bool
}

// Append returns the value for the last -append option.
//
// condor_submit reads it before each queue statement, when that statement's variables are not yet known, and
// expands the attributes later, for each job. So the attributes, not the conditions, say which jobs race.
// $F() takes the quotes off a value.
func (m Marker) Append() string {
	names := strings.ReplaceAll(strings.Join(m.Clusters, "|"), ".", "[.]")
	return fmt.Sprintf(`if defined race
  jobrace_asked = true
  if $(race)
  elif defined $(race)
    jobrace_asked = false
  endif
  if $(jobrace_asked)
    if defined race_clusters
      jobrace_clusters = $F(race_clusters)
    else
      jobrace_clusters = %[1]s
    endif
    jobrace_known = regexp("^[ ,]*((%[2]s)([ ,]+|$))*$", "$(jobrace_clusters)")
    if ! $INT(jobrace_known)
      error : %[3]s $(jobrace_clusters)
    endif
    jobrace_hosts = regexp("^(f|false|no|0|)$", "$(race)", "i") || `+
		`size("$(jobrace_clusters)") == 0 || stringListMember("%[4]s", "$(jobrace_clusters)")
    jobrace_able = regexp("^(vanilla|docker|container|5)$", "$(universe:vanilla)", "i") && `+
		`(%[8]t || "$(max_materialize)$(max_idle)$(materialize_max_idle)" == "")
    if $INT(jobrace_able)
      %[5]s
      MY.JobraceRace = "$(race)"
      MY.JobraceClusters = "$(jobrace_clusters)"
      jobrace_host_count = $INT(jobrace_hosts)
      MY.MaxHosts = $(jobrace_host_count)
      MY.Managed = "$CHOICE(jobrace_host_count, %[9]s, %[10]s)"
      %[6]s
    elif ! $INT(jobrace_hosts)
      error : %[7]s $(jobrace_clusters)
    endif
  endif
endif`, strings.Join(m.Chosen, ","), names, UnknownCluster, m.Home, m.TagAll(), strings.Join(m.Commands, "\n      "),
		NeedsHome, m.Late, Unroutable, Routable)
}

// TagAll returns the lines that tag any job, and tell what the ad would not:
// the description's own getenv, requirements and commands for jobrace. $F() of a name that is not set is that name.
func (m Marker) TagAll() string {
	return `MY.JobraceId = "` + m.Token + `"
MY.JobraceSubmitted = ` + fmt.Sprint(m.Submitted) + `
MY.JobraceGetenv = "$(getenv)"
jobrace_send = $(race_send)
jobrace_fetch = $(race_fetch)
MY.JobraceSend = "$F(jobrace_send)"
MY.JobraceFetch = "$F(jobrace_fetch)"
MY.JobraceRetry = "$(race_retry)"
MY.JobraceRequirements = $(requirements:true)`
}

// Constraint selects the tagged jobs, and not the copies that a job router has made of them.
func (m Marker) Constraint() string {
	return TokenAttribute + " =?= " + Quote(m.Token) + " && RoutedFromJobId =?= undefined"
}
