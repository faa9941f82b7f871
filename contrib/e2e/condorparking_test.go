//go:build testbed

package e2e

import (
	"strings"
	"testing"
)

// startRouter has a pool route each job with +Routed = true to itself, as a copy that needs no slot.
func (u *user) startRouter(site string) {
	u.reconfigurePool(site, `DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER
JOB_ROUTER_POLLING_PERIOD = 1
JOB_ROUTER_ROUTE_NAMES = Here
JOB_ROUTER_ROUTE_Here @=end
  UNIVERSE local
  REQUIREMENTS Routed =?= true
  SET Routed false
  SET MaxHosts 1
  SET Requirements true
@end`)
}

func TestCondorAJobRouterAndAPeerNeverBothRunAJob(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon)
	u.admin("busy", "delta", "epsilon")
	u.startRouter("delta")
	u.script(`id=$1; echo "$id $(hostname)" >>` + u.shared("ledger") + "\n" + u.awaitRelease())
	submit := func(name, lines string) string {
		return u.condorSubmit(racing+"arguments = "+name+"\n"+lines+"\nqueue\n") + ".0"
	}
	routed := submit("routed", "")
	u.awaitSibling(routed, "epsilon", "pending", "")
	u.run("condor_qedit " + routed + " Routed true")
	u.awaitRuns("routed", 1)

	leftOut := submit("left-out", "race_clusters = epsilon\n+Routed = true")
	parked := submit("parked", "")
	u.admin("free", "epsilon")
	u.awaitRuns("parked", 1)
	u.awaitRuns("left-out", 1)
	u.run("/usr/bin/condor_qedit " + parked + " Routed true")
	// The router has looked at all jobs again once it has taken this one.
	u.run("condor_submit executable=job.sh arguments=last MY.Routed=true -queue 1")
	u.awaitRuns("last", 1)
	u.awaitSibling(routed, "epsilon", "cancelled", "")
	u.release()
	for _, id := range []string{parked, leftOut} {
		u.awaitState(id, "completed")
	}
	u.awaitEmptyPools("delta", "epsilon")
	u.expectRuns("routed", "delta")
	u.expectRuns("parked", "epsilon")
	u.expectRuns("left-out", "epsilon")
}

func TestCondorNoSingleEditFreesAParkedJob(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon)
	u.admin("busy", "delta")
	u.script(u.awaitRelease())
	cluster := u.condorSubmit(racing + "queue 3\n")
	edits := []string{"MaxHosts 1", "Requirements true", "JobraceParked false"}
	ids := []string{cluster + ".0", cluster + ".1", cluster + ".2"}
	for _, id := range ids {
		u.awaitRuns(id, 1)
	}
	u.killAgent()
	for i, edit := range edits {
		u.run("/usr/bin/condor_qedit " + ids[i] + " " + edit + "; condor_qedit " + ids[i] + " JobPrio 5")
	}
	u.admin("free", "delta")
	// A later job of lower priority runs, so the schedd has passed over those.
	u.run("condor_submit executable=/bin/true log=later -queue 1")
	u.condorWait("later", ":")
	u.expect("/usr/bin/condor_q "+cluster+" -af JobStatus JobRunCount", strings.Repeat("1 undefined\n", len(ids)))
	u.release()
	for _, id := range ids {
		u.awaitState(id, "completed")
		u.expectRuns(id, "epsilon")
	}
	u.expectEqual("the ends", u.condorWait("log", ends), "0 value 0\n1 value 0\n2 value 0\n")
}

func TestCondorAJobThatIsEditedWhileItWaitsRunsAsEdited(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon)
	u.admin("busy", "delta", "epsilon")
	u.script(`echo $1 >out.${id#*.}`)
	cluster := u.condorSubmit(racing + "should_transfer_files = YES\narguments = old\n+Hours = 1\nqueue 3\n")
	u.awaitAd("epsilon", "-af JobStatus", "1\n1\n1")
	u.run("condor_qedit " + cluster + `.0 Args '"new"'; condor_qedit ` + cluster + ".1 Hours 2; " +
		"condor_prio -p 5 " + cluster + ".2")
	u.admin("free", "epsilon")
	u.awaitState(cluster+".2", "completed")
	for _, id := range []string{cluster + ".0", cluster + ".1"} {
		u.await("job "+id+" kept at home", func() bool {
			return strings.Contains(u.statuses(id)[0].on("epsilon").Reason, "condor_qedit")
		})
	}
	u.admin("free", "delta")
	u.expectEqual("the outputs", u.condorWait("log", "cat out.?"), "new\nold\nold\n")
	for proc, site := range map[string]string{".0": "delta", ".1": "delta", ".2": "epsilon"} {
		u.expectRuns(cluster+proc, site)
	}
}

func TestCondorAPoolWhoseSlotsForbidPluginsStaysOut(t *testing.T) {
	u := newPoolUser(t, "delta", deltaAndEpsilon)
	u.write("job.sub", racing+"should_transfer_files = YES\nqueue\n")
	advertise := func(value string) {
		u.await("slots that say "+value, func() bool {
			const ask = "condor_status -constraint PartitionableSlot -af HasDisableUserTransferPlugins"
			return u.on("epsilon", ask) == value+"\n"
		})
	}
	u.Cleanup(func() { advertise("undefined") })
	for _, c := range [][2]string{
		{"false", "epsilon would get"},
		{"2", "can ever match the gate"},
		{"true", "can ever match the gate"},
	} {
		u.reconfigurePool("epsilon",
			"HasDisableUserTransferPlugins = "+c[0]+"\nSTARTD_ATTRS = HasDisableUserTransferPlugins")
		advertise(c[0])
		u.expectExplanation("job.sub", c[1])
	}
}
