package condor

import (
	"fmt"
	"slices"
	"strings"

	"jobrace/shared/job"
)

// A Class says what becomes of a command when a job goes to another cluster.
type Class int

// The classes.
const (
	// PoolOnly commands go to other pools, and keep the job off other schedulers.
	PoolOnly Class = iota
	// Advisory commands go to other pools, and other schedulers do without them.
	Advisory
	// Translated commands have a counterpart on other schedulers.
	Translated
	// Credential commands go nowhere. A cluster may have its own.
	Credential
	// HomeOnly commands name something of home's pool.
	HomeOnly
	// Unknown stands for a command that jobrace does not know, and is named by the attribute that
	// it made. It goes nowhere.
	Unknown
)

// A keyword is a submit command, and the attribute that condor_submit makes of it.
type keyword struct {
	name, attribute string
	class           Class
	// usual is the value that need not be stated.
	usual string
	// isText says that the attribute is a string, which the command gives without quotes.
	isText bool
}

var keywords = []keyword{
	{name: "request_cpus", attribute: "RequestCpus", class: Translated},
	{name: "request_memory", attribute: "RequestMemory", class: Translated},
	{name: "request_disk", attribute: "RequestDisk", class: Translated, usual: "DiskUsage"},
	{name: "request_gpus", attribute: "RequestGPUs", class: Translated, usual: "0"},
	{name: "require_gpus", attribute: "RequireGPUs"},
	{name: "gpus_minimum_capability", attribute: "GPUsMinCapability"},
	{name: "gpus_maximum_capability", attribute: "GPUsMaxCapability"},
	{name: "gpus_minimum_memory", attribute: "GPUsMinMemory"},
	{name: "gpus_minimum_runtime", attribute: "GPUsMinRuntime"},
	{name: "cuda_version", attribute: "CUDAVersion", isText: true},
	{name: "requirements", attribute: "JobraceRequirements", usual: "true"},
	{name: "stack_size", attribute: "StackSize", class: Translated},
	{name: "mount_under_scratch", attribute: "MountUnderScratch", isText: true},
	{name: "priority", attribute: "JobPrio", class: Advisory, usual: "0"},

	{name: "allowed_execute_duration", attribute: "AllowedExecuteDuration", class: Translated},
	{name: "allowed_job_duration", attribute: "AllowedJobDuration", class: Translated},
	{name: "max_retries", attribute: "JobMaxRetries", class: Translated},
	{name: "success_exit_code", attribute: "JobSuccessExitCode", class: Translated},
	{name: "retry_until", class: Translated},
	{name: "on_exit_remove", attribute: "OnExitRemove", usual: "true"},
	{name: "on_exit_hold", attribute: "OnExitHold", usual: "false"},
	{name: "on_exit_hold_reason", attribute: "OnExitHoldReason", class: Advisory},
	{name: "on_exit_hold_subcode", attribute: "OnExitHoldSubCode", class: Advisory},
	{name: "periodic_hold", attribute: "PeriodicHold", usual: "false"},
	{name: "periodic_hold_reason", attribute: "PeriodicHoldReason", class: Advisory},
	{name: "periodic_hold_subcode", attribute: "PeriodicHoldSubCode", class: Advisory},
	{name: "periodic_release", attribute: "PeriodicRelease", usual: "false"},
	{name: "periodic_remove", attribute: "PeriodicRemove", usual: "false"},
	{name: "periodic_vacate", attribute: "PeriodicVacate", usual: "false"},
	{name: "next_job_start_delay", attribute: "NextJobStartDelay", class: Advisory},
	{name: "kill_sig", attribute: "KillSig", usual: "SIGTERM", isText: true},
	{name: "remove_kill_sig", attribute: "RemoveKillSig", isText: true},
	{name: "hold_kill_sig", attribute: "HoldKillSig", isText: true},
	{name: "job_max_vacate_time", attribute: "JobMaxVacateTime", class: Advisory},
	{name: "want_graceful_removal", attribute: "WantGracefulRemoval", class: Advisory},
	{name: "checkpoint_exit_code", attribute: "SuccessCheckpointExitCode"},
	{name: "checkpoint_destination", attribute: "CheckpointDestination", isText: true},
	{name: "transfer_checkpoint_files", attribute: "TransferCheckpoint", isText: true},
	{name: "erase_output_and_error_on_restart", attribute: "EraseOutputAndErrorOnRestart", class: Advisory},

	{name: "executable", class: Translated},
	{name: "getenv", class: Advisory},
	{name: "should_transfer_files", class: Translated},
	{name: "transfer_executable", attribute: "TransferExecutable", class: Translated, usual: "true"},
	{name: "transfer_input_files", attribute: "TransferInput", class: Translated, isText: true},
	{name: "transfer_output_files", attribute: "TransferOutput", class: Translated, isText: true},
	{name: "transfer_output_remaps", attribute: "TransferOutputRemaps", class: Translated, isText: true},
	{
		name:      "when_to_transfer_output",
		attribute: "WhenToTransferOutput",
		class:     Translated,
		usual:     "ON_EXIT",
		isText:    true,
	},
	{name: "preserve_relative_paths", attribute: "PreserveRelativePaths", class: Translated, usual: "false"},
	{name: "output_destination", attribute: "OutputDestination", isText: true},
	{name: "output_directory", attribute: "OutputDirectory", isText: true},
	{name: "stream_output", attribute: "StreamOut", class: Advisory, usual: "false"},
	{name: "stream_error", attribute: "StreamErr", class: Advisory, usual: "false"},
	{name: "max_transfer_input_mb", attribute: "MaxTransferInputMB", class: Advisory},
	{name: "max_transfer_output_mb", attribute: "MaxTransferOutputMB", class: Advisory},
	{name: "encrypt_input_files", attribute: "EncryptInputFiles", class: Advisory, isText: true},
	{name: "encrypt_output_files", attribute: "EncryptOutputFiles", class: Advisory, isText: true},
	{name: "encrypt_execute_directory", attribute: "EncryptExecuteDirectory", usual: "false"},

	{name: "container_image", attribute: "ContainerImage", class: Translated, isText: true},
	{name: "transfer_container", attribute: "TransferContainer", class: Advisory, usual: "true"},
	{name: "container_target_dir", attribute: "ContainerTargetDir", isText: true},
	{name: "docker_image", attribute: "DockerImage", class: Translated, isText: true},
	{name: "docker_network_type", attribute: "DockerNetworkType", isText: true},
	{name: "docker_pull_policy", attribute: "DockerPullPolicy", class: Advisory, isText: true},
	{name: "docker_override_entrypoint", attribute: "DockerOverrideEntrypoint", class: Translated, usual: "false"},

	{name: "x509userproxy", attribute: "x509userproxy", class: Credential},
	{name: "use_oauth_services", attribute: "OAuthServicesNeeded", class: Credential},
	{name: "scitokens_file", attribute: "ScitokensFile", class: Credential},
	{name: "aws_access_key_id_file", attribute: "EC2AccessKeyId", class: Credential},
	{name: "docker_send_credentials", attribute: "DockerSendCredentials", class: Credential, usual: "false"},
	{name: "concurrency_limits", attribute: "ConcurrencyLimits", class: HomeOnly},
	{name: "want_io_proxy", attribute: "WantIOProxy", class: HomeOnly, usual: "false"},
	{name: "container_service_names", attribute: "ContainerServiceNames", class: HomeOnly},
}

