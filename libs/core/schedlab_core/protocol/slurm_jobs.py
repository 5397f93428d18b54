"""The task columns that the scheduler `slurm` reads, and their values where they are absent.

A job's time limit is its estimate. Times are microseconds.
"""

from schedlab_core.records import NONE

JOB_COLUMNS: dict[str, str | int | bool] = {
    "user": "",
    "slurm_account": "default",
    "slurm_partition": "",  # one or more, joined by commas; blank for the default
    "slurm_qos": "",  # blank for its association's default
    "slurm_reservation": "",
    "slurm_nodes": "",  # the rows of those that it may use, as in `0-3,8`; blank: any; `-`: none
    # The numbers of the tasks that must end first, as in `3,4`. `s5` waits for a start, and
    # `s5+600` for 600 s after it. With `?` in place of commas, one of them is enough.
    "slurm_dependency": "",
    "slurm_begin": 0,  # it is not eligible before this
    "slurm_array": NONE,  # a number that the tasks of one array share
    "slurm_throttle": 0,  # how many of them may run at once; 0 for all
    "slurm_nice": 0,
    "slurm_exclusive": False,
    "slurm_no_requeue": False,
    "slurm_cpus_per_task": 1000,  # millicores: an uneven job's CPUs come in multiples of this
    "slurm_limited": True,  # if not, its time limit is its partition's
    "slurm_recorded": False,  # Slurm let it run as long as it did, so its own limit never stops it
    "slurm_age": 0,  # how long it had been eligible at time 0
    "slurm_running": False,  # it was running at time 0, and so starts then, whatever the limits
}
