#!/bin/bash
# store.sh KIND: every command, on the real store in IDEM_TEST_URL.
# shellcheck source=tests/ctl/common.sh
source "$(dirname "$0")/common.sh"
export IDEM_STORE=$IDEM_TEST_URL
day=86400000 hour=3600000

order=(--command orders.place --scope -42 --key-hex AB00-cd01 --key)

# A result, by its parts and by its id
seed IDEM_OK place 'café: 1' ok
ctl 0 list --json
json '. == []'
ctl 0 show "${order[@]}" 'café: 1'
prints '^state +done$'
prints '^expires in +(2d 23h|3d 0h)$'
prints '^result +\{"order":"café: 1","total":18446744073709551615\}$'
IDEM_STORE=memory: ctl 0 --json "${order[@]}" 'café: 1' "$IDEM_TEST_URL" show
json ".name == \"orders.place\" and .attempt == 1 and .outcome == \"ok\" and
      .expires_in_ms > 2 * $day and .expires_in_ms <= 3 * $day"
id=$(jq -r .id "$scratch/out")
ctl 0 show --id "${id^^}"$'\r' --json
json '.result.order == "café: 1" and (has("name") | not)'

# Near misses
ctl 1 show "${order[@]}" hunter2 --json
json '.state == "none"'
ctl 1 show "${order[@]}" $'café: 1\r'
says 'line end'
ctl 1 forget "${order[@]}" 'café: 1' --namespace other
says 'check the stored name'

# A rejection, in a namespace
seed IDEM_ERR_REJECTED place 'café: 1' reject other
ctl 0 show "${order[@]}" 'café: 1' --namespace other --json
json '.outcome == "rejected" and .code == -402 and .message == "no \"credit\"\u001b[2J"'

# Unfinished records
seed IDEM_ERR_ABANDONED place doubtful abandon
seed '' place running crash
seed '' fill lapsed 1500 $'odd\e]0;name\a'
ctl 0 show "${order[@]}" running --json
json ".state == \"pending\" and .lease_left_ms > 0 and .lease_left_ms <= $hour and .age_ms < $hour"
running=$(jq -r .id "$scratch/out")
ctl 0 list --json
json 'length == 1502 and (map(.id) | unique | length) == 1502 and
      map(.age_ms) == (map(.age_ms) | sort | reverse)'
ctl 0 list --pending
prints "^$running  pending +1 +[0-9.]+.* orders.place$"
(($(wc -l <"$scratch/out") == 2)) || fail "more than the pending record is listed"
ctl 0 list --abandoned
prints 'abandoned .* odd\\u001b\]0;name\\u0007$'
ctl 0 list --abandoned --command orders.place --json
json 'length == 1 and .[0].state == "abandoned" and .[0].attempt == 1'

# Forgetting
ctl 0 forget --id "$(jq -r '.[0].id' "$scratch/out")" --json
json .forgotten
seed IDEM_OK place doubtful ok
ctl 4 forget --id "$running" --json
json '.forgotten == false'
says --force
seed IDEM_ERR_IN_PROGRESS place running ok
ctl 0 forget "${order[@]}" running --force
prints "^forgot $running$"
ctl 1 forget --id "$running"

# Purging
seed '' fill expired 2500 old
ctl 1 show --command old --key 7
ctl 0 purge --json
if [[ $IDEM_STORE == redis* ]]; then
    json '.removed == 0'
else
    json '.removed == 2500'
    says '1000 removed so far'
    ctl 0 purge
    prints '^removed 0 expired records$'
fi
seed 'IDEM_OK replayed' place 'café: 1' ok
ctl 0 show --command $'odd\e]0;name\a' --key 1499
prints '^state +abandoned$'

# shellcheck source=tests/ctl/resolve.sh
source "$(dirname "$0")/resolve.sh"

# shellcheck source=tests/ctl/faults.sh
source "$(dirname "$0")/faults.sh"
"$1_faults"
