#!/bin/bash
# Builds idem from a git URL as a meson subproject, and by itself with every feature off.
# shellcheck source=tests/packaging/common.sh
source "$(dirname "$0")/common.sh"

make_repository

meson_builds_the_example_on_a_subproject() {
    enter_example meson
    mkdir subprojects
    cat >subprojects/idem.wrap <<-END
		[wrap-git]
		url = file://$work/idem.git
		revision = main

		[provide]
		dependency_names = idem
	END
    meson setup build "${quick[@]}" "${no_features[@]}" --force-fallback-for=idem \
        -Didem:generator=enabled
    ninja -C build booking
    books_once build/booking
    follows_depfile build/booking.idem.c ninja -C build booking

    echo "assert(dependency('idem-core').found() and dependency('idem-testing').found())" >>meson.build
    meson configure build -Didem:default_library=static
    ninja -C build booking
    links_none_of libidem build/booking
    books_once build/booking
}

it_builds_with_every_feature_off() {
    git clone -q idem.git bare
    meson setup bare/build bare "${quick[@]}" "${no_features[@]}" -Dwerror=true
    ninja -C bare/build
    [[ ! -e bare/build/codegen/idem-gen ]]
    links_none_of 'hiredis|libssl|sqlite|libpq' bare/build/runtime/libidem.so
    fails_with 'persistence = none' bare/build/runtime/ctl/idemctl check memory:
    for scheme in redis sqlite postgresql; do
        fails_with "built without the $scheme: store" \
            bare/build/runtime/ctl/idemctl list "$scheme:///$scratch/none"
    done
}

check meson_builds_the_example_on_a_subproject
check it_builds_with_every_feature_off
finish
