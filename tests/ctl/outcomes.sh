#!/bin/bash
# Outcomes of every shape and kind, on the store in IDEM_TEST_URL.
# shellcheck disable=SC2016 # the dollars are JSON's
# shellcheck source=tests/ctl/common.sh
source "$(dirname "$0")/common.sh"
export IDEM_STORE=$IDEM_TEST_URL

hexes=() endings=()
given() {
    hexes+=("$1")
    endings+=("$2")
}
value() {
    given "81a176$1" "\"outcome\":\"ok\",\"result\":{\"v\":$2}"
}
corrupt() {
    given "$1" "\"outcome\":\"corrupt\",\"bytes\":\"$1\""
}

value 95c0c2c39080 '[null,false,true,[],{}]'
value 92cfffffffffffffffffd38000000000000000 '[18446744073709551615,-9223372036854775808]'
value 94cb3fb999999999999aca3dcccccdcb8000000000000000cb3fd3333333333334 '[0.1,0.1,-0.0,0.30000000000000004]'
value 93cb7ff8000000000000ca7f800000cbfff0000000000000 \
    '[{"$float":"NaN"},{"$float":"Infinity"},{"$float":"-Infinity"}]'
value af225c0a001b7fc29be280aef09f92b8 '"\"\\\n\u0000\u001b\u007f\u009b\u202e💸"'
value 95a1ffa2c080a3eda080a4f4908080a2e282 \
    '[{"$hex":"ff"},{"$hex":"c080"},{"$hex":"eda080"},{"$hex":"f4908080"},{"$hex":"e282"}]'
value 93c400c4020061d5fb0102 '[{"$hex":""},{"$hex":"0061"},{"$ext":-5,"$hex":"0102"}]'
value 83ff01a1ff02910103 '{"-1":1,"$msgpack:a1ff":2,"$msgpack:9101":3}'
given 9202a3626967 '"outcome":"unreplayable","message":"big"'
given 930107a26fff '"outcome":"rejected","code":7,"message":"o\ufffd"'
given 82a09192a141a162a17601 '"headers":[["A","b"]],"outcome":"ok","result":{"v":1}'
given 940107a16f9292a141a16292a143a0 '"headers":[["A","b"],["C",""]],"outcome":"rejected","code":7,"message":"o"'
corrupt ''
corrupt 81a176
corrupt 8000
corrupt c1
corrupt dfffffffff
corrupt "81a176$(printf '91%.0s' {1..5000})c0"

seed '' outcomes 1 "${hexes[@]}"
for i in "${!hexes[@]}"; do
    ctl 0 show --command raw --key $((i + 1)) --json
    json '.state == "done"'
    [[ $(<"$scratch/out") == *",${endings[i]}}" ]] || fail "wanted ${endings[i]}"
done
ctl 0 show --command raw --key 5
prints '\\u009b'

seed '' outcomes 2 81a46b696e6402
seed '' outcomes 3 81a46b696e6403
ctl 0 show --http raw --key 1 --json
json '.result.kind == 2'
ctl 0 show --event raw --key-hex 0x31 --json
json '.result.kind == 3'

# What `show` prints, `resolve` takes.
seed '' fill lapsed 3 back
same='{"a":[null,false,true,[],{},18446744073709551615,-9223372036854775808,0.1,-0.0,1e+300],'
same+='"b":[{"$float":"NaN"},{"$float":"-Infinity"},{"$hex":"00ff"},{"$ext":-5,"$hex":"01"}],'
same+='"c":"\"\\\n\u0000\u202e💸"}'
ctl 0 resolve --command back --key 0 --result "$same"
ctl 0 show --command back --key 0 --json
[[ $(<"$scratch/out") == *"\"result\":$same}" ]] || fail "wanted $same"
printf '\xef\xbb\xbf{\r\n\t"z" : "\\ud83d\\udcb8",\r\n "f": {"$float": 0.1}\r\n}\r\n' |
    ctl 0 resolve --command back --key 1 --result-file -
ctl 0 show --command back --key 1
prints '^result +\{"z":"💸","f":0.1\}$'
for bad in '' '[]' '7' '{"$hex":"00"}' '{"a":1,}' '{"a":1} x' '{"a":1,"a":2}' '{hunter2}' '{"a":01}' \
    '{"a":18446744073709551616}' '{"a":1e999}' '{"a":"\ud83d"}' $'{"a":"\\' $'{"a":"\xff"}' '{"a":[1' \
    '{"a":{"$hex":"0g"}}' '{"a":{"$float":"x"}}' '{"a":{"$ext":200,"$hex":""}}' '{"$msgpack:01":1}' \
    "{\"a\":$(printf '[%.0s' {1..5000})"; do
    ctl 2 resolve --command back --key 2 --result "$bad"
