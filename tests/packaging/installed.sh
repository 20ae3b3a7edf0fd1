#!/bin/bash
# Installs idem from the `meson dist` archive, moves the installed tree, and builds on it.
# shellcheck source=tests/packaging/common.sh
source "$(dirname "$0")/common.sh"

prefix="$work/moved prefix"
libdir="$prefix/lib/arch"
export PKG_CONFIG_PATH="$libdir/pkgconfig"

the_archive_builds_and_installs() {
    make_repository
    git clone -q idem.git checkout
    meson setup checkout/build checkout "${quick[@]}" "${no_features[@]}"
    meson dist -C checkout/build --no-tests --formats gztar
    tar -xf checkout/build/meson-dist/idem-*.tar.gz
    mv idem-*/ source
    meson setup build source "${quick[@]}" --prefix="$work/first prefix" --libdir=lib/arch \
        -Dgenerator=enabled -Dredis=enabled
    meson install -C build
    mv "first prefix" "$prefix"
    rm -rf build checkout
}

the_install_is_whole() {
    ls "$prefix"/{bin/idem-gen,bin/idemctl,share/man/man1/idemctl.1} "$libdir"/libidem.{so,a}
    "$prefix/bin/idemctl" --version
    for library in "$libdir"/libidem*.so; do
        readelf -d "$library" | grep -F "soname: [${library##*/}.0.2]"
    done
    # An adapter's header includes that of the library that it adapts.
    read -ra others < <(pkg-config --cflags libpq)
    for header in "$prefix"/include/idem/*.h; do
        for language in c c++; do
            cc -x"$language" -std="${language}11" -Wall -Wextra -Wpedantic -Werror -fsyntax-only \
                -I"$prefix/include" "${others[@]}" -include "$header" - <<<'int unit;'
        done
    done
    if grep -r "first prefix" "$libdir/pkgconfig" "$libdir/cmake"; then
        return 1
    fi
}

the_runtime_does_not_link_libclang() {
    links_none_of 'clang|LLVM' "$libdir/libidem.so"
    links_none_of 'clang|LLVM' "$prefix/bin/idemctl"
    [[ $(nm "$libdir/libidem.a" && pkg-config --static --libs idem) != *clang* ]]
}

a_second_process_replays_from_redis() {
    mkdir shop
    cd shop
    cp "$source_root/examples/shop/shop.h" "$source_root/tests/packaging/pay.c" .
    "$prefix/bin/idem-gen" -o shop shop.h
    eval "cc -o pay pay.c shop.idem.c $(pkg-config --cflags --libs idem)"

    redis-server --port 0 --unixsocket "$scratch/redis" --save '' --dir "$scratch" \
        --appendonly yes --appendfsync always &
    # shellcheck disable=SC2064 # the id is wanted now
    trap "kill $!; wait" EXIT
    until redis-cli -s "$scratch/redis" ping; do
        kill -0 $!
        sleep 0.05
    done

    export IDEM_STORE="redis+unix://$scratch/redis" LD_LIBRARY_PATH=$libdir
    first=$(./pay)
    [[ $first == "charged"$'\n'"pay_"*" 1999" ]]
    [[ $(./pay) == "replayed"$'\n'"${first#*$'\n'}" ]]
    "$prefix/bin/idemctl" show --command payments.charge --scope 42 --key order-1 |
        grep '"amount":1999'
}

make_builds_the_example() {
    enter_example make
    make -j2
    LD_LIBRARY_PATH=$libdir books_once ./booking
    follows_depfile booking.idem.c make
    keeps_the_lock booking.idem.c make -j4
}

pkg_config_links_statically() {
    enter_example make
    make LDLIBS="-Wl,--as-needed -l:libidem.a $(pkg-config --static --libs idem)"
    links_none_of libidem booking
    books_once ./booking
}

meson_builds_the_example() {
    enter_example meson
    meson setup build
    ninja -C build
    books_once build/booking
    follows_depfile build/booking.idem.c ninja -C build
    keeps_the_lock build/booking.idem.c ninja -C build -j4

    sed -i "s/dependency('idem')/dependency('idem', static: true)/" meson.build
    ninja -C build
    links_none_of libidem build/booking
    books_once build/booking
}

cmake_builds_the_example() {
    for generator in Ninja 'Unix Makefiles'; do
        enter_example cmake
        cmake -B build -G "$generator" -Didem_DIR="$libdir/cmake/idem"
        cmake --build build
        books_once build/booking
        follows_depfile build/booking.idem/booking.idem.c cmake --build build
        keeps_the_lock build/booking.idem/booking.idem.c cmake --build build -j4
    done
    cmake -B build -DIDEM_LOCKED=ON
    fails_with stale-lock cmake --build build
}

cmake_passes_flags_and_links_statically() {
    cp -r "$source_root/tests/packaging/cmake" .
    cp "$source_root/tests/codegen/golden/api.h" cmake
    cmake -S cmake -B cmake/build -G Ninja -Didem_DIR="$libdir/cmake/idem" \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS=-DFROM_C_FLAGS
    cmake --build cmake/build
    links_none_of libidem cmake/build/program
    [[ -s cmake/build/api.lock ]]
    cmp cmake/build/api.json "$source_root/tests/codegen/golden/api.json.expected"
    [[ $(cmake/build/program) == 'first second' ]]
}

each_library_links() {
    mkdir libraries
    cd libraries
    printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(libraries C)' >CMakeLists.txt
    for library in "$libdir"/libidem-*.so; do
        name=${library##*/libidem-} name=${name%.so}
        symbol=$(nm -D --defined-only -j "$library" | grep -v IDEM_PRIVATE | sed -n 1p)
        cat >"$name.c" <<-END
			#include <idem/idem.h>
			extern char exported __asm__("$symbol");
			char *volatile used = &exported;
			int main(void) { return !idem_status_name(IDEM_OK); }
		END
        eval "cc -fPIC -o $name $name.c $(pkg-config --cflags --libs "idem-$name")"
        LD_LIBRARY_PATH=$libdir "./$name"
        cat >>CMakeLists.txt <<-END
			find_package(idem REQUIRED COMPONENTS $name)
			add_executable($name $name.c)
			target_link_libraries($name idem::$name)
		END
    done
    cmake -B build -G Ninja -Didem_DIR="$libdir/cmake/idem" -DCMAKE_C_FLAGS=-fPIC
    cmake --build build
}

