package main

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"jobrace/shared/backend"
	"jobrace/shared/backend/kit"
	"jobrace/shared/job"
	"jobrace/shared/sbatch"
)

const siteLife = 10 * time.Minute

// settings are those of slurm.conf or of one partition, by their names in lower case.
type settings map[string]string

// A site is how a cluster is set up: its partitions, and what else bears on a translation.
type site struct {
	config           settings
	partitions       []string
	defaultPartition string
	// byPartition holds all of their settings, and template those that slurm.conf gives the ones that follow.
	byPartition map[string]settings
	template    settings
	// largestNodes holds the megabytes of each partition's largest node, if the site shows its nodes.
	largestNodes map[string]int
	// declaresDisk says that some node has a TmpDisk.
	declaresDisk bool
	// member is the cluster's name if it belongs to a federation of Slurm's own.
	member string
	// These are read only where the accounts' limits are enforced. qosWalls holds each QOS's MaxWall.
	associations   []association
	defaultAccount string
	qosWalls       map[string]string
	// preferences is the text of the user's defaults file, if the site has Slurm's commands read it.
	preferences string
}

type association struct{ account, partition, maxWall, qos string }

// readConfig sets $config and $cluster, and defines commands for the scripts that follow it. A site that does not show
// its partitions still names them in slurm.conf, which each of Slurm's commands reads as the user.
const readConfig = `config=$(scontrol show config) || exit
cluster=$(sed -n 's/^ClusterName *= *//p' <<<"$config")
show() { timeout 8 sacctmgr --noheader --parsable2 show "${@:2}" | sed "s/^/$1|/"; }
hides() { grep -Eq "^PrivateData.*($1)" <<<"$config"; }
partitions() {
  scontrol "$@" --oneliner show partition && return
  hides partitions || return
  local conf=$(sed -n 's/^SLURM_CONF *= *//p' <<<"$config") included
  [[ -r $conf ]] && cd "${conf%/*}" || return 0
  mapfile -t included < <(sed -n 's/^\s*include\s\+//Ip' "$conf")
  sed -e ':a' -e '/\\$/{N;s/\\\n//;ba}' -e 's/#.*//' -e '/^\s*PartitionName=/I!d' "$conf" "${included[@]}"
  return 0
}
`

// siteScript tags each line with what it tells.
const siteScript = "set -o pipefail\n" + readConfig + `sed 's/^/config|/' <<<"$config"
partitions --all | sed 's/^/partition|/' || exit
sinfo --all --noheader --exact --format='nodes|%R|%d|%m' || hides 'nodes|partitions' || exit
scontrol show federation | sed -n 's/^Self: */member|/p'
grep -q '^CliFilterPlugins.*` + sbatch.DefaultsPlugin + `' <<<"$config" &&
  grep '' ~/` + sbatch.DefaultsFile + ` | sed 's/^/preference|/'
grep -q '^AccountingStorageEnforce.*limits' <<<"$config" || exit 0
show association associations "user=$(id -un)" "cluster=$cluster" format=Account,Partition,MaxWall,DefaultQOS,QOS
show default user "$(id -un)" "cluster=$cluster" format=DefaultAccount
show qos qos format=Name,MaxWall
:`

func parseSite(answer string) site {
	here := site{
		config: settings{}, byPartition: map[string]settings{}, largestNodes: map[string]int{}, qosWalls: settings{},
	}
	for line := range strings.Lines(answer) {
		tag, rest, _ := strings.Cut(strings.TrimSpace(line), "|")
		f := append(strings.Split(rest, "|"), "", "", "", "")
		switch tag {
		case "config":
			name, value, _ := strings.Cut(rest, "=")
			key := strings.ToLower(strings.TrimSpace(name))
			here.config[key] = strings.TrimPrefix(strings.TrimSpace(value), "(null)")
		case "partition":
			here.addPartition(rest)
		case "nodes":
			here.declaresDisk = here.declaresDisk || f[1] != "0"
			here.largestNodes[f[0]] = max(here.largestNodes[f[0]], int(number(f[2])))
		case "member":
			here.member, _, _ = strings.Cut(rest, ":")
		case "preference":
			here.preferences += rest + "\n"
		case "association":
			// With no default QOS, a job gets the only one allowed, or else normal.
			if strings.Contains(f[4], ",") {
				f[4] = "normal"
			}
			here.associations = append(here.associations, association{f[0], f[1], f[2], cmp.Or(f[3], f[4])})
		case "default":
			here.defaultAccount = f[0]
		case "qos":
			here.qosWalls[f[0]] = f[1]
		}
	}
	return here
}

// addPartition reads a line of scontrol show partition, or of slurm.conf.
func (s *site) addPartition(line string) {
	own := settings{}
	maps.Copy(own, s.template)
	for _, field := range strings.Fields(line) {
		name, value, _ := strings.Cut(field, "=")
		own[strings.ToLower(name)] = strings.Trim(value, `"`)
	}
	name := own["partitionname"]
	if strings.EqualFold(name, "DEFAULT") {
		s.template = own
		return
	}
	if name == "" || slices.Contains(s.partitions, name) {
		return
	}
	s.partitions, s.byPartition[name] = append(s.partitions, name), own
	if strings.EqualFold(own["default"], "YES") {
		s.defaultPartition = name
	}
}

// maxTime returns a partition's time limit as Slurm prints it.
func (s site) maxTime(partition string) string { return s.byPartition[partition]["maxtime"] }

// hidesPartitions reports whether nothing could be learnt of them.
func (s site) hidesPartitions() bool {
	return s.partitions == nil && strings.Contains(s.config["privatedata"], "partitions")
}

// partitionsOf returns those in which a job with these options may run.
func (s site) partitionsOf(options job.Options) []string {
	return strings.Split(cmp.Or(options.Value("partition"), s.defaultPartition), ",")
}

// maxWall returns the minutes that the accounts allow such a job in a partition. As in Slurm, the first limit that is
// set counts: that of the partition's QOS, of the job's, or of the association.
func (s site) maxWall(options job.Options, partition string) int {
	account := cmp.Or(options.Value("account"), s.defaultAccount)
	var own association
	for _, a := range s.associations {
		fits := a.partition == partition || a.partition == "" && own.account == ""
		if fits && strings.EqualFold(a.account, account) {
			own = a
		}
	}
	qos := strings.ToLower(cmp.Or(options.Value("qos"), own.qos))
	wall := cmp.Or(s.qosWalls[s.byPartition[partition]["qos"]], s.qosWalls[qos], own.maxWall)
	return minutesOf(wall)
}

// A siteCache spares the controller some queries for each job. Losing it costs only those.
type siteCache struct{ kit.Memo[site] }

func (c *siteCache) get(ctx context.Context, cluster backend.Cluster) (site, error) {
	return c.Get(clusterKey(cluster), func() (site, time.Duration, error) {
		answer, err := tools.Output(ctx, cluster, siteScript)
		return parseSite(answer), siteLife, err
	})
}
