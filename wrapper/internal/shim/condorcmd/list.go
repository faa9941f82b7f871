package condorcmd

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/term"

	"jobrace/shared/condor"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/store"
)

func list(q Queue, args []string) int {
	won := q.won()
	l, err := readListing(args)
	if len(won) == 0 || err != nil {
		return q.Commands.Exec("condor_q", args)
	}
	// The real command would have fitted its lines to the terminal.
	if width, _, err := term.GetSize(int(os.Stdout.Fd())); err == nil && width > 0 && !l.isWide {
		l.layout = append([]string{fmt.Sprint("-wide:", width)}, l.layout...)
	}
	output, schedd, err := q.corrected(l, won)
	if err == nil {
		output, err = q.withScheddsLines(output, l, countRunning(won, schedd))
	}
	if err != nil {
		return q.giveUp("condor_q", args, err)
	}
	_, _ = os.Stdout.WriteString(output)
	return 0
}

// corrected returns the listing with each placeholder as its winner is, and the name of their schedd.
// It fails with errUncorrected if the schedd's answer has none.
func (q Queue) corrected(l listing, won map[string]store.PeerJob) (output, schedd string, err error) {
	answer, err := q.ads(l)
	if err != nil {
		return "", "", err
	}
	var ads strings.Builder
	for text := range strings.SplitSeq(strings.TrimSpace(answer), "\n\n") {
		ads.WriteString(text + "\n")
		for _, ad := range condor.ParseAds(text) {
			if in, found := won[ad.ID()]; found && in.Server == ad.Schedd() {
				ads.WriteString(runningAttributes(ad, in))
				schedd = in.Server
			}
		}
		ads.WriteString("\n")
	}
	if schedd == "" {
		return "", "", errUncorrected
	}
	output, err = q.query(append([]string{"-jobads:long", "-"}, l.layout...), strings.NewReader(ads.String()))
	return output, schedd, err
}

// ads asks again for as long as an attribute refers to one that it has not asked for.
func (q Queue) ads(l listing) (string, error) {
	for {
		answer, err := q.query(l.adQuery(), nil)
		if err != nil || l.attributes == nil {
			return answer, err
		}
		asked, before := map[string]bool{}, len(l.attributes)
		for _, name := range l.attributes {
			asked[strings.ToLower(name)] = true
		}
		for _, ad := range condor.ParseAds(answer) {
			for _, attribute := range ad {
				condor.ReplaceReferences(attribute.Expression, func(_, name string) string {
					key := strings.ToLower(name)
					if !asked[key] && !ad.Has(name) && !slices.Contains(keywords, key) {
						asked[key], l.attributes = true, append(l.attributes, name)
					}
					return name
				})
			}
		}
		if len(l.attributes) == before {
			return answer, nil
		}
	}
}

var keywords = []string{"true", "false", "undefined", "error", "is", "isnt"}

func runs(in store.PeerJob) bool { return !in.Started.IsZero() }

// runningAttributes returns lines that replace those of an idle placeholder. They never reach the schedd.
func runningAttributes(ad condor.Ad, in store.PeerJob) string {
	lines := "JobraceWinner = " + condor.Quote(in.Cluster) + "\n"
	if !runs(in) || ad.Int("JobStatus") != 1 {
		return lines
	}
	for _, name := range []string{"ShadowBday", "JobStartDate", "JobCurrentStartDate", "EnteredCurrentStatus"} {
		lines += fmt.Sprintln(name, "=", in.Started.Unix())
	}
	return lines + fmt.Sprintf("JobStatus = 2\nRemoteHost = %s\nNumJobStarts = %d\nTransferringOutput = %t\n",
		condor.Quote(in.Nodes), in.Restarts+1, in.State == race.Completing || !in.Ended.IsZero())
}

func countRunning(won map[string]store.PeerJob, schedd string) (n int) {
	for _, in := range won {
		if in.Server == schedd && runs(in) && in.Ended.IsZero() {
			n++
		}
	}
	return n
}

var (
	fileHeading   = regexp.MustCompile(`^\n*(-- Jobads: .*)`)
	scheddHeading = regexp.MustCompile(`(?m)^-- .*`)
	queryTotal    = regexp.MustCompile(`(?m)^(Total for query: .*?) *\n`)
	otherTotal    = regexp.MustCompile(`(?m)^(Total for .*, )(\d+) idle, (\d+) running(.*\n)`)
)

// withScheddsLines gives a listing what only the schedd knows: its own name, and the totals of jobs that were not
// listed. So many of those that it counts as idle are running.
func (q Queue) withScheddsLines(output string, l listing, running int) (string, error) {
	heading := fileHeading.FindStringSubmatch(output)
	if heading == nil {
		return output, nil
	}
	summary, err := q.query(slices.Concat(l.where, l.whose, []string{"-totals"}), nil)
	var totals string
	for _, total := range otherTotal.FindAllStringSubmatch(summary, -1) {
		idle, _ := strconv.Atoi(total[2])
		atHome, _ := strconv.Atoi(total[3])
		if moved := min(running, idle); !queryTotal.MatchString(total[0]) {
			totals += fmt.Sprintf("%s%d idle, %d running%s", total[1], idle-moved, atHome+moved, total[4])
		}
	}
	output = strings.Replace(output, heading[1], scheddHeading.FindString(summary), 1)
	return queryTotal.ReplaceAllStringFunc(output, func(line string) string {
		return strings.TrimRight(line, " \n") + " \n" + totals
	}), err
}
