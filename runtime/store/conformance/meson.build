conformance_sources = files(
  'fork.c', 'later.c', 'model.c', 'races.c', 'rules.c', 'run.c', 'transactions.c', 'trial.c',
  'upkeep.c', 'values.c',
)