done
ctl 2 resolve --command back --key 2 --result $'{\n "é": 1,5}'
says 'line 2, column 9'
ctl 2 resolve --command back --key 2 --result '{"a":[1,]}'
says 'nothing after it'

# With the lock file, a result is the JSON that a route answers with, and every field is checked.
for key in 0 1 2 3 4; do
    [[ $("$ANSWER" $key) == IDEM_ERR_ABANDONED ]] || fail "key $key is not abandoned"
done
kinds=(--command 'of kinds' --lock "$LOCK" --key)
good=$("$ANSWER")
while IFS='|' read -r from to fault; do
    [[ $good == *"$from"* ]] || fail "$good lacks $from"
    ctl 2 resolve "${kinds[@]}" 0 --result "${good/"$from"/"$to"}"
    says "$fault"
done <<'END'
-128|-129|'small' of the result does not fit
-128|"1"|'small' of the result does not fit
"narrow":-4|"narrow":-5|from -4 to 3
0.1|1e39|'rate' of the result does not fit
EUR|EURO|'code' of the result is longer
65535|65536|'list[0]' of the result does not fit
"list"|"count":1,"list"|'count' of the result is unknown
"yes":true|"yes":1|'either.yes' of the result does not fit
"ANSWERED"|"NOTED"|'either.yes' of the result is not the member
"ANSWERED"|"answered"|one of ANSWERED, NOTED
"yes":true||'either.yes' of the result is missing
"rate":0.1,||'rate' of the result is missing
AP8=|00:ff|'blob' of the result must be base64
END
ctl 2 resolve --command back --key 2 --lock "$LOCK" --result '{}'
says "no command or event handler named 'back'"
for damage in 's/ optional:struct:/ struct:/' 's/count=count/count=rate/' 's/ float/ quad/' \
    's/ tag enum:[a-z]*/& tag=tag/' '/^enum/d'; do
    sed "$damage" "$LOCK" | ctl 2 resolve --command 'of kinds' --key 0 --lock - --result "$good"
    says damaged
done
ctl 0 resolve "${kinds[@]}" 0 --result "$good"
[[ $("$ANSWER" 0) == "$good" ]] || fail "the replay is not $good"
ctl 0 show "${kinds[@]}" 0 --json
[[ $(<"$scratch/out") == *"\"result\":$good}" ]] || fail "wanted $good"
ctl 2 show --id "$(printf %032d 0)" --lock "$LOCK"
says 'needs --command'

# Without it, the same JSON replays the same, and so does what `show` then prints.
ctl 0 resolve --command 'of kinds' --key 3 --result "$good"
[[ $("$ANSWER" 3) == "$good" ]] || fail "the replay is not $good"
ctl 0 show --command 'of kinds' --key 0
ctl 0 resolve --command 'of kinds' --key 4 --result "$(sed -n 's/^result *//p' "$scratch/out")"
[[ $("$ANSWER" 4) == "$good" ]] || fail "the replay of what was shown is not $good"

# `show` adds what a result lacks, as a replay does.
ctl 0 resolve --command 'of kinds' --key 1 --result '{"tag":"NOTED","either":{"note":"n"},"list":[1,2],"limit":"NaN"}'
ctl 0 show "${kinds[@]}" 1 --json
json '.result | .tag == "NOTED" and .list == [1, 2] and .limit == "NaN" and .days == 5 and .unit == "m s"'
[[ $(<"$scratch/out") == *"\"result\":$("$ANSWER" 1)}" ]] || fail "show and the replay differ"
ctl 0 resolve --command 'of kinds' --key 2 --result '{"small":"x"}'
ctl 3 show "${kinds[@]}" 2
says "'small' of the stored result"

# Whatever msgpack reads as a value comes out as one line of JSON in clean UTF-8.
"$SWEEP" 20000 >"$scratch/values"
(($(jq -c type "$scratch/values" | wc -l) == 20000)) || fail "the sweep is not 20000 JSON values"
iconv -f UTF-8 -t UTF-16 "$scratch/values" >/dev/null
if LC_ALL=C grep -aqP '[\x00-\x1f\x7f]|\xc2[\x80-\x9f]|(^|[\[,:])-?(nan|inf)' "$scratch/values"; then
    fail "the sweep has a control character or a number that JSON lacks"
fi
