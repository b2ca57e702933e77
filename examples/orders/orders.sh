#!/bin/sh
# Prints 50 orders a second, one to a line, until stopped or for $ROUNDS seconds.
# One in each 50 has a quantity of 0, which the table refuses.
set -eu

round=0
while [ "$round" != "${ROUNDS:-}" ]; do
	# Ids follow the clock, so that a restart does not repeat them.
	first=$(($(date +%s) * 100))
	now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
	for n in $(seq 0 49); do
		id=$((first + n))
		printf '{"id":%d,"user_id":%d,"status":"paid","amount":%d.%02d,"qty":%d,"created_at":"%s"}\n' \
			"$id" $((id % 9973)) $((id % 499)) $((id % 97)) "$n" "$now"
	done
	round=$((round + 1))
	sleep 1
done