# --no-as-needed is clang's default, and gcc's on some systems.
a_program_loads_only_the_stores_that_it_opens() {
    mkdir stores
    cd stores
    cp "$source_root/tests/packaging/redis_alone.c" .
    eval "cc -Wl,--no-as-needed -o by_pkg_config redis_alone.c \
        $(pkg-config --cflags --libs idem-microhttpd idem-kafka idem-redis)"
    cat >CMakeLists.txt <<-END
		cmake_minimum_required(VERSION 3.20)
		project(stores C)
		find_package(idem REQUIRED COMPONENTS redis microhttpd kafka)
		add_executable(by_cmake redis_alone.c)
		target_link_libraries(by_cmake idem::microhttpd idem::kafka idem::redis)
	END
    cmake -B . -G Ninja -Didem_DIR="$libdir/cmake/idem" -DCMAKE_EXE_LINKER_FLAGS=-Wl,--no-as-needed
    cmake --build .
    cat >meson.build <<-END
		project('stores', 'c')
		executable('by_meson', 'redis_alone.c', dependencies: [
		  dependency('idem-microhttpd'), dependency('idem-kafka'), dependency('idem-redis')])
	END
    meson setup build
    ninja -C build

    export LD_LIBRARY_PATH=$libdir
    for program in ./by_pkg_config ./by_cmake build/by_meson; do
        links_none_of 'libpq|sqlite|libidem-testing' "$program"
        fails_with 'idem_redis_store_open() does not open the sqlite: store' "$program" sqlite:x.db
        fails_with 'No such file' "$program" "redis+unix://$scratch/none"
    done
}

only_a_test_loads_the_test_library() {
    mkdir doubles
    cd doubles
    for call in 'idem_bus_close(bus), 0' 'idem_testing_crash_next(bus)'; do
        cat >main.c <<-END
			#include <idem/testing.h>
			int main(void) { idem_bus *bus; return idem_bus_open(&bus, "memory:", 0, 0) || ($call); }
		END
        eval "cc -Wl,--no-as-needed -o ${call%%(*} main.c $(pkg-config --cflags --libs idem-http)"
        LD_LIBRARY_PATH=$libdir "./${call%%(*}"
    done
    LD_LIBRARY_PATH=$libdir links_none_of libidem-testing idem_bus_close
}

a_cross_build_finds_a_native_generator() {
    cat >cross.ini <<-END
		[binaries]
		c = 'cc'
		ar = 'ar'
		strip = 'strip'
		pkgconfig = 'pkg-config'
		[host_machine]
		system = 'linux'
		cpu_family = '$(uname -m)'
		cpu = '$(uname -m)'
		endian = 'little'
	END
    PATH="$prefix/bin:$PATH"
    local target="$work/target"
    meson setup cross source --cross-file cross.ini "${quick[@]}" --prefix="$target" --libdir=lib \
        -D{redis,sqlite,postgresql,http,microhttpd,kafka}=disabled |
        grep "Program idem-gen found: YES ($prefix/bin/idem-gen)"
    meson install -C cross
    [[ ! -e $target/bin/idem-gen ]]

    enter_example meson
    meson setup build --cross-file "$work/cross.ini" -Dpkg_config_path="$target/lib/pkgconfig"
    ninja -C build
    books_once build/booking

    # The target's own generator, if it had one, would not run here.
    install /bin/false "$target/bin/idem-gen"
    enter_example cmake
    cmake -B build -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_PREFIX_PATH="$target"
    cmake --build build
    books_once build/booking
}

check the_archive_builds_and_installs
check the_install_is_whole
check the_runtime_does_not_link_libclang
check a_second_process_replays_from_redis
check make_builds_the_example
check pkg_config_links_statically
check meson_builds_the_example
check cmake_builds_the_example
check cmake_passes_flags_and_links_statically
check each_library_links
check a_program_loads_only_the_stores_that_it_opens
check only_a_test_loads_the_test_library
check a_cross_build_finds_a_native_generator
finish
