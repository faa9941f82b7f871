//go:build testbed

package e2e

import (
	"maps"
	"strings"
	"testing"
)

const (
	// findApptainer also finds its helpers for SIF images.
	findApptainer = "PATH=$PATH:/opt/share/apptainer/bin"
	labImage      = "delta:5000/lab:1"
	labSIF        = "/opt/share/lab.sif"
	inDocker      = "universe = docker\ndocker_image = " + labImage + "\n"
)

// buildImages makes a folder, a Docker image and a SIF image. All hold a shell, cat, sleep and an ENTRYPOINT.
// It also makes the image by which HTCondor learns that SIF images work, which Debian leaves out.
const buildImages = `set -e; [ ! -e ` + labSIF + ` ] || exit 0
mkdir -p /opt/share/lab; cd /opt/share/lab; mkdir -p tmp var/tmp proc dev sys etc app
chmod 755 .; chmod 1777 tmp var/tmp app
touch etc/{passwd,group}; echo inside >app/mark
cp -L --parents /bin/{sh,cat,sleep} $(ldd /bin/{sh,cat,sleep} | grep -o '/[^ :]*so[^ ]*' | sort -u) .
printf '%s\n' '#!/bin/sh' 'printf "[%s]" "$@"; echo; export ENTERED=yes; shift; exec "$@"' >app/enter
chmod +x app/enter
tar -c . | podman import -q -c 'ENTRYPOINT ["/app/enter", "a $word"]' -c 'CMD ["cat", "/app/mark"]' \
  -c 'ENV PATH=/bin' -c 'ENV HOME=/app' -c 'ENV FROM=image' -c 'ENV BOTH=image' -c 'WORKDIR /app' - ` + labImage + `
podman push -q ` + labImage + `; podman rmi ` + labImage + `
` + findApptainer + `
apptainer --silent build /opt/share/exit_37.sif /usr/libexec/condor/singularity_test_sandbox
apptainer --silent build --no-https ` + labSIF + ` docker://` + labImage

// equipPools gives them Docker, Apptainer and a pretend GPU until the test ends.
func (u *user) equipPools(sites ...string) {
	u.installFromCondaForge("/opt/share/apptainer", "apptainer=1.4.5")
	u.admin(append([]string{"docker"}, sites...)...)
	u.root("delta", buildImages)
	u.Cleanup(func() { u.restartSlots(sites, "undefined undefined") })
	for _, site := range sites {
		u.root(site, `printf '%s\n' '#!/bin/sh' "echo 'DetectedGPUs=\"GPU-aaaa1111\"'" `+
			`"echo 'GPU_aaaa1111=[Id=\"GPU-aaaa1111\"; DeviceName=\"NVIDIA A100\"; Capability=8.0; `+
			`GlobalMemoryMb=40000]'" | install -m 755 /dev/stdin /usr/local/sbin/gpus`)
		u.must(u.Do("#!/bin/sh\n"+findApptainer+` exec apptainer "$@"`, "root", site,
			"install -m 755 /dev/stdin /usr/local/sbin/condor-apptainer"))
		u.root(site, "cp /opt/share/exit_37.sif /usr/libexec/condor")
		u.reconfigurePool(site, `DOCKER = /usr/local/bin/condor-docker
DOCKER_PERFORM_TEST = false
SINGULARITY = /usr/local/sbin/condor-apptainer
SINGULARITY_RUN_TEST_BEFORE_JOB = false
MACHINE_RESOURCE_INVENTORY_GPUs = /usr/local/sbin/gpus
ENVIRONMENT_FOR_AssignedGPUs = CUDA_VISIBLE_DEVICES`)
	}
	u.restartSlots(sites, "1 true")
}

// restartSlots has pools look at their machines anew, and waits until they show that many GPUs, and HasDocker.
func (u *user) restartSlots(sites []string, want string) {
	for _, site := range sites {
		u.root(site, "condor_restart -fast -startd")
	}
	for _, site := range sites {
		u.await(site+"'s slots", func() bool {
			const show = "condor_status -constraint PartitionableSlot -af 'TotalGPUs > 0 ? TotalGPUs : undefined' " +
				"'HasDocker =?= true ? true : undefined'"
			return u.on(site, show+" | sort -u") == want+"\n"
		})
	}
}

