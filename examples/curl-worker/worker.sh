#!/usr/bin/env bash
# A worker in curl and jq. It needs STEPWARD_URL and STEPWARD_KEY.
# It sends no heartbeats, so a step must end within its lease of 30 seconds.
set -euo pipefail

worker_id="curl-$$-$RANDOM"

# Posts standard input. The key goes through a pipe, since a command line is visible to other users.
post() {
  curl --silent --show-error --fail-with-body --retry 10 --retry-connrefused \
    --header @<(printf 'Authorization: Bearer %s\n' "$STEPWARD_KEY") \
    --header 'Content-Type: application/json' \
    --data-binary @- "${STEPWARD_URL%/}/v1/api$1"
}

registration=$(jq -n --arg id "$worker_id" '{ worker_id: $id, definitions: [{
  id: "shout",
  body: {
    steps: [{ id: "upcase", kind: "task", input: "${input.text}" }],
    output: "${steps.upcase.output}"
  }
}] }' | post /workers/register)
echo 'serving shout'

for ((turn = 0; ; turn++)); do
  # `versions` keeps a newer version's steps from this code. `request_id` brings back a lease whose reply was lost.
  claim=$(jq --arg request "$worker_id-$turn" '{
    worker_id, request_id: $request, definitions: ["shout"], versions: { shout: [.registered[0].version] },
    max: 1, wait_ms: 30000
  }' <<<"$registration")
  lease=$(post /steps/claim <<<"$claim" | jq -c '.leases[0] // empty')
  [ -n "$lease" ] || continue
  route="/steps/$(jq -r .lease_id <<<"$lease")"

  if result=$(jq -c '{ output: (.input | ascii_upcase) }' <<<"$lease" 2>&1); then
    outcome=complete
  else
    outcome=fail
    result=$(jq -Rs '{ error: { class: "fatal", message: . } }' <<<"$result")
  fi
  # A 409 means that the run has ended or another worker has the step. Either way there is nothing left to do.
  post "$route/$outcome" <<<"$result" || true
  echo
done
