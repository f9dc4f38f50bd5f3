# Functions for a scenario's setup and fix. They run in the pool's work folder, with CONDOR_CONFIG and POOL_DIR set.

# submit COUNT [NAME=VALUE]...: queue small sleeping jobs and print the first id.
submit() {
  condor_submit -terse executable=/bin/sleep arguments=3600 transfer_executable=false \
    request_memory=100 request_disk=1000 "${@:2}" -queue "$1" | awk 'NR == 1 { print $1 }'
}

# on HOST COMMAND...: run a command or one of these functions on another host of the pool.
on() { CONDOR_CONFIG=$POOL_DIR/$1/condor_config "${@:2}"; }

# await COMMAND...: repeat it until it succeeds.
await() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2; return 1; }
    sleep 0.5
  done
}

# jobs_are CONSTRAINT [COUNT], slots_are CONSTRAINT [COUNT]: at least so many match (default 1).
jobs_are() { (($(condor_q -allusers -constraint "$1" -af ProcId | wc -l) >= ${2-1})); }
slots_are() { (($(condor_status -constraint "$1" -af Name | wc -l) >= ${2-1})); }
busy() { slots_are 'Activity == "Busy"' "$1"; }

# job_is ID EXPRESSION
job_is() { [[ $(condor_q "$1" -af "$2") == true ]]; }

# rejected ID [REASON]. Only the start is compared, since 23.9 adds a trailing space.
rejected() { job_is "$1" "LastRejMatchReason isnt undefined" && [[ $(condor_q "$1" -af LastRejMatchReason) == "${2-}"* ]]; }

# await_cycles [COUNT]: so many whole negotiation cycles that begin after this call (default 2).
await_cycles() {
  local target=$(($(cycles Started) + ${1-2}))
  await cycles_reach "$target"
}
cycles() { grep -c -- "-- $1 Negotiation Cycle" "$POOL_DIR/log/NegotiatorLog" || true; }
cycles_reach() { (($(cycles Finished) >= $1)); }

# reconfigure LINE...: add to the configuration of every host, and tell the daemons to read it again.
reconfigure() {
  printf '%s\n' "$@" >>"$POOL_DIR/changes.d/60-changes"
  local config
  for config in "$POOL_DIR"/{,*/}condor_config; do
    [[ ! -f $config ]] || CONDOR_CONFIG=$config condor_reconfig >/dev/null
  done
}

# start_slurm: one node with partitions short and long, which stops with the pool.
start_slurm() { "$LAB/slurm.sh" start "$POOL_DIR/slurm" >/dev/null; }
export SLURM_CONF=$POOL_DIR/slurm/slurm.conf

# submit_for_routing [NAME=VALUE]...: one job, with output files, since the blahp complains about /dev/null.
submit_for_routing() { submit 1 'output=$(Cluster).out' 'error=$(Cluster).err' "$@"; }

# pause_negotiation: the negotiator answers queries, but its next cycle is ten minutes off.
pause_negotiation() {
  reconfigure 'NEGOTIATOR_INTERVAL = 600' 'NEGOTIATOR_CYCLE_DELAY = 600' 'NEGOTIATOR_MIN_INTERVAL = 600'
  sleep 4
}

# resume_negotiation [SECONDS between cycles]. This restarts it, and in its first cycle it knows no holder's quota.
resume_negotiation() {
  reconfigure "NEGOTIATOR_INTERVAL = ${1-2}" "NEGOTIATOR_CYCLE_DELAY = ${1-1}" 'NEGOTIATOR_MIN_INTERVAL = 1'
  condor_restart -daemon negotiator
}

# submit_stuck [NAME=VALUE]...: queue one job, give the negotiator its chance, and print the id.
submit_stuck() {
  local job
  job=$(submit 1 "$@")
  await submitter_advertised
  await_cycles 3
  echo "$job"
}
submitter_advertised() { [[ -n $(condor_status -submitters -constraint 'IdleJobs > 0' -af Name) ]]; }

# fill COUNT [NAME=VALUE]...: queue jobs, and wait until they all run and the negotiator has counted them.
fill() {
  local job
  job=$(submit "$@")
  await jobs_are "ClusterId == ${job%.*} && JobStatus == 2" "$1"
  await_cycles 3
}

# pid_of DAEMON, such as NEGOTIATOR
pid_of() { condor_who -log "$(condor_config_val LOG)" -quick | awk -v name="$1_PID" '$1 == name { print $3 }'; }
