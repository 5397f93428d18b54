"""The settings that are not modelled, by the manuals of slurm.conf, sacctmgr and scontrol."""

import re

_UNSET = r"|\(null\)|n/a|none|no|0+(\.0+)?|unlimited|infinite|-1|\w+/none"
_NO_LIMIT = r"|-1"
"""For sacctmgr's limits, 0 is a limit."""


class Others:
    """`listed` bear on scheduling, unless unset or at the value after `=`. `idle` never do.

    After `==` is the only harmless value, where 0 is not one.
    A name that is in neither is listed if it matches `unknown`.
    """

    def __init__(self, listed: str, idle: str, unknown: str = ".", unset: str = _UNSET) -> None:
        pairs = [item.partition("=") for item in listed.split()]
        self.names = [name for name, _, _ in pairs]
        self._harmless = {
            name.lower(): value[1:] if value.startswith("=") else f"{unset}|{value}"
            for name, _, value in pairs
        }
        self._idle, self._unknown, self._unset = set(idle.lower().split()), unknown, unset

    def knows(self, name: str) -> bool:
        return name.lower() in self._harmless or name.lower() in self._idle

    def matters(self, name: str, value: str) -> bool:
        name = "".join(name.lower().split())
        if name in self._idle or not (name in self._harmless or re.match(self._unknown, name)):
            return False
        return not re.fullmatch(self._harmless.get(name, self._unset), value, re.I)


CONFIG = Others(
    listed="""
        BurstBufferType CliFilterPlugins CompleteWait DependencyParameters=kill_invalid_depend
        Epilog EpilogSlurmctld FederationParameters=fed_display Include JobRequeue==1
        JobSubmitPlugins Licenses MCSPlugin NodeFeaturesPlugins OverTimeLimit PowerPlugin
        PriorityParameters PrioritySiteFactorPlugin PriorityUsageResetPeriod Prolog
        PrologSlurmctld RequeueExit RequeueExitHold ResvOverRun SuspendTime
        TopologyPlugin=topology/(default|flat) TopologyParam DownNodes
    """,
    # What fills in a job's request is in the record already.
    idle="""
        SlurmctldHost ControlMachine SchedulerTimeSlice SchedulerPort SchedulerRootFilter
        PrioritySiteFactorParameters EnforcePartLimits DefMemPerCPU DefMemPerNode DefMemPerGPU
        DefCpuPerGPU MaxMemPerCPU MaxMemPerNode MaxArraySize MaxJobCount GresTypes
        PrEpParameters AccountingStorageType AccountingStorageTRES AccountingStorageHost
        AccountingStoragePort AccountingStorageUser AccountingStorageLoc SLURM_VERSION
    """,
    unknown="priority|preempt|sched|select|fairshare|topology",
)

PARAMETERS = Others(
    listed="""
        allow_zero_lic bb_array_stage_cnt bf_allow_magnetic_slot bf_busy_nodes bf_continue
        bf_hetjob_immediate bf_hetjob_prio bf_licenses bf_max_time bf_node_space_size
        bf_one_resv_per_job bf_running_job_reserve bf_topopt_enable bf_topopt_iterations
        bf_window_linear bf_yield_interval bf_yield_rpc_cnt bf_yield_sleep build_queue_timeout
        correspond_after_task_cnt defer_batch delay_boot enable_user_top max_rpc_cnt
        max_sched_time max_switch_wait min_exempt_priority pack_serial_at_end reclaim_licenses
        reduce_completing_frag sched_min_interval suspend_grace_time time_min_as_soft_limit
    """,
    idle="""
        disable_job_shrink disable_hetjob_steps enable_hetjob_steps enable_job_state_cache
        extra_constraints Ignore_NUMA ignore_constraint_validation ignore_prefer_validation
        kill_invalid_depend max_array_tasks max_depend_depth max_script_size max_submit_line_size
        no_backup_scheduling no_env_cache nohold_on_prolog_fail requeue_on_resume_failure
        requeue_setup_env_fail salloc_wait_nodes sbatch_wait_nodes send_user_signal
        spec_cores_first step_retry_count step_retry_time whole_hetjob
    """,
)

PARTITION = Others(
    listed="""
        AllowGroups=all Alternate ExclusiveUser ExclusiveTopo MaxCPUsPerNode MaxCPUsPerSocket
        OverTimeLimit ReqResv RootOnly SelectTypeParameters State=up SuspendTime=global Topology
    """,
    idle="""
        AllocNodes CpuBind DefCpuPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode DisableRootJobs
        Hidden JobDefaults MaxMemPerCPU MaxMemPerNode NodeIndices NodeSets PowerDownOnIdle
        ResumeTimeout SuspendTimeout TotalCPUs TotalNodes TRES
    """,
)

_LIMITS = """
    GrpJobsAccrue GrpSubmit GrpSubmitJobs GrpTRESMins GrpCPUMins GrpWall MaxTRESMins
    MaxTRESMinsPerJob MaxCPUMins MaxCPUMinsPerJob MaxJobsAccrue MaxSubmit MaxSubmitJobs
    MinPrioThres MinPrioThresh MinPrioThreshold
"""

QOS = Others(
    listed=f"""
        {_LIMITS} LimitFactor=1(\\.0*)? MaxJobsAccruePA MaxJobsAccruePU MaxJobsAccruePerAccount
        MaxJobsAccruePerUser MaxSubmitPA MaxSubmitPU MaxSubmitJobsPA MaxSubmitJobsPU
        MaxSubmitJobsPerAccount MaxSubmitJobsPerUser MaxTRESRunMinsPA MaxTRESRunMinsPU
        MaxTRESRunMinsPerAccount MaxTRESRunMinsPerUser MinCPUs MinTRES MinTRESPerJob
        UsageThres=0(\\.0*)? UsageThreshold=0(\\.0*)?
    """,
    idle="Descr Description ID",
    unset=_NO_LIMIT,
)

ASSOCIATION = Others(
    listed=f"{_LIMITS} MaxTRESRunMins",
    idle="""
        Admin AdminLevel Comment Coordinators DefAcct DefaultAccount DefWCKey Descr Flags ID LFT
        Lineage Org ParID ParentID QOS_RAW QosRaw RGT
    """,
    unset=_NO_LIMIT,
)

SHARE = Others(
    listed="",
    idle="""
        NormShares NormUsage EffectvUsage FairShare LevelFS GrpTRESMins GrpTRESRaw TRESRunMins ID
    """,
    unknown="$",
)

RESERVATION = Others(
    listed="BurstBuffer CoreIDs Licenses MaxStartDelay Watts",
    idle="""
        Accounts AllowedPartition Comment CoreCnt Features Groups NodeCnt NodeName QOS State TRES
        Users
    """,
)