// containerJobs submits each description, which starts with a name for its outputs and a colon.
func containerJobs(descriptions ...string) (commands string) {
	for _, description := range descriptions {
		name, lines, _ := strings.Cut(description, ": ")
		if !strings.Contains(lines, "\nqueue") {
			lines += "\nqueue"
		}
		commands += "condor_submit >/dev/null <<'END'\noutput = out." + name + "\nerror = err." + name +
			"\nshould_transfer_files = YES\n" + lines + "\nEND\n"
	}
	// HTCondor 23.9 takes an empty file of its own for one of the job's.
	return commands + "finish; [ -s docker_stderror ] || rm -f docker_stderror; cat out.* err.* results/*\n"
}

var containerFiles = map[string]string{
	"show.sh": `#!/bin/sh
echo "${ENTERED-no} $FROM $BOTH ${SLURM_JOB_ID-}${LOGNAME-}${PATH%%:/usr*} $OMP_NUM_THREADS $(cat /app/mark -)"
[ -z "$1" ] || { echo "$HOME" >/app/home; cat /app/home in >/tmp/made; cat /tmp/made >made; }
`,
	"gpu.sh":  "#!/bin/sh\ncase $CUDA_VISIBLE_DEVICES in *1111 | [01]) echo a GPU ;; esac\n",
	"data/in": "input\n", "fed": "fed\n", "results/.keep": "",
}

// These run alike on a pool and on Slurm.
const (
	aSweep = "a$(Process): " + inDocker + `executable = show.sh
arguments = "$(Process) '$(DOLLAR)HOME ""x""'"
environment = "BOTH='it''s \$(DOLLAR)own' PATH=/app:/bin"
input = fed
transfer_input_files = data/in
transfer_output_files = made
transfer_output_remaps = "made = results/$(Process)"
queue 2`
	sweepPrints = `[a $word][./show.sh][0][$HOME "x"]
yes image it's \$own /app:/bin 1 inside
[a $word][./show.sh][1][$HOME "x"]
yes image it's \$own /app:/bin 1 inside
`
	sweepMakes = "/app\ninput\n/app\ninput\n"
	aGPUJob    = "b: " + inDocker + "executable = gpu.sh\nrequest_gpus = 1"
	gpuPrints  = "[a $word][./gpu.sh]\na GPU\n"
	// The container universe uses Docker where it can.
	aDefaultCommand = "c: container_image = docker://" + labImage
	defaultPrints   = "[a $word][cat][/app/mark]\ninside\n"
	aSIFJob         = "d: container_image = images/lab.sif\nexecutable = show.sh\ninput = fed\nenvironment = BOTH=job"
	sifPrints       = "no image job /bin 1 inside\nfed\n"
	copyImages      = "mkdir images; cp -r /opt/share/lab " + labSIF + " images"
	aFolderJob      = "z: container_image = images/lab\nexecutable = /bin/sh\nenvironment = MARK=/app/mark\n" +
		`arguments = "-c '/bin/cat $MARK'"`
)

