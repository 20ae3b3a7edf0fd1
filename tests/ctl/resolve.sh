# shellcheck shell=bash
# shellcheck disable=SC2154 # store.sh sets them
# The part of store.sh about resolving, labels and seal keys.

lives_between() {
    json ".expires_in_ms > $1 and .expires_in_ms <= $2"
}

# A result, and a rejection
seed IDEM_ERR_ABANDONED place unsure abandon
ctl 2 resolve "${order[@]}" unsure --status 200
says 'no route'
ctl 0 resolve "${order[@]}" unsure --result '{"order":"found","total":18446744073709551615}'
prints '^resolved [0-9a-f]{32}$'
seed 'IDEM_OK replayed' place unsure ok
ctl 6 resolve "${order[@]}" unsure --result '{}' --json
json '.resolved == false'
ctl 6 forget "${order[@]}" unsure
says --force
ctl 0 show "${order[@]}" unsure --json
json '.result.order == "found"'
lives_between $((29 * day)) $((30 * day))
ctl 0 forget "${order[@]}" unsure --force
ctl 1 resolve "${order[@]}" unsure --result '{}'
seed IDEM_ERR_ABANDONED place unsure abandon
ctl 0 resolve "${order[@]}" unsure --reject 'no credit' --code -402
seed 'IDEM_ERR_REJECTED replayed' place unsure ok
seed '' place busy crash
ctl 4 resolve "${order[@]}" busy --result '{}'

# A route
seed '' fill lapsed 1 'POST /orders/{}'
route=(--command 'POST /orders/{}' --key 0)
ctl 2 resolve "${route[@]}" --result '{}'
says 'only an HTTP response'
ctl 2 resolve "${route[@]}" --reject no --code 1
ctl 2 resolve "${route[@]}" --status 201 --header $'Location: /1\r\nSet-Cookie: x'
printf 'a\0' | ctl 0 resolve "${route[@]}" --status 201 --header 'Location:  /1 ' --body-file -
ctl 0 show "${route[@]}" --json
# shellcheck disable=SC2016 # the dollar is JSON's
json '.result | .status == 201 and .headers == [["Location", "/1"]] and .body."$hex" == "6100"'

# Labels, and no payload unasked
seed IDEM_ERR_ABANDONED pay plain 'Zoë = 1'
ctl 0 list --recoverable
prints '  recoverable +1 +0 .* payout  \{"cents":1500,"customer":"Zoë = 1"\}$'
ctl 0 list --label 'customer=Zoë = 1' --label cents=1500 --abandoned --json
json 'length == 1 and .[0].labels.cents == 1500 and .[0].crashes == 0'
ctl 0 list --label cents=15 --json
json '. == []'
ctl 0 list --parked --json
json '. == []'
ctl 0 show --command payout --key plain --json
json '.state == "recoverable" and .labels.cents == 1500'
"$IDEMCTL" show --command payout --key plain --payload | grep -q '^payload .*hunter2'

# Seal keys
key=$(printf 'c0ffee%058d' 1)
printf '\xef\xbb\xbf# the newest first\r%064d\r\n%s\r\n' 2 "${key^^}" >"$scratch/keys"
SEAL_KEYS=$key seed IDEM_ERR_ABANDONED pay sealed Ann
sealed=(--command payout --key sealed)
ctl 0 list --command payout
prints '\(unreadable\)$'
says --seal-keys
ctl 3 list --label customer=Ann
ctl 3 show "${sealed[@]}" --json
json '.state == "recoverable" and has("unreadable") and (has("labels") | not)'
ctl 3 resolve "${sealed[@]}" --result '{}'
says --seal-keys
printf '%064d' 3 | ctl 3 resolve "${sealed[@]}" --result '{}' --seal-keys -
ctl 0 list --label customer=Ann --seal-keys "$scratch/keys" --json
json 'length == 1'
IDEM_SEAL_KEYS_FILE=$scratch/keys ctl 0 resolve "${sealed[@]}" --result '{}'
ctl 3 show "${sealed[@]}" --json
json '.outcome == "sealed"'
lives_between $((hour / 2)) "$hour"
ctl 0 show "${sealed[@]}" --seal-keys "$scratch/keys"
prints '^result +\{\}$'
SEAL_KEYS=$(<"$scratch/keys") seed 'IDEM_OK replayed' pay sealed Ann
