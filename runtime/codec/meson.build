codec_sources = files(
  'decode.c', 'drift.c', 'encode.c', 'fingerprint.c', 'hasher.c', 'identity.c', 'outcome.c',
  'reader.c', 'scalar.c', 'walk.c',
)
