conformance_sources = files(
  'async.c', 'details.c', 'fork.c', 'harness.c', 'maintenance.c', 'model.c', 'outbox.c', 'races.c',
  'rules.c', 'run.c', 'transactions.c', 'values.c',
)