// ClassOf returns the class of a job's option. That of a custom attribute or resource is PoolOnly.
func ClassOf(name string) Class {
	if i := slices.IndexFunc(keywords, func(k keyword) bool { return k.name == name }); i >= 0 {
		return keywords[i].class
	}
	if !IsCommand(name) {
		return Unknown
	}
	return PoolOnly
}

// RecentAttribute returns the attribute of a command that changes a job's result, and that an older pool may not
// know, or nothing.
func RecentAttribute(name string) string {
	i := slices.IndexFunc(keywords, func(k keyword) bool {
		return k.name == name && (k.class == PoolOnly && k.usual == "" || name == "docker_override_entrypoint")
	})
	if i < 0 {
		return ""
	}
	return keywords[i].attribute
}

// UnknownError says why an Unknown option keeps a job off a cluster.
func UnknownError(option job.Option) error {
	return fmt.Errorf("the job has %s = %s, from a submit command that jobrace does not know; "+
		"if it can do without that here, `drop: [+%[1]s]`", option.Name, option.Value)
}

// IsCommand reports whether a name under `drop` can mean an option of an HTCondor job.
func IsCommand(name string) bool {
	name = Canonical(name)
	return strings.HasPrefix(name, "+") || strings.HasPrefix(name, "request_") ||
		slices.ContainsFunc(keywords, func(k keyword) bool { return k.name == name })
}

