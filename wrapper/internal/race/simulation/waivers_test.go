package simulation

import (
	"math"
	"testing"
)

// A waiver is a case in which the design promises less. It is used, and counted, only when a check would fail.
// docs/faults.md lists them.
type waiver int

const (
	straggler waiver = iota
	unrecordedSibling
	claimedFolderGone
	waitCutShort
	endUnknown
	shutOut
	rebuiltWrongly
	arrayStateLost
	taskRaceLeft
	lateThrottle
	throttleLost
	stayCutShort
	cancelledUnseen
	placeholderCancelled
	dependentMisjudged
	dependentTooLate
	callPurged
	folderLeft
	waiverKinds
)

// The ceilings are in histories for each million:
// about half as much again as was measured, and more for the rarest.
var waivers = [waiverKinds]struct {
	name    string
	ceiling float64
}{
	straggler:            {"sibling accepted after the last search", 24_000},
	unrecordedSibling:    {"sibling whose record was lost", 4500},
	claimedFolderGone:    {"failed because the claimed folder was gone", 10_000},
	waitCutShort:         {"wait for a link cut short", 60},
	endUnknown:           {"cancel and dead node not told apart", 20},
	shutOut:              {"failed because every chosen peer refused", 13_000},
	rebuiltWrongly:       {"ended job misjudged after losing its state", 2000},
	arrayStateLost:       {"array misjudged after losing its state", 250},
	taskRaceLeft:         {"task's race left after its array lost its state", 250},
	lateThrottle:         {"throttle exceeded after a late change", 20},
	throttleLost:         {"throttle exceeded after a lost state", 20},
	stayCutShort:         {"placeholder's stay cut short", 2800},
	cancelledUnseen:      {"files left on a remote home after an early cancel", 430},
	placeholderCancelled: {"dependent judged by a placeholder that the user cancelled", 4700},
	dependentMisjudged:   {"dependent judged by a waived outcome", 500},
	dependentTooLate:     {"dependent came past the shim after the placeholder", 9000},
	callPurged:           {"call lost with a purged folder", 1000},
	folderLeft:           {"folder left", 140_000},
}

func (w *world) waive(kind waiver) {
	w.tell("WAIVED: %s", waivers[kind].name)
	w.tally.waived[kind] = 1
}

// mostAllowed leaves room for three standard deviations, which matters in a short run.
func mostAllowed(ceiling float64, histories int64) int {
	expected := ceiling * float64(histories) / 1e6
	return int(math.Ceil(expected + 3*math.Sqrt(expected)))
}

func checkCeilings(t *testing.T, sum *tally, histories int64) {
	for kind, n := range sum.waived {
		waiver := waivers[kind]
		t.Logf("%9d  histories needed a waiver: %s", n, waiver.name)
		if most := mostAllowed(waiver.ceiling, histories); n > most {
			t.Errorf("%d histories needed the waiver %q, whose ceiling is %d", n, waiver.name, most)
		}
	}
}
