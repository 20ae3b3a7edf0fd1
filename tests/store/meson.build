subdir('conformance')
subdir('memory')
subdir('redis')
subdir('sql')
