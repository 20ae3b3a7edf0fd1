#!/usr/bin/env bash
# The manual's alerts are valid, fire when they should, and outlast a restart.
set -euo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

awk '/^```/ { inside = /yaml/; next } inside' docs/guides/7-on-call.md >"$scratch/rules.yml"
grep -oE 'idem_[a-z_]+' "$scratch/rules.yml" | while read -r metric; do
    grep -qF "\"$metric\"" runtime/bus/metrics.c
done
cat >"$scratch/test.yml" <<'END'
rule_files: [rules.yml]
tests:
  - interval: 1m
    input_series:
      - series: idem_unsettled_oldest_age_seconds{name="payout",state="parked"}
        values: 0+60x20 stale 1320 0x20
      - series: idem_notices_total{name="payout",kind="lease_lost"}
        values: 0x18 1x30
      - series: idem_outbox_oldest_age_seconds
        values: 0x14 60+60x8 0x20
    promql_expr_test:
      - { eval_time: 14m, expr: ALERTS, exp_samples: [] }
      - eval_time: 21m
        expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        exp_samples:
          - { labels: '{alertname="IdemRecordUnsettled",name="payout"}', value: 1 }
          - { labels: '{alertname="IdemLeaseLost",name="payout"}', value: 1 }
          - { labels: '{alertname="IdemOutboxStalled"}', value: 1 }
      - { eval_time: 40m, expr: ALERTS, exp_samples: [] }
END
promtool check rules "$scratch/rules.yml"
promtool test rules "$scratch/test.yml"
