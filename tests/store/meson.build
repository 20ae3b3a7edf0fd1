subdir('conformance')
subdir('redis')
subdir('sql')