func TestTwinsOfContainers(t *testing.T) {
	withCheckpoints := map[string]string{"count.sh": `#!/bin/sh
n=0; [ ! -e count ] || read -r n <count
echo $((n + 1)) >count; echo "step $n"; [ $n = 1 ] || exit 85
`}
	maps.Copy(withCheckpoints, containerFiles)
	runTwins(t, map[string]twin{
		"on a pool": {
			sites: toPool, travels: 8, files: withCheckpoints, prepare: copyImages, unseen: []string{".apptainer"},
			arrange: func(u *user) { u.equipPools("delta", "epsilon") },
			commands: containerJobs(aSweep, aGPUJob+"\ngpus_minimum_capability = 7.5\ngpus_minimum_memory = 16G\n"+
				`require_gpus = regexp("A100", DeviceName)`, aDefaultCommand, aSIFJob, aFolderJob,
				"e: "+inDocker+"executable = count.sh\ncheckpoint_exit_code = 85\ntransfer_checkpoint_files = count",
				"f: container_image = file://"+labSIF+"\nexecutable = /bin/cat\narguments = /app/mark") + "cat count",
			want: sweepPrints + gpuPrints + defaultPrints + sifPrints +
				"[a $word][./count.sh]\nstep 0\n[a $word][./count.sh]\nstep 1\ninside\ninside\n" + sweepMakes + "2\n",
			check: checkWhatPoolsRefuse,
		},
		"on Slurm": {
			sites: toSlurm, travels: 9, files: containerFiles, prepare: copyImages, unseen: []string{".apptainer"},
			peerKeys: "container: apptainer exec --no-https, partitions: {'*': gpu}, " +
				"setup: '" + findApptainer + "'",
			arrange: func(u *user) {
				u.equipPools("delta")
				// The first pull fails, as one does at times beside others.
				u.wrap("gamma", "apptainer", `[[ $2 == test ]] && mkdir `+u.shared("pulled")+` 2>/dev/null && exit 255
exec /opt/share/apptainer/bin/apptainer "$@"`)
			},
			commands: containerJobs(aSweep, aGPUJob, aDefaultCommand, aSIFJob, aFolderJob,
				"e: "+inDocker+"docker_override_entrypoint = true\nexecutable = /bin/sh\nenvironment = HOME=.\n"+
					`arguments = "-c 'echo ${ENTERED-no} $HOME; exit 137'"`,
				"f: "+inDocker+"should_transfer_files = IF_NEEDED\n"+`arguments = "sh -c 'cat data/in >results/f'"`,
				"g: docker_image = "+labImage+"\nexecutable = /bin/cat\narguments = /app/mark"),
			want: sweepPrints + gpuPrints + defaultPrints + sifPrints + "no .\n" +
				"[a $word][sh][-c][cat data/in >results/f]\n[a $word][/bin/cat][/app/mark]\ninside\ninside\n" +
				sweepMakes + "input\n",
			check: checkWhatSlurmRefuses,
		},
	})
}

func checkWhatPoolsRefuse(u *user) {
	// Only home has this image, and the peer finds that out after it has won.
	u.root("delta", "podman pull -q "+labImage+"; podman tag "+labImage+" delta:5000/own:1")
	u.admin("busy", "delta")
	id := u.condorSubmit("race = true\nuniverse = docker\ndocker_image = delta:5000/own:1\n"+
		"should_transfer_files = YES\noutput = own.out\nqueue\n") + ".0"
	u.awaitSibling(id, "epsilon", "failed", "")
	u.admin("free", "delta")
	if s := u.awaitState(id, "completed"); s.Winner != "delta" || !strings.Contains(s.Reason, "own:1") {
		u.Errorf("%+v", s)
	}
	u.expect("cat own.out", defaultPrints)

	u.write("job.sub", "race = true\n"+inDocker+"queue\n")
	u.expectExplanation("job.sub", "epsilon stays out: at home the job's container sees its folder")
	u.write("job.sub", "race = true\nshould_transfer_files = YES\n"+inDocker+
		"request_gpus = 1\ngpus_minimum_memory = 80G\nqueue\n")
	u.expectExplanation("job.sub", "epsilon stays out: no slot there can ever match gpus_minimum_memory = 81920M")
	u.expectExplanation("--gres=gpu:a100:1 --wrap true", `require_gpus = regexp("a100", DeviceName, "i")`)
	u.expectExplanation("--gres=gpu:h100:1 --wrap true", "epsilon stays out: no slot there can ever match require_gpus")
}

func checkWhatSlurmRefuses(u *user) {
	id := u.condorSubmit("race = true\nuniverse = docker\ndocker_image = delta:5000/absent\nqueue\n") + ".0"
	u.awaitSibling(id, "gamma", "skipped", "the image does not start there")
	u.run("condor_rm " + id)
	for _, line := range []string{"checkpoint_exit_code = 85", "gpus_minimum_memory = 1024"} {
		u.write("job.sub", "race = true\nrequest_gpus = 1\n"+inDocker+line+"\nqueue\n")
		u.expectExplanation("job.sub", "gamma stays out: the job's "+line)
	}
}