// Drop returns the options that are not named. A custom attribute may be named without its +, and +* names them all.
func Drop(options job.Options, names []string) job.Options {
	return slices.DeleteFunc(slices.Clone(options), func(option job.Option) bool {
		return !isEssential(option.Name) && slices.ContainsFunc(names, func(name string) bool {
			return strings.EqualFold(Canonical(name), option.Name) || strings.EqualFold("+"+name, option.Name) ||
				strings.EqualFold(name, "+"+option.Name) && ClassOf(option.Name) == Unknown ||
				name == "+*" && option.Name[0] == '+'
		})
	})
}

func isEssential(name string) bool { return name == "executable" || name == "should_transfer_files" }

// ownAttributes are HTCondor's, or a site's accounts, and so never go along as custom attributes.
var ownAttributes = strings.Fields(`accountinggroup args arguments clusterid cmd currenthosts env envdelim
	environment err filesystemdomain globaljobid in isnoopjob iwd jobbatchid jobbatchname jobstatus jobuniverse
	keepclaimidle managed managedmanager maxhosts minhosts mytype otherjobremoverequirements out owner procid qdate
	rank requirements sendcredential servertime shouldtransferfiles submiteventnotes targettype transferplugins user
	userlog wantcontainer wantdocker`)

var ownPrefixes = strings.Fields(`_x_ acctgroup commoninput containeriscommon dag jobrace maxrequest nextrequest
	publicinputfiles request retryrequest skipifdataflow transformbody_ transformonevict`)

// bookkeeping is how the names begin of what else condor_submit and the schedd put in an ad.
var bookkeeping = strings.Fields(`autocluster bytes claimid committed completiondate condor containerimage coresize
	cumulative diskusage entered executablesize exit firstjob hold imagesize initialwait jobcurrent joblease
	jobnotif jobruncount jobstart jobsubmit last leavejob match memoryusage niceuser notify num origmax osuser
	publicclaim remote resident shadow start stream total transfer ulog userlog wantdockerimage wantftoncheckpoint
	wantsandboximage wantsif x509`)

func hasPrefix(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// isAccountedFor reports whether jobrace knows what to do with the attribute that has that lower-case name.
func isAccountedFor(name string) bool {
	known := slices.ContainsFunc(keywords, func(k keyword) bool { return strings.EqualFold(k.attribute, name) })
	return known || slices.Contains(ownAttributes, name) || hasPrefix(name, ownPrefixes)
}

// isUnexplained reports whether an attribute is not evidently HTCondor's or the federation file's.
func (s Source) isUnexplained(name string) bool {
	return !hasPrefix(name, bookkeeping) && !slices.Contains(s.added, name)
}

// isCustom reports whether an attribute is the user's own. A command that a site has added to condor_submit makes
// an attribute of its own name, and counts as one.
func (s Source) isCustom(name string) bool {
	_, isSet := s.macros[name]
	return !isAccountedFor(name) && (s.attributes[name] || (s.Partial || isSet) && s.isUnexplained(name))
}

// asksForMemory reports whether the description itself is seen to set request_memory.
func (s Source) asksForMemory() bool {
	return s.macros["request_memory"] != "" || s.macros["requestmemory"] != "" || s.attributes["requestmemory"]
}
