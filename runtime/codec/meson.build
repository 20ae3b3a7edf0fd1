codec_sources = files(
  'decode.c', 'details.c', 'drift.c', 'encode.c', 'fingerprint.c', 'hasher.c', 'identity.c', 'outcome.c',
  'reader.c', 'scalar.c', 'seal.c', 'walk.c',
)
