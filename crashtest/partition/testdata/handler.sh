#!/bin/bash
# A job that is hard to stop: it ignores SIGTERM, and does its work in a session of its own.
# It notes the time in runs/JOB.ATTEMPT for as long as it lives, which is as many turns as
# its payload says, or until the file "finish" exists.
trap '' TERM
read -r turns
echo begun >&2
setsid bash -c '
	for ((turn = 0; turn < $1; turn++)); do
		echo "$EPOCHREALTIME" >>"runs/$STINT_JOB_ID.$STINT_ATTEMPT"
		[ -e finish ] && break
		sleep 0.1
	done' - "$turns" &
wait
echo ended >&2
