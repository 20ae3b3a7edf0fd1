codec_sources = files(
  'decode.c', 'details.c', 'drift.c', 'encode.c', 'fingerprint.c', 'hasher.c', 'identity.c', 'outcome.c',
  'json_bind.c', 'json_number.c', 'json_pack.c', 'json_packer.c', 'json_write.c', 'numbers.c', 'reader.c', 'scalar.c', 'seal.c', 'walk.c',
)
